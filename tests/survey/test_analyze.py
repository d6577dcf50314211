"""`survey analyze` on tables of simulated votes."""

import pandas as pd
import pytest

from harness.raters import simulate_votes
from tests.survey.helpers import CSV_HEADER


def test_analyze_reproduces_the_papers_binomial_test(analyze_table):
    choices = ["left"] * 248 + ["right"] * 172
    votes = simulate_votes().assign(left="iccr", right="icr", choice=choices)
    (comparison,) = analyze_table(votes)["comparisons"]
    counts = [comparison[key] for key in ("a", "b", "wins_a", "wins_b", "ties")]
    assert counts == ["iccr", "icr", 248, 172, 0]
    assert comparison["binomial_p"] == pytest.approx(0.00024, abs=1e-5)
    # Each simulated rater always chose one model, so the clustered test is not significant.
    assert "do not show a preference" in comparison["verdict"]


def test_analyze_with_strong_preference_names_the_winner(analyze_table):
    (comparison,) = analyze_table(simulate_votes(rate=0.2))["comparisons"]
    assert comparison["verdict"].startswith("Raters preferred icr to iccr")


def test_analyze_without_votes_has_no_comparisons(analyze_table):
    assert analyze_table(CSV_HEADER)["comparisons"] == []


def test_analyze_with_one_rater_gives_no_verdict(analyze_table):
    (comparison,) = analyze_table(simulate_votes(rater_count=1))["comparisons"]
    assert comparison["clustered_p"] is None
    assert comparison["verdict"].startswith("No verdict")


def test_analyze_with_three_unanimous_raters_is_not_significant(analyze_table):
    (comparison,) = analyze_table(simulate_votes(rater_count=3, rate=1))["comparisons"]
    assert comparison["clustered_p"] == pytest.approx(0.25)
    assert comparison["clustered_ci"][0] < 0.5


def test_analyze_with_only_ties_has_no_rate(analyze_table):
    (comparison,) = analyze_table(simulate_votes().assign(choice="tie"))["comparisons"]
    assert comparison["rate_a"] is None
    assert comparison["ties"] == 420


@pytest.mark.parametrize(
    "votes",
    [simulate_votes()[:0], simulate_votes(rater_count=1), simulate_votes().assign(choice="tie")],
    ids=["empty", "one rater", "only ties"],
)
def test_text_and_report_with_inestimable_statistics_show_no_nan(votes, tmp_path, run_command):
    votes.to_csv(tmp_path / "votes.csv", index=False)
    text = run_command("analyze", tmp_path / "votes.csv", "--report", tmp_path / "report.html")
    assert "nan" not in text.lower()
    assert "nan%" not in (tmp_path / "report.html").read_text()


def test_analyze_with_three_arms_ranks_them_and_applies_holm(analyze_table):
    strong = simulate_votes(rate=0.7)
    weak = simulate_votes(rate=0.6, seed=1).replace({"iccr": "icr", "icr": "None"})
    result = analyze_table(pd.concat([strong, weak]))
    assert list(result["questions"][0]["bradley_terry"]) == ["iccr", "icr", "None"]
    smaller, larger = result["comparisons"]
    assert smaller["holm_p"] / smaller["clustered_p"] == pytest.approx(2)
    assert larger["holm_p"] == larger["clustered_p"]  # Bonferroni would double this one too


@pytest.mark.parametrize(("column", "other_column"), [("rater", "caption"), ("caption", "rater")])
def test_analyze_with_one_dominant_cluster_gives_no_verdict(analyze_table, column, other_column):
    votes = simulate_votes(rater_count=1, pairs_per_rater=26, rate=0.9)
    votes[column] = ["dominant"] * 20 + list("abcdef")
    votes[other_column] = range(26)
    (comparison,) = analyze_table(votes)["comparisons"]
    assert comparison["verdict"].startswith("No verdict")
    assert f"one {column} has 20 of those votes" in comparison["verdict"]
    assert comparison["clustered_p"] > 0.05


def test_text_with_every_rater_excluded_labels_each_question(tmp_path, run_command):
    votes = simulate_votes().assign(excluded="too fast", question=["clarity", "match"] * 210)
    votes.to_csv(tmp_path / "votes.csv", index=False)
    text = run_command("analyze", tmp_path / "votes.csv")
    verdicts = [line for line in text.splitlines() if line.startswith("Without the exclusions")]
    assert "“Which picture is clearer?”" in verdicts[0]
    assert "“Which picture matches the caption better?”" in verdicts[1]


def test_analyze_measures_side_balance_with_ties(analyze_table):
    rows = ["p,x,a,b,left", "p,y,a,b,tie", "p,z,a,b,right", "q,x,a,b,left", "q,y,b,a,left"]
    (comparison,) = analyze_table(CSV_HEADER + "\n".join(rows))["comparisons"]
    assert comparison["side_balance"] == {
        "a_left": 4,
        "a_right": 1,
        "max_rater_imbalance": 3,
        "max_caption_imbalance": 2,
    }
