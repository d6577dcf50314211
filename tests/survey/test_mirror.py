"""The app, `push` and `fetch`, against the mock Hub."""

import secrets

import pytest

from harness.processes import AppProcess, run_python
from harness.raters import SimulatedRater
from survey.analysis.study_votes import read_study_votes
from tests.mock_hub import STALL
from tests.survey.helpers import COMPLETION_CODE, STUDY_NAME, count_votes, create_service

BUCKET = "lab/votes"


@pytest.fixture
def local_path(hub, tmp_path):
    """The researcher's database, already pushed."""
    create_service(tmp_path / "local.db")
    hub.run_module("survey", "push", BUCKET, "--db", tmp_path / "local.db")
    return tmp_path / "local.db"


@pytest.fixture
def create_app(hub, tmp_path, local_path):
    """Creates an app that starts from an empty disk."""

    def create():
        path = tmp_path / f"{secrets.token_hex(4)}.db"
        options = "--db", path, "--mirror", BUCKET, "--study", STUDY_NAME
        return AppProcess(*options, env=hub.get_environment())

    return create


def test_completion_code_waits_for_the_upload_and_survives_a_wiped_disk(hub, create_app):
    with create_app() as app:
        rater = SimulatedRater(app.url)
        hub.reject_requests = True
        assert rater.finish_session() == rater.get_progress() == {"stage": "saving"}
        hub.reject_requests = False
        assert rater.wait_until_saved()["code"] == COMPLETION_CODE
    with create_app() as app:
        rater.url = app.url
        assert rater.wait_until_saved()["code"] == COMPLETION_CODE


def test_shutdown_uploads_unfinished_sessions(hub, create_app, local_path):
    with create_app() as app:
        rater = SimulatedRater(app.url)
        rater.start_session()
        rater.submit_vote(0)
        app.process.terminate()
        app.process.wait(60)
    hub.run_module("survey", "fetch", BUCKET, "--db", local_path)
    assert count_votes(local_path, rater.token) == 1


def test_push_of_a_different_study_with_the_same_name_is_rejected(hub, tmp_path, local_path):
    create_service(tmp_path / "other.db")
    files = dict(hub.buckets[BUCKET]["files"])
    command = "survey", "push", BUCKET, "--db", tmp_path / "other.db"
    assert "different studies named" in run_python("-m", *command, env=hub.get_environment()).stderr
    assert hub.buckets[BUCKET]["files"] == files


def test_push_to_a_public_bucket_is_rejected(hub, tmp_path):
    create_service(tmp_path / "local.db")
    hub.buckets[BUCKET] = {"private": False, "files": {}}
    command = "survey", "push", BUCKET, "--db", tmp_path / "local.db"
    assert "is public" in run_python("-m", *command, env=hub.get_environment()).stderr
    assert not hub.buckets[BUCKET]["files"]


def test_withdrawal_reaches_the_bucket_and_fetched_copies(hub, create_app, local_path):
    with create_app() as app:
        rater = SimulatedRater(app.url)
        rater.start_session(prolific_pid="personal-pid")
        rater.finish_session()
        rater.wait_until_saved()
        hub.run_module("survey", "push", BUCKET, "--db", local_path)
        assert count_votes(local_path, rater.token) == 4
        rater.withdraw_votes()
        assert rater.wait_until_saved() == {"stage": "withdrawn"}
    hub.run_module("survey", "fetch", BUCKET, "--db", local_path)
    assert count_votes(local_path, rater.token) == 0
    assert b"personal-pid" not in local_path.read_bytes()


def test_push_and_fetch_default_to_survey_db_variable(hub, tmp_path):
    create_service(tmp_path / "pushed.db")
    for command, name in ("push", "pushed.db"), ("fetch", "fetched.db"):
        env = hub.get_environment() | {"SURVEY_DB": f"sqlite:///{tmp_path / name}"}
        assert run_python("-m", "survey", command, BUCKET, env=env).returncode == 0
    assert read_study_votes(tmp_path / "fetched.db").study.name == STUDY_NAME


def test_push_of_a_postgresql_url_is_rejected(run_command, monkeypatch):
    monkeypatch.setenv("SURVEY_DB", "postgresql://127.0.0.1/survey")
    with pytest.raises(SystemExit, match="needs an SQLite file"):
        run_command("push", BUCKET)


def test_app_survives_transient_errors_and_stalled_requests(hub, create_app):
    hub.inject_fault(f"{BUCKET}$", 503)
    hub.inject_fault("/tree", 429, headers={"Retry-After": 1})
    app = create_app()
    app.env |= {"HF_HUB_DOWNLOAD_TIMEOUT": "1"}
    with app:
        hub.inject_fault("/tree", STALL)
        hub.inject_fault("/xet-write-token", STALL)
        hub.inject_fault("/batch", 500)
        rater = SimulatedRater(app.url)
        rater.finish_session()
        assert rater.wait_until_saved()["code"] == COMPLETION_CODE
        app.process.terminate()
        assert app.process.wait(60) == 0
    assert not hub.faults


@pytest.mark.parametrize("path_pattern", [f"{BUCKET}$", "/xet-write-token"])
def test_push_with_a_rejected_token_names_the_token(hub, local_path, path_pattern):
    hub.inject_fault(path_pattern, 403, count=20)
    with pytest.raises(RuntimeError, match="HF_TOKEN give write access"):
        hub.run_module("survey", "push", BUCKET, "--db", local_path)


def test_withdraw_and_close_reach_the_bucket_and_a_running_app(hub, create_app, local_path):
    with create_app() as app:
        rater, other_rater = SimulatedRater(app.url), SimulatedRater(app.url)
        rater.start_session(prolific_pid="personal-pid")
        rater.finish_session()
        rater.wait_until_saved()
        other_rater.start_session()
        for command in ["withdraw", "personal-pid"], ["close"]:
            hub.run_module("survey", *command, "--db", local_path, "--mirror", BUCKET)
        other_rater.finish_session()
        assert other_rater.wait_until_saved()["code"] == COMPLETION_CODE
        assert rater.wait_until_saved() == {"stage": "withdrawn"}
        assert SimulatedRater(app.url).start_session() == {"stage": "closed"}
    assert b"personal-pid" not in local_path.read_bytes()
