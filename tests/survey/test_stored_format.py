"""A database written by release 0.3.0 still opens, and gives the recorded outputs."""

import pytest

from tests.survey.helpers import (
    COMPLETION_CODE,
    FIXTURES,
    cast_vote,
    copy_format1_database,
    decode_pair,
    open_service,
    parse_rounded_json,
)

FINISHED_TOKEN, UNFINISHED_TOKEN, WITHDRAWN_TOKEN = (f"{index:032x}" for index in (0, 12, 13))


@pytest.fixture
def path(tmp_path):
    return copy_format1_database(tmp_path)


@pytest.fixture
def service(path):
    return open_service(path, "birds")


def select_golden_keys(actual, golden):
    """Return `actual` without the keys that were added after `golden` was recorded."""
    if isinstance(golden, dict):
        return {key: select_golden_keys(actual[key], value) for key, value in golden.items()}
    if isinstance(golden, list):
        return list(map(select_golden_keys, actual, golden, strict=True))
    return actual


def test_analyze_json_matches_golden_output(path, run_command):
    actual = parse_rounded_json(run_command("analyze", path, "--json"))
    golden = parse_rounded_json((FIXTURES / "format1_analysis.json").read_text())
    assert select_golden_keys(actual, golden) == golden


def test_analyze_text_matches_golden_output(path, run_command):
    assert run_command("analyze", path) == (FIXTURES / "format1_analysis.txt").read_text()


def test_export_matches_golden_output(path, run_command):
    assert run_command("export", path) == (FIXTURES / "format1_export.csv").read_text()


def test_ended_sessions_keep_their_stage(service):
    assert service.get_progress(FINISHED_TOKEN).code == COMPLETION_CODE
    assert service.get_progress(WITHDRAWN_TOKEN).stage == "withdrawn"


@pytest.mark.parametrize("token", [FINISHED_TOKEN, UNFINISHED_TOKEN])
def test_rater_who_was_shown_no_withdrawal_code_can_withdraw(service, token):
    service.withdraw_rater(service.get_progress(token).withdrawal_code)
    assert service.get_progress(token).stage == "withdrawn"


def test_unfinished_session_resumes(service):
    assert service.get_progress(UNFINISHED_TOKEN).position == 5
    left, right = decode_pair(service.get_pair_images(UNFINISHED_TOKEN, 5))
    assert left.shape == right.shape == (32, 32, 3)
    assert cast_vote(service, UNFINISHED_TOKEN, 5).position == 6
