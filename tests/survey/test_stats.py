"""The statistics, against SciPy, statsmodels and Evalica."""

import evalica
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from harness.raters import simulate_votes
from survey.analysis import stats
from survey.analysis.bradley_terry import fit_bradley_terry


@given(st.integers(0, 500), st.integers(0, 500))
def test_binomial_test_matches_scipy(wins, losses):
    total = wins + losses or 1
    expected = binomtest(wins, total)
    actual = stats.run_binomial_test(wins, total)
    assert actual.p_value == pytest.approx(expected.pvalue)
    assert actual.confidence_interval == pytest.approx(tuple(expected.proportion_ci()), abs=1e-9)


def sample_outcomes(rater_ids, caption_ids, seed):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=25)[rater_ids] + rng.normal(size=18)[caption_ids]
    return rng.logistic(size=len(logits)) < logits


def fit_two_way_ols(outcomes, rater_ids, caption_ids):
    return OLS(outcomes - 0.5, np.ones(len(outcomes))).fit(
        cov_type="cluster",
        cov_kwds={"groups": np.column_stack([rater_ids, caption_ids])},
        use_t=True,
    )


def compute_jackknife_variance(outcomes, cluster_ids):
    means = np.array([outcomes[cluster_ids != index].mean() for index in set(cluster_ids)])
    return (len(means) - 1) * np.mean((means - outcomes.mean()) ** 2)


@pytest.mark.parametrize("seed", range(3))
def test_two_way_cluster_test_with_equal_clusters_matches_statsmodels(seed):
    ids = np.divmod(np.arange(25 * 18), 18)
    outcomes = sample_outcomes(*ids, seed)
    expected = fit_two_way_ols(outcomes, *ids)
    actual = stats.run_two_way_cluster_test(outcomes, *ids)
    assert actual.jackknife_standard_error == pytest.approx(expected.bse[0])
    assert actual.p_value == pytest.approx(expected.pvalues[0])
    assert actual.confidence_interval == pytest.approx(tuple(expected.conf_int()[0] + 0.5))


def test_two_way_cluster_test_with_unequal_clusters_reports_both_standard_errors():
    rater_ids = np.arange(21).repeat([40] * 6 + [2] * 15)
    caption_ids = np.random.default_rng(0).integers(18, size=len(rater_ids))
    outcomes = sample_outcomes(rater_ids, caption_ids, seed=0)
    actual = stats.run_two_way_cluster_test(outcomes, rater_ids, caption_ids)
    conventional = fit_two_way_ols(outcomes, rater_ids, caption_ids)
    rater, caption, cell = (
        compute_jackknife_variance(outcomes, ids)
        for ids in (rater_ids, caption_ids, 18 * rater_ids + caption_ids)
    )
    assert actual.standard_error == pytest.approx(conventional.bse[0])
    assert actual.jackknife_standard_error**2 == pytest.approx(rater + caption - cell)
    assert actual.effective_rater_count == pytest.approx(270**2 / (6 * 40**2 + 15 * 2**2))


@pytest.mark.parametrize(
    ("rater_count", "caption_count"), [(3, 20), (5, 20), (6, 20), (21, 20), (40, 40)]
)
@pytest.mark.parametrize("dissent_count", [1, 2, 12])
def test_two_way_cluster_test_near_unanimity_is_no_stronger_than_unanimity(
    rater_count, caption_count, dissent_count
):
    rater_ids = np.arange(rater_count).repeat(caption_count)
    caption_ids = np.tile(np.arange(caption_count), rater_count)
    outcomes = np.ones(len(rater_ids), bool)
    unanimous = stats.run_two_way_cluster_test(outcomes, rater_ids, caption_ids)
    outcomes[np.random.default_rng(0).choice(len(outcomes), dissent_count, replace=False)] = False
    actual = stats.run_two_way_cluster_test(outcomes, rater_ids, caption_ids)
    complement = stats.run_two_way_cluster_test(~outcomes, rater_ids, caption_ids)
    low, high = actual.confidence_interval
    assert low <= unanimous.confidence_interval[0]
    assert actual.p_value >= unanimous.p_value
    assert (actual.p_value < 0.05) == (low > 0.5) == (rater_count >= 6)
    assert complement.confidence_interval == pytest.approx((1 - high, 1 - low))


def test_holm_correction_matches_statsmodels():
    p_values = [0.04, 0.01, 0.03, 0.9, 0.6, 0.01]
    _, expected, *_ = multipletests(p_values, method="holm")
    assert stats.apply_holm_correction(p_values) == pytest.approx(expected)


def test_bradley_terry_with_ties_matches_evalica(analyze_table):
    rng = np.random.default_rng(0)
    pairs = np.array([rng.choice(list("abcde"), 2, replace=False) for _ in range(300)])
    votes = pd.DataFrame(pairs, columns=["left", "right"]).assign(rater="r", caption="c")
    votes["choice"] = rng.choice(["left", "right", "tie"], 300)
    winners = {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    expected = evalica.bradley_terry(
        votes["left"],
        votes["right"],
        [winners[choice] for choice in votes["choice"]],
        tolerance=1e-12,
        limit=1000,
    ).scores
    actual = analyze_table(votes)["questions"][0]["bradley_terry"]
    assert actual == pytest.approx((expected / expected.sum()).to_dict())


def test_bradley_terry_with_undefeated_model_has_no_estimate():
    assert fit_bradley_terry(np.triu(np.ones((3, 3)), k=1)) is None


def test_krippendorff_alpha_matches_evalica_on_answers_coded_by_side(analyze_table):
    votes = simulate_votes(rater_count=9, caption_count=12, pairs_per_rater=8, rate=0.8)
    votes.loc[::7, "choice"] = "tie"
    ratings = votes.assign(code=pd.factorize(votes["choice"])[0]).pivot(
        index="rater", columns=["caption", "left"], values="code"
    )
    expected = evalica.alpha(pd.DataFrame(ratings.to_numpy(float))).alpha
    agreement = analyze_table(votes)["questions"][0]["agreement"]
    assert agreement["krippendorff_alpha"] == pytest.approx(expected)


def test_observed_agreement_ignores_items_with_one_rater():
    item_ids = np.array([0, 0, 1, 1, 2, 2, 3, 3])
    rater_ids = np.array([0, 1, 0, 1, 0, 1, 0, 0])
    answers = np.array([0, 0, 1, 1, 0, 1, 0, 0])
    assert stats.compute_agreement(item_ids, rater_ids, answers).observed == pytest.approx(2 / 3)


def test_observed_agreement_averages_repeated_answers():
    agreement = stats.compute_agreement(
        np.zeros(5, int), np.array([0, 0, 0, 0, 1]), np.array([1, 0, 0, 0, 0])
    )
    assert agreement.observed == pytest.approx(3 / 4)


@pytest.mark.parametrize("scale", [1, 10**6], ids=["dense", "sparse"])
def test_combine_ids_numbers_distinct_pairs_consecutively(scale):
    ids = stats.combine_ids(scale * np.array([0, 0, 2, 0, 2]), np.array([1, 3, 1, 3, 1]))
    assert ids.tolist() == [0, 1, 2, 1, 2]
