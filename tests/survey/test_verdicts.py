"""Verdicts about methods, a reference arm, corrected intervals and the ranking."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from scipy import stats as scipy_stats

import survey
from harness.arms import simulate_arm_votes
from harness.raters import simulate_votes
from stackgan.errors import InputError
from survey.analysis.conclusion import format_interval, format_p_value

THREE_ARMS = {"a": 0.8, "b": 0.3, "c": 0}


def build_training_votes(win_counts):
    """Return 100 votes for each training, of which "x" wins `win_counts`."""
    rng = np.random.default_rng(0)
    wins = np.concatenate([rng.permutation(100) < count for count in win_counts])
    trainings = np.arange(len(wins)) // 100
    votes = simulate_votes(len(wins) // 20, 100).assign(left="x", right="y")
    choices = np.where(wins, "left", "right")
    return votes.assign(choice=choices, left_training=trainings, right_training=trainings)


def test_training_test_is_the_t_test_over_the_trainings_rates():
    (comparison,) = survey.analyze(build_training_votes([90, 70, 45])).comparisons
    expected = scipy_stats.ttest_1samp([0.9, 0.7, 0.45], 0.5)
    assert comparison.training_p == pytest.approx(expected.pvalue)
    assert comparison.holm_p >= comparison.training_p
    assert comparison.training_ci[0] == pytest.approx(expected.confidence_interval().low)
    assert comparison.clustered_p < 0.05
    assert (comparison.scope, comparison.preferred) == ("methods", None)
    assert [tally.wins_a for tally in comparison.by_training] == [90, 70, 45]


def test_equal_trainings_leave_the_clustered_test_to_decide():
    (comparison,) = survey.analyze(build_training_votes([70, 70, 70])).comparisons
    assert comparison.holm_p == pytest.approx(comparison.clustered_p)
    assert comparison.preferred == "x"
    assert "about the methods, over 3 trainings an arm" in comparison.verdict


@pytest.mark.parametrize(
    "votes",
    [build_training_votes([90, 70]), build_training_votes([90, 70, 80]).assign(right_training=0)],
)
def test_verdict_with_fewer_than_three_trainings_is_about_checkpoints(votes):
    (comparison,) = survey.analyze(votes).comparisons
    assert (comparison.scope, comparison.training_p) == ("checkpoints", None)
    assert "about these checkpoints" in comparison.verdict


def test_trainings_belong_to_their_arm_on_either_side():
    votes = build_training_votes([90, 70, 45]).assign(right_training=["p", "q", "r"] * 100)
    names = {"left": "right", "left_training": "right_training"}
    swapped = votes.rename(columns=names | {value: key for key, value in names.items()})
    swapped["choice"] = votes["choice"].map({"left": "right", "right": "left"})
    (actual,) = survey.analyze(pd.concat([votes[:130], swapped[130:]])).comparisons
    (expected,) = survey.analyze(votes).comparisons
    assert actual.by_training == expected.by_training
    assert actual.training_p == pytest.approx(expected.training_p)


def test_reference_limits_the_comparisons_and_their_correction(analyze_table):
    votes = simulate_arm_votes(THREE_ARMS)
    result = analyze_table(votes, "--reference", "C")
    strong, weak = result["comparisons"]
    assert (result["reference"], strong["b"], weak["b"]) == ("c", "c", "c")
    assert strong["holm_p"] / strong["clustered_p"] == pytest.approx(2)
    assert analyze_table(votes.assign(reference_arm="c")) == result


def test_unknown_reference_is_rejected():
    with pytest.raises(InputError, match=r"“d” is not a model.*a, b, c"):
        survey.analyze(simulate_arm_votes(THREE_ARMS), reference="d")


@given(
    seed=st.integers(0, 2**32),
    rater_count=st.integers(2, 20),
    training_count=st.sampled_from([1, 1, 4]),
    gap=st.floats(0.3, 3),
)
def test_interval_excludes_a_half_exactly_if_a_model_is_preferred(
    seed, rater_count, training_count, gap
):
    strengths = {name: gap * index for index, name in enumerate("abcd")}
    votes = simulate_arm_votes(strengths, rater_count, training_count=training_count, seed=seed)
    for comparison in survey.analyze(votes).comparisons:
        low, high = comparison.verdict_ci or (0, 1)
        is_preferred = comparison.verdict.startswith("Raters preferred")
        assert (low > 0.5 or high < 0.5) == is_preferred == bool(comparison.preferred)


def test_rounding_does_not_hide_the_side_of_a_threshold():
    assert format_interval((0.5003, 0.7)) == "50.03% to 70.0%"
    assert format_p_value(0.0498) == "p = 0.0498"


def test_score_intervals_match_a_clustered_logistic_regression():
    votes = simulate_arm_votes(THREE_ARMS, rater_count=200, effect_sd=1).drop(columns="caption")
    design = (pd.get_dummies(votes["left"]) * 1.0 - pd.get_dummies(votes["right"]))[["a", "b"]]
    fit = sm.Logit(votes["choice"] == "left", design).fit(
        disp=False, cov_type="cluster", cov_kwds={"groups": pd.factorize(votes["rater"])[0]}
    )
    score_a, score_b, _ = special.softmax([*fit.params, 0])
    gradient = np.array([1, -score_b / (1 - score_a)])
    margin = 1.974 * np.sqrt(gradient @ fit.cov_params() @ gradient)
    top = survey.analyze(votes).questions[0].ranking[0]
    assert (top.model, top.score) == ("a", pytest.approx(score_a))
    assert special.logit(top.ci) - special.logit(score_a) == pytest.approx([-margin, margin], 2e-3)


def test_score_intervals_widen_with_the_variation_between_trainings():
    votes = simulate_arm_votes(THREE_ARMS, 100, training_count=3, training_sd=0.5)
    (methods,) = survey.analyze(votes).questions
    (checkpoints,) = survey.analyze(votes.assign(left_training=0, right_training=0)).questions
    assert (methods.scope, checkpoints.scope) == ("methods", "checkpoints")
    assert np.ptp(methods.ranking[0].ci) > 1.5 * np.ptp(checkpoints.ranking[0].ci)


def test_groups_that_never_met_are_named(run_command, tmp_path):
    votes = pd.concat([simulate_votes(), simulate_votes().replace({"iccr": "x", "icr": "y"})])
    votes.to_csv(tmp_path / "votes.csv")
    text = run_command("analyze", tmp_path / "votes.csv")
    assert "2 groups that never met (iccr, icr; x, y)" in text


def test_votes_without_raters_and_captions_get_only_the_binomial_test():
    result = survey.analyze(simulate_arm_votes(THREE_ARMS)[["left", "right", "choice"]])
    comparison = result.comparisons[1]
    assert comparison.binomial_p < 0.001
    assert (comparison.clustered_p, result.raters, result.captions) == (None, None, None)
    assert comparison.verdict.startswith("No verdict")
    assert result.questions[0].ranking[0].ci is None
