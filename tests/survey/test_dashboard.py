"""The researcher's dashboard."""

import subprocess
import sys

import psutil
import pytest
from starlette.testclient import TestClient

from harness.processes import HTTP_CLIENT, ROOT, build_environment
from survey.analysis.study_votes import read_study_votes
from survey.design import ExclusionRules
from survey.models import ATTENTION_CHECK_ARM, ProlificIds
from survey.monitoring import compute_overview
from survey.web.dashboard import create_dashboard
from tests.survey.fake_bucket import FakeBucket
from tests.survey.helpers import (
    TOKEN_A,
    cast_vote,
    create_service,
    finish_session,
    make_token,
    mark_idle,
    read_trials,
)


def create_client(database, study, mirror=None):
    return TestClient(create_dashboard(str(database), study, mirror), base_url="http://localhost")


def answer_trials(service, token, count, fails_checks=False):
    service.start_session(token, "browser")
    for position, trial in enumerate(read_trials(service, token)[:count]):
        left_is_blurred = trial.left_arm == ATTENTION_CHECK_ARM
        cast_vote(service, token, position, "left" if left_is_blurred == fails_checks else "right")


def test_overview_counts_each_kind_of_rater(database):
    service = create_service(database, attention_checks=1, exclude=ExclusionRules(unfinished=True))
    valid, failing, left_early, left_at_once, active, withdrawn = map(make_token, range(6))
    for token, count in (valid, 5), (left_early, 1), (left_at_once, 0), (failing, 5):
        answer_trials(service, token, count, fails_checks=token == failing)
        mark_idle(service, token)
    answer_trials(service, active, 1)
    service.withdraw_rater(finish_session(service, withdrawn))
    overview = compute_overview(read_study_votes(database))
    assert (overview.started, overview.finished, overview.withdrawn) == (6, 2, 1)
    assert (overview.active, overview.dropped_out) == (1, 2)
    assert overview.drop_outs == {"none": 1, "1": 1, "2": 0, "3": 0, "4": 0}
    assert overview.failed_checks == {0: 3, 1: 1}
    assert overview.exclusions == {"failed attention checks": 1}
    assert sorted(overview.caption_votes) == [0, 0, 1, 1, 1, 1]
    assert overview.comparison_votes == {("alphamodel", "betamodel"): [4]}
    assert (overview.duration.median, overview.response_time.median) == pytest.approx((60, 0.9))


def test_page_follows_the_database_and_links_to_the_report(database):
    service = create_service(database, max_raters=1)
    client = create_client(database, service.study)
    assert "0 of 1</b> raters have finished" in client.get("/").text
    assert "No votes yet" in client.get("/report").text
    finish_session(service, TOKEN_A, ProlificIds("personal-pid"))
    html = client.get("/").text
    for expected in "1 of 1</b>", "<b>full</b>", 'href="report"', "inflates false positives":
        assert expected in html
    assert "personal-pid" not in html


def test_page_pulls_the_mirror(tmp_path):
    bucket = FakeBucket()
    service = create_service(tmp_path / "app.db", max_raters=5)
    finish_session(service, TOKEN_A)
    bucket.create_mirror(tmp_path / "app.db").push()
    mirror = bucket.create_mirror(tmp_path / "local.db")
    assert "1 of 5" in create_client(tmp_path / "local.db", service.study, mirror).get("/").text


def test_unreadable_database_shows_an_error_that_refreshes(tmp_path):
    study = create_service(tmp_path / "survey.db").study
    response = create_client(tmp_path / "moved.db", study).get("/")
    assert response.status_code == 503
    assert "no file" in response.text
    assert 'http-equiv="refresh"' in response.text


def test_command_listens_on_loopback_and_answers_only_its_own_host_name(tmp_path):
    create_service(tmp_path / "survey.db")
    command = [sys.executable, "-m", "survey", "dashboard", "--port", "0"]
    env = build_environment(SURVEY_DB=str(tmp_path / "survey.db"))
    with psutil.Popen(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            first_line = process.stdout.readline()
            (listener,) = process.net_connections()
            url = f"http://127.0.0.1:{listener.laddr.port}"
            assert listener.laddr.ip == "127.0.0.1"
            assert url in first_line
            assert "Progress" in HTTP_CLIENT.get(url).text
            assert HTTP_CLIENT.get(url, headers={"Host": "other.example"}).status_code == 400
        finally:
            process.kill()
