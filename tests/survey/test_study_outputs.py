"""`analyze`, `export`, `status` and the report, on a stored study with excluded raters."""

import html
import io
import json

import pandas as pd
import pytest

import survey
from survey.design import ExclusionRules
from survey.models import ATTENTION_CHECK_ARM, CHOICES, ProlificIds
from tests.survey.helpers import (
    cast_vote,
    create_service,
    make_token,
    parse_rounded_json,
    read_trials,
)

CAPTIONS = ["=1+1", "'=quoted", "@bird, é", "-dash", "<script>x</script>", *map(str, range(7))]
BEHAVIORS = ["valid", "valid", "valid", "fails checks", "fast", "always left", "unfinished"]


def select_choice(behavior, rater_index, trial):
    if trial.is_attention_check:
        left_is_sharp = trial.right_arm == ATTENTION_CHECK_ARM
        return "left" if left_is_sharp != (behavior == "fails checks") else "right"
    return "left" if behavior == "always left" else CHOICES[(rater_index + trial.caption) % 3]


@pytest.fixture
def study_database(database):
    """One rater for each of BEHAVIORS. The first two share a browser."""
    rules = ExclusionRules(min_median_ms=300, max_same_side=0.95, unfinished=True)
    service = create_service(
        database, captions=CAPTIONS, pairs=12, ties=True, attention_checks=2, exclude=rules
    )
    for index, behavior in enumerate(BEHAVIORS):
        token = make_token(index)
        service.start_session(token, f"browser{max(index, 1)}", ProlificIds(f"=pid{index}"))
        trials = read_trials(service, token)[: 4 if behavior == "unfinished" else None]
        for position, trial in enumerate(trials):
            choice = select_choice(behavior, index, trial)
            cast_vote(service, token, position, choice, 100 if behavior == "fast" else 900)
    return database


def test_analyze_applies_each_exclusion_rule(study_database, run_command):
    result = json.loads(run_command("analyze", study_database, "--json"))
    reasons = sorted(excluded["reason"] for excluded in result["excluded"])
    assert reasons == ["failed attention checks", "kept to one side", "too fast", "unfinished"]
    assert (result["votes"], result["without_exclusions"]["raters"]) == (36, 7)
    assert [len(raters) for raters in result["shared_browsers"]] == [2]


def test_export_analyzes_like_the_database(study_database, run_command, tmp_path):
    run_command("export", study_database, "--out", tmp_path / "votes.csv")
    expected = parse_rounded_json(run_command("analyze", study_database, "--json"))
    actual = parse_rounded_json(run_command("analyze", tmp_path / "votes.csv", "--json"))
    assert actual == expected | {"study": None}


def test_export_escapes_formulas_and_separates_prolific_ids(study_database, run_command):
    votes_csv = run_command("export", study_database)
    assert "pid" not in votes_csv
    assert ",'=1+1," in votes_csv
    assert ",=" not in votes_csv
    assert "'=pid3" in run_command("export", study_database, "--prolific")


def test_export_details_have_times_and_check_results(study_database, run_command):
    text = run_command("export", study_database, "--details")
    table = pd.read_csv(io.StringIO(text), parse_dates=["started_at", "answered_at"])
    assert (table["answered_at"] - table["started_at"]).dt.total_seconds().between(0, 600).all()
    failed_raters = table[table["excluded"] == "failed attention checks"]
    assert failed_raters["rater_failed_checks"].tolist() == [2] * 12
    assert "answered_at" not in run_command("export", study_database)


def test_read_votes_allows_another_exclusion_rule(study_database):
    votes = survey.read_votes(study_database)
    assert survey.analyze(votes).votes == survey.analyze(study_database).votes == 36
    votes["excluded"] = ""
    votes.loc[votes["rater_median_ms"] < 300, "excluded"] = "my rule"
    assert [rater.reason for rater in survey.analyze(votes).excluded] == ["my rule"]


def test_status_counts_raters(study_database, run_command):
    row = run_command("status", study_database).splitlines()[1]
    assert row.split()[3:7] == ["7", "6", "0", "4"]


def test_report_is_escaped_and_self_contained(study_database, run_command, tmp_path):
    run_command("analyze", study_database, "--report", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text()
    assert "<script>" not in report
    assert "&lt;script&gt;" in report
    assert "about these checkpoints" in report
    assert report.count("data:image/webp") == 2 * report.count("<figure>") > 0
    assert 'src="http' not in report


def test_outputs_after_an_abandoned_session_state_the_coverage_reached(tmp_path, run_command):
    service = create_service(tmp_path / "survey.db")
    service.start_session(make_token(0), "browser", None)
    cast_vote(service, make_token(0), 0)
    text = run_command("analyze", tmp_path / "survey.db", "--report", tmp_path / "report.html")
    methods = html.unescape((tmp_path / "report.html").read_text().partition("Methods")[2])
    for output in text, methods:
        assert "covers 1 of the study's 6 captions, with 1 vote on each" in output
        assert "differ by at most 1 for one rater and 1 for one caption" in output
        assert "balanced" not in output


def test_export_onto_the_database_is_rejected(tmp_path, run_command):
    create_service(tmp_path / "survey.db")
    with pytest.raises(SystemExit, match="overwrite"):
        run_command("export", tmp_path / "survey.db", "--out", tmp_path / "survey.db")
