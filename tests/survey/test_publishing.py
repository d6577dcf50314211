"""Publishing models and a Space to the mock Hub, and running the Space's files."""

from pathlib import Path

import httpx
import pytest
from gradio_client import Client

import stackgan
from harness.processes import AppProcess, run_python
from harness.raters import SimulatedRater
from tests.mock_hub import TOKEN
from tests.survey.helpers import COMPLETION_CODE, STUDY_NAME, create_service


def test_published_models_load_by_hub_id(hub):
    hub.run_module("stackgan", "publish", "lab/birds")
    assert b"CUB-200-2011" in hub.repos["lab/birds"]["README.md"]
    for source, name in ("lab/birds/icr", "icr"), ("lab/birds", "iccr"):
        code = f"import stackgan; print(stackgan.load({source!r}).fingerprint)"
        process = run_python("-c", code, env=hub.get_environment())
        assert process.stdout.strip() == stackgan.load(name).fingerprint


def test_missing_hub_model_error_names_it(hub):
    process = run_python("app.py", "--checkpoints", "lab/absent", env=hub.get_environment())
    assert process.stderr.startswith("error: lab/absent is neither")


def test_space_without_durable_storage_runs_the_demo_and_collects_nothing(tmp_path):
    space_directory = tmp_path / "space"
    process = run_python("-m", "stackgan", "publish", "--space", "--dry-run", space_directory)
    assert process.returncode == 0, process.stderr
    env = {"SPACE_ID": "lab/space", "HF_HUB_OFFLINE": "1"}
    with AppProcess(cwd=space_directory, env=env) as app:
        config = httpx.get(f"{app.url}/config").text
        assert "SURVEY_MIRROR" in config
        client = Client(app.url, verbose=False, download_files=tmp_path, analytics_enabled=False)
        for path in client.predict("a red bird", 7, api_name="/generate"):
            assert Path(path).read_bytes().startswith(b"\x89PNG")
        with pytest.raises(httpx.HTTPStatusError, match=r"40[45]"):
            SimulatedRater(app.url).start_session()
    assert not list(tmp_path.rglob("*.db"))


def test_published_space_runs_a_pushed_study(hub, tmp_path):
    create_service(tmp_path / "local.db")
    hub.run_module("survey", "push", "lab/votes", "--db", tmp_path / "local.db")
    hub.run_module("stackgan", "publish", "lab/space", "--space")
    files = hub.repos["lab/space"]
    assert b"sdk: docker" in files["README.md"]
    for name, content in files.items():
        assert TOKEN.encode() not in content
        assert not name.endswith((".db", ".pt"))
        path = tmp_path / "space" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    settings = {"SPACE_ID": "lab/space", "SURVEY_MIRROR": "lab/votes", "SURVEY_STUDY": STUDY_NAME}
    with AppProcess(cwd=tmp_path / "space", env=hub.get_environment() | settings) as app:
        rater = SimulatedRater(app.url)
        rater.finish_session()
        assert rater.wait_until_saved()["code"] == COMPLETION_CODE
