"""Visibility, stale files and failures when publishing to the mock Hub and loading from it."""

import huggingface_hub
import pytest

from stackgan import InputError, hub_requests, load
from stackgan.loading import load_models
from stackgan.publishing import upload_models
from tests.mock_hub import STALL, TOKEN

REPO_ID = "lab/birds"


@pytest.fixture(scope="module")
def models():
    return load_models()


@pytest.fixture
def publish(hub, models, monkeypatch, tmp_path):
    """Points this process's Hub client at `hub`, and returns a function that publishes to it."""
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    url_template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
    monkeypatch.setattr(hub_requests, "BASE_RETRY_DELAY_SECONDS", 0)

    def publish(names=("icr",), is_space=False, is_private=False):
        upload_models({name: models[name] for name in names}, REPO_ID, is_space, is_private)
        return hub.repos[REPO_ID]

    return publish


@pytest.mark.parametrize(
    ("is_space", "visibility"), [(False, "public"), (True, "public"), (True, "protected")]
)
def test_private_flag_rejects_a_visible_repository(hub, publish, is_space, visibility):
    hub.repos[REPO_ID] = {}
    hub.repo_visibilities[REPO_ID] = visibility
    with pytest.raises(InputError, match=f"exists and is {visibility}"):
        publish(is_space=is_space, is_private=True)
    assert hub.repos[REPO_ID] == {}


@pytest.mark.parametrize(("default", "is_private"), [("public", True), ("private", False)])
def test_flag_or_organization_default_creates_a_private_repository(
    hub, publish, default, is_private
):
    hub.default_visibility = default
    assert "icr/model.json" in publish(is_private=is_private)
    assert hub.repo_visibilities[REPO_ID] == "private"


@pytest.mark.parametrize(
    ("is_space", "stale_paths"),
    [
        (False, ["none/model.json", "none/stage1.safetensors"]),
        (True, ["survey/old[1]/module.py", "stackgan/old.py", "checkpoints/none/model.json"]),
    ],
)
def test_republishing_deletes_stale_files_and_keeps_the_owners(publish, is_space, stale_paths):
    files = publish(is_space=is_space)
    files |= dict.fromkeys([".gitattributes", "paper.pdf", "icr/notes.md", "mine/model.json"], b"")
    expected = set(files)
    files |= dict.fromkeys(stale_paths, b"")
    assert set(publish(is_space=is_space)) == expected


def test_payment_required_names_the_plan(hub, publish):
    hub.inject_fault("repos/create", 402)
    with pytest.raises(InputError, match="paid plan") as error:
        publish(is_space=True)
    assert "login" not in str(error.value)


@pytest.mark.parametrize("fault", [429, 503, STALL])
def test_publish_and_load_retry_a_transient_failure(hub, publish, models, monkeypatch, fault):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DOWNLOAD_TIMEOUT", 1)
    hub.inject_fault("repos/create", fault)
    publish()
    hub.inject_fault(f"api/models/{REPO_ID}", fault)
    assert load(f"{REPO_ID}/icr").fingerprint == models["icr"].fingerprint
    assert not hub.faults


def test_load_during_an_outage_blames_the_hub(hub, publish):
    publish()
    hub.inject_fault("", 503, count=hub_requests.MAX_ATTEMPTS)
    with pytest.raises(InputError, match="Hub is unavailable"):
        load(f"{REPO_ID}/icr")


def test_load_during_an_outage_uses_the_cache(hub, publish):
    publish()
    expected = load(f"{REPO_ID}/icr").directory
    hub.inject_fault("", 503, count=hub_requests.MAX_ATTEMPTS)
    assert load(f"{REPO_ID}/icr").directory == expected
