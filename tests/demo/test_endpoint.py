"""`/generate`, through the Gradio client."""

import os

import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from PIL import Image

import stackgan
from harness.processes import run_python
from stackgan.demo.endpoint import delete_expired_files
from tests.demo.support import assert_images_close


@pytest.fixture(scope="module")
def client(app):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")  # the argument alone is ignored
        return Client(app.url, verbose=False, analytics_enabled=False)


def test_generate_is_the_only_public_endpoint(client):
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/generate"]


def test_api_page_example_runs_as_printed(app, page):
    page.goto(app.url)
    page.get_by_text("Use via API").click()
    example = page.locator("code", has_text="from gradio_client").inner_text()
    for fragment in app.url, "caption=", "seed=":
        assert fragment in example
    result = run_python("-c", example, env={"HF_HUB_DISABLE_TELEMETRY": "1"})
    assert result.stdout.count(".png") == 2, result.stderr


def test_generate_returns_both_models_images_of_the_corrected_caption(client):
    paths = client.predict("a rde bird", 7, api_name="/generate")
    for name, path in zip(("icr", "iccr"), paths, strict=True):
        actual = Image.open(path)
        assert actual.format == "PNG"
        assert actual.info["Warning"] == "Read “rde” as “red”."
        assert_images_close(actual, stackgan.load(name).generate("a red bird", seed=7)[0])


@pytest.mark.parametrize(
    ("caption", "seed", "message"),
    [("", 1, "empty"), ("red", 2**32, "seed"), ("red", None, "seed"), ("red", 0.5, "seed")],
)
def test_generate_rejects_invalid_input(client, caption, seed, message):
    with pytest.raises(AppError, match=message):
        client.predict(caption=caption, seed=seed, api_name="/generate")


def test_expired_files_are_deleted_with_their_directories(tmp_path):
    expired_path, recent_path = (tmp_path / name / "image.png" for name in ("expired", "recent"))
    for path in expired_path, recent_path:
        path.parent.mkdir()
        path.touch()
    os.utime(expired_path, (0, 0))
    tracked_paths = {str(expired_path), str(recent_path)}
    delete_expired_files(tracked_paths, 1000)
    assert tracked_paths == {str(recent_path)}
    assert list(tmp_path.iterdir()) == [recent_path.parent]
