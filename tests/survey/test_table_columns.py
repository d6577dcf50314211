"""The optional columns of a table of votes."""

import numpy as np
import pytest

from harness.raters import simulate_votes

VOTES = simulate_votes(rater_count=4, caption_count=5, pairs_per_rater=5)
IS_FIRST_RATER = VOTES["rater"] == "sim0"


@pytest.mark.parametrize(
    ("true", "false"), [("WAHR", "FALSCH"), ("VRAI", "FAUX"), ("ИСТИНА", "ЛОЖЬ"), ("1.0", "0.0")]
)
def test_boolean_columns_are_read_in_each_locale(analyze_table, true, false):
    cells = np.where(IS_FIRST_RATER, true, false)
    result = analyze_table(VOTES.assign(excluded=cells, beside_demo=cells))
    assert result["excluded"] == [{"rater": "sim0", "reason": true}]
    assert result["raters_beside_demo"] == 1


def test_unknown_beside_demo_value_is_rejected(analyze_table):
    with pytest.raises(SystemExit, match="row 2: beside_demo is “maybe”"):
        analyze_table(VOTES.assign(beside_demo="maybe"))


def test_excluded_without_an_empty_cell_gets_a_note(analyze_table):
    (note,) = analyze_table(VOTES.assign(excluded=np.where(IS_FIRST_RATER, "drop", "ok")))["notes"]
    assert "“drop”, “ok”" in note


def test_excluded_in_one_row_is_reported_as_a_vote(analyze_table, run_command, tmp_path):
    result = analyze_table(VOTES.assign(excluded=["misclick"] + [""] * 19))
    assert (result["votes"], result["raters"], result["excluded"]) == (19, 4, [])
    text = run_command("analyze", tmp_path / "votes.csv")
    assert "1 vote excluded: 1 of 5 by sim0 (misclick)" in text
    assert "Excluded 1 rater" not in text


def test_rater_with_two_reasons_is_listed_once(analyze_table):
    result = analyze_table(VOTES.assign(excluded=["slow"] + ["bot"] * 4 + [""] * 15))
    assert result["excluded"] == [{"rater": "sim0", "reason": "bot, slow"}]


@pytest.mark.parametrize(
    "name", ["exclude", "exclusion_reason", "exlcuded", "beside demo", "rt", "questions"]
)
def test_misnamed_column_gets_a_note(analyze_table, name):
    (note,) = analyze_table(VOTES.assign(**{name: "1"}))["notes"]
    assert f"“{name}” was ignored" in note


def test_duplicate_optional_column_is_rejected(analyze_table):
    with pytest.raises(SystemExit, match="two columns named “excluded”"):
        analyze_table(VOTES.assign(excluded="", Excluded="bot"))


@pytest.mark.parametrize("cell", ["2,400", "2.400", "2\u202f400", "2'400", "2400 ms", "２４００"])
def test_formatted_response_time_is_read(analyze_table, cell):
    result = analyze_table(VOTES.assign(response_ms=["950"] + [cell] * 19))
    assert (result["median_response_ms"], result["notes"]) == (2400, [])


def test_response_times_in_seconds_get_a_note_and_no_median(analyze_table):
    result = analyze_table(VOTES.assign(response_ms=["0.95", "2.4"] * 10))
    assert result["median_response_ms"] is None
    assert "largest value is 2.4" in result["notes"][0]


@pytest.mark.parametrize("cell", ["950,125", "2400,5", "2.4 s", "#VALUE!", "-1"])
def test_unreadable_response_time_gets_a_note_and_no_median(analyze_table, cell):
    result = analyze_table(VOTES.assign(response_ms=["950"] + [cell] * 19))
    assert result["median_response_ms"] is None
    assert f"row 3: “{cell}” (19 such rows)" in result["notes"][0]


def test_missing_response_times_are_skipped(analyze_table):
    result = analyze_table(VOTES.assign(response_ms=["950.125", "2400", "3e3", "NA", ""] * 4))
    assert (result["median_response_ms"], result["notes"]) == (2400, [])


@pytest.mark.parametrize("name", ["chrome", "Firefox 140.0", "Mozilla/5.0 (X11; Linux x86_64)"])
def test_browser_name_is_not_a_shared_browser(analyze_table, name):
    assert analyze_table(VOTES.assign(browser=name)) == analyze_table(VOTES)


@pytest.mark.parametrize("browser_id", ["b7", "0f8fad5b-d9cb-469f-a165-70867728950e"])
def test_browser_id_is_a_shared_browser(analyze_table, browser_id):
    result = analyze_table(VOTES.assign(browser=[browser_id] * 10 + [""] * 10))
    assert result["shared_browsers"] == [["sim0", "sim1"]]
