import pytest
from hypothesis import settings

from harness.browser import launch_chromium
from tests.mock_hub import MockHub

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("STACKGAN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def hub(tmp_path):
    with MockHub(tmp_path) as hub:
        yield hub
        hub.shutdown()


@pytest.fixture(scope="session")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    context = browser.new_context()
    context.set_default_timeout(90_000)
    yield context.new_page()
    context.close()
