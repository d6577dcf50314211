"""The pay list, and `withdraw`."""

import csv

import pytest

from survey.design import ExclusionRules
from survey.models import ProlificIds
from survey.storage.merge import merge_database
from tests.survey.helpers import (
    TOKEN_A,
    TOKEN_B,
    TOKEN_C,
    count_votes,
    create_service,
    finish_session,
    make_token,
    mark_idle,
    open_service,
)

PARTICIPANT = ProlificIds("personal-pid")


def test_pay_list_has_every_finisher_even_if_excluded(database, run_command):
    service = create_service(database, exclude=ExclusionRules(min_median_ms=1000))
    finish_session(service, TOKEN_A, ProlificIds("fast"))
    mark_idle(service, TOKEN_A)
    service.start_session(TOKEN_B, "browser", ProlificIds("unfinished"))
    finish_session(service, TOKEN_C, ProlificIds("two,ids"))
    finish_session(service, make_token(0))
    rows = list(csv.DictReader(run_command("export", database, "--prolific").splitlines()))
    assert [row["payment"] for row in rows] == ["due", "due", "unfinished"]
    names = "duration_seconds", "failed_checks", "excluded_from_analysis"
    assert [rows[0][name] for name in names] == ["60", "0", "too fast"]
    assert run_command("export", database, "--prolific-ids") == "fast\n"


@pytest.mark.parametrize("option", ["--prolific", "--prolific-ids"])
def test_pay_list_of_a_study_without_raters_has_no_rows(tmp_path, run_command, option):
    create_service(tmp_path / "survey.db")
    assert not run_command("export", tmp_path / "survey.db", option).splitlines()[1:]


@pytest.mark.parametrize(("keep_ids", "expected"), [(True, "personal-pid\n"), (False, "")])
def test_finisher_who_withdrew_is_listed_only_if_the_design_keeps_ids(
    database, run_command, keep_ids, expected
):
    service = create_service(database, keep_ids_for_payment=keep_ids)
    withdrawal_code = finish_session(service, TOKEN_A, PARTICIPANT)
    service.start_session(TOKEN_B, "browser", ProlificIds("unfinished"))
    for code in withdrawal_code, withdrawal_code, service.get_progress(TOKEN_B).withdrawal_code:
        service.withdraw_rater(code)
    assert count_votes(database, TOKEN_A) == 0
    assert run_command("export", database, "--prolific-ids") == expected
    assert "unfinished" not in run_command("export", database, "--prolific")


def test_payment_id_is_merged_until_withdraw_deletes_it(tmp_path, run_command):
    paths = first_path, second_path = tmp_path / "first.db", tmp_path / "second.db"
    service = create_service(first_path, keep_ids_for_payment=True)
    withdrawal_code = finish_session(service, TOKEN_A, PARTICIPANT)
    merge_database(*paths)
    service.withdraw_rater(withdrawal_code)
    merge_database(*paths)
    assert run_command("export", second_path, "--prolific-ids") == "personal-pid\n"
    run_command("withdraw", "personal-pid", "--db", second_path)
    assert not merge_database(first_path, second_path)
    assert merge_database(second_path, first_path)
    assert not any(b"personal-pid" in path.read_bytes() for path in paths)


def test_withdraw_deletes_only_that_participant(database, run_command):
    service = create_service(database)
    finish_session(service, TOKEN_A, PARTICIPANT)
    withdrawal_code = finish_session(service, TOKEN_B)
    finish_session(service, TOKEN_C, ProlificIds("other"))
    run_command("withdraw", "PERSONAL-PID", "--db", database)
    assert [count_votes(database, token) for token in (TOKEN_A, TOKEN_B, TOKEN_C)] == [0, 4, 4]
    run_command("withdraw", "--code", withdrawal_code, "--db", database)
    assert [count_votes(database, token) for token in (TOKEN_B, TOKEN_C)] == [0, 4]


def test_withdraw_deletes_both_sessions_of_a_merged_participant(tmp_path, run_command):
    first_path, second_path = tmp_path / "first.db", tmp_path / "second.db"
    service = create_service(first_path)
    merge_database(first_path, second_path)
    finish_session(service, TOKEN_A, PARTICIPANT)
    finish_session(open_service(second_path), TOKEN_B, PARTICIPANT)
    merge_database(second_path, first_path)
    assert "2 sessions" in run_command("withdraw", "personal-pid", "--db", first_path)
    assert b"personal-pid" not in first_path.read_bytes()


@pytest.mark.parametrize(
    ("participant_id", "message"),
    [("unknown", "No rater matches"), (" ", "is empty"), ("personal-pid", "several studies")],
)
def test_withdraw_without_one_match_deletes_nothing(tmp_path, run_command, participant_id, message):
    path = tmp_path / "survey.db"
    service = create_service(path)
    finish_session(service, TOKEN_A, PARTICIPANT)
    finish_session(service, TOKEN_B)
    finish_session(create_service(path, name="other"), TOKEN_C, PARTICIPANT)
    with pytest.raises(SystemExit, match=message):
        run_command("withdraw", participant_id, "--db", path)
    assert [count_votes(path, token) for token in (TOKEN_A, TOKEN_B, TOKEN_C)] == [4, 4, 4]
