"""`max_raters`, `close` and `reopen`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from survey.models import ProlificIds
from survey.storage.merge import merge_database
from tests.survey.helpers import (
    TOKEN_A,
    TOKEN_B,
    TOKEN_C,
    cast_vote,
    create_service,
    finish_session,
    make_token,
    mark_idle,
    open_service,
)


def start_and_get_stage(service, token):
    return service.get_progress(service.start_session(token, "browser")).stage


def test_closed_study_starts_nobody_but_lets_raters_finish(database, run_command):
    service = create_service(database, pairs=1)
    link = ProlificIds("pid", "study", "session")
    service.start_session(TOKEN_A, "browser", link)
    assert "is closed" in run_command("close", "--db", database)
    assert " closed " in run_command("status", database)
    assert start_and_get_stage(service, TOKEN_B) == "closed"
    assert service.start_session(TOKEN_C, "other browser", link) == TOKEN_A
    assert cast_vote(service, TOKEN_A, 0).stage == "done"
    run_command("reopen", "--db", database)
    assert start_and_get_stage(service, TOKEN_B) == "trial"


def test_simultaneous_starts_on_two_servers_do_not_exceed_max_raters(database):
    services = [create_service(database, max_raters=3), open_service(database)]
    with ThreadPoolExecutor(12) as pool:
        stages = list(pool.map(start_and_get_stage, services * 6, map(make_token, range(12))))
    assert sorted(stages) == ["closed"] * 9 + ["trial"] * 3


def test_idle_and_withdrawn_raters_do_not_count_toward_max_raters(database):
    service = create_service(database, pairs=1, max_raters=1)
    service.start_session(TOKEN_A, "browser")
    mark_idle(service, TOKEN_A)
    withdrawal_code = finish_session(service, TOKEN_B)
    mark_idle(service, TOKEN_B)
    assert start_and_get_stage(service, TOKEN_C) == "closed"
    service.withdraw_rater(withdrawal_code)
    assert start_and_get_stage(service, TOKEN_C) == "trial"
    assert cast_vote(service, TOKEN_A, 0).stage == "done"


def test_merge_keeps_the_later_of_close_and_reopen(tmp_path, run_command):
    first_path, second_path = tmp_path / "first.db", tmp_path / "second.db"
    service = create_service(first_path)
    merge_database(first_path, second_path)
    for command, expected_stage in ("close", "closed"), ("reopen", "consent"):
        run_command(command, "--db", second_path)
        assert not merge_database(first_path, second_path)
        assert merge_database(second_path, first_path)
        assert service.get_progress(TOKEN_A).stage == expected_stage


def test_close_among_several_studies_needs_a_name(tmp_path, run_command):
    finish_session(create_service(tmp_path / "survey.db"), TOKEN_A)
    create_service(tmp_path / "survey.db", name="other")
    with pytest.raises(SystemExit, match="--study"):
        run_command("close", "--db", tmp_path / "survey.db")


def test_close_does_not_create_a_database(tmp_path, run_command):
    with pytest.raises(SystemExit, match="no file"):
        run_command("close", "--db", tmp_path / "survey.db")
    assert not list(tmp_path.iterdir())
