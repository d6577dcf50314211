"""Statistical tests and estimators on NumPy arrays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd
from scipy import special

SIGNIFICANCE_LEVEL = 0.05
# 5.32: with fewer effective clusters, even a unanimous vote is not significant.
MIN_CLUSTER_COUNT = math.log2(2 / SIGNIFICANCE_LEVEL)
MIN_MINORITY_COUNT = 10  # with fewer minority votes, the exact test bounds the clustered one
MIN_TRAINING_COUNT = 3  # per arm, for a verdict about the methods
MAX_LOOKUP_ENTRIES_PER_VOTE = 16


@dataclass(frozen=True)
class TestResult:
    """A two-sided test of rate = 0.5, with the rate's confidence interval (by default 95%)."""

    p_value: float
    confidence_interval: tuple[float, float]


type RateTest = Callable[[float], TestResult]  # alpha -> a result with the interval of 1 - alpha


@dataclass(frozen=True)
class ClusterTestResult(TestResult):
    """A TestResult with the rate's cluster-robust standard errors.

    Attributes:
        standard_error: The conventional (CR1) estimate, which is too small for unequal clusters.
        jackknife_standard_error: The estimate that the test uses.
        effective_rater_count: Kish's number, or None without rater ids. Likewise for captions.
        cluster_count: The smaller effective number, which gives the degrees of freedom.
        run_at_level: The same test, for an interval at another level.
    """

    standard_error: float
    jackknife_standard_error: float
    effective_rater_count: float | None
    effective_caption_count: float | None
    cluster_count: float
    run_at_level: RateTest


@dataclass(frozen=True)
class TrainingVariance:
    """A rate's standard error by training, and the effective number of trainings an arm."""

    standard_error: float
    cluster_count: float


@dataclass(frozen=True)
class ClusteredVariance:
    """Two estimates of a mean's variance, which are equal if the clusters' sizes are.

    Attributes:
        conventional: CR1, the sandwich estimate with the G / (G - 1) correction.
        jackknife: CR3, from the means that omit one cluster each.
        effective_cluster_count: Kish's (sum of sizes)^2 / (sum of squared sizes).
    """

    conventional: float
    jackknife: float
    effective_cluster_count: float


@dataclass(frozen=True)
class Agreement:
    """Inter-rater agreement.

    Attributes:
        observed: The probability that two raters of one item give the same answer.
        krippendorff_alpha: Nominal alpha, or None if it is not estimable.
    """

    observed: float
    krippendorff_alpha: float | None


def run_binomial_test(wins: float, total: float, alpha: float = SIGNIFICANCE_LEVEL) -> TestResult:
    """Test `wins` in `total` votes exactly, with the Clopper-Pearson interval of 1 - `alpha`."""
    minority = min(wins, total - wins)
    p_value = min(1.0, 2 * float(special.betainc(total - minority, minority + 1, 0.5)))
    tail = alpha / 2
    low = special.betaincinv(wins, total - wins + 1, tail) if wins else 0
    high = special.betaincinv(wins + 1, total - wins, 1 - tail) if wins < total else 1
    return TestResult(p_value, (float(low), float(high)))


def combine_ids(first_ids: np.ndarray, second_ids: np.ndarray) -> np.ndarray:
    """Number the distinct pairs of the non-negative `first_ids` and `second_ids` from 0."""
    stride = int(second_ids.max(initial=0)) + 1
    keys = first_ids.astype(np.int64) * stride + second_ids
    key_count = keys.max(initial=0) + 1
    if key_count > MAX_LOOKUP_ENTRIES_PER_VOTE * len(keys):
        return pd.factorize(keys)[0]
    # For dense keys, a lookup table is several times faster than hashing.
    is_used = np.zeros(key_count, bool)
    is_used[keys] = True
    ids_by_key = np.empty(key_count, np.int32)
    used_keys = np.flatnonzero(is_used)
    ids_by_key[used_keys] = np.arange(len(used_keys))
    return ids_by_key[keys].astype(np.int64)


def combine_all_ids(id_arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Return one id for each distinct row of the non-negative `id_arrays`."""
    return reduce(combine_ids, id_arrays)


def compute_clustered_variance(residuals: np.ndarray, cluster_ids: np.ndarray) -> ClusteredVariance:
    """Return the variance of a mean, from its `residuals` in two or more clusters."""
    sizes = np.bincount(cluster_ids)
    sums = np.bincount(cluster_ids, residuals)
    vote_count = len(residuals)
    cluster_count = np.count_nonzero(sizes)
    correction = cluster_count / (cluster_count - 1)
    mean_shifts = sums / (vote_count - sizes)  # the change in the mean without each cluster
    return ClusteredVariance(
        conventional=float(sums @ sums / vote_count**2 * correction),
        jackknife=float(mean_shifts @ mean_shifts / correction),
        effective_cluster_count=float(vote_count**2 / (sizes @ sizes)),
    )


def compute_two_way_standard_error(by_first: float, by_second: float, by_cell: float) -> float:
    """Combine the variances by two groupings and by their cells. Rounding error becomes zero."""
    standard_error = max(by_first + by_second - by_cell, by_first, by_second, 0) ** 0.5
    return standard_error if standard_error > 1e-12 else 0.0


def combine_conservatively(first: TestResult, second: TestResult) -> TestResult:
    """Return the test that is significant only if both `first` and `second` are."""
    bounds = first.confidence_interval + second.confidence_interval
    return TestResult(max(first.p_value, second.p_value), (min(bounds), max(bounds)))


def compute_t_margin(standard_error: float, cluster_count: float, alpha: float) -> float:
    """Return the half-width of the 1 - `alpha` interval on `cluster_count` - 1 degrees."""
    return float(special.stdtrit(max(cluster_count - 1, 1), 1 - alpha / 2)) * standard_error


def run_t_test(
    rate: float, standard_error: float, cluster_count: float, alpha: float
) -> TestResult:
    """Test `rate` = 0.5 given its `standard_error`, on `cluster_count` - 1 degrees of freedom.

    The interval has the level 1 - `alpha`.
    """
    if not standard_error:
        return TestResult(float(rate == 0.5), (rate, rate))
    statistic = abs(rate - 0.5) / standard_error
    p_value = 2 * float(special.stdtr(max(cluster_count - 1, 1), -statistic))
    margin = compute_t_margin(standard_error, cluster_count, alpha)
    return TestResult(p_value, (max(rate - margin, 0.0), min(rate + margin, 1.0)))


def _run_bounded_t_test(
    wins: int, total: int, standard_error: float, cluster_count: float, alpha: float
) -> TestResult:
    """Run the t test, bounded by two exact tests: near unanimity its margin tends to zero.

    Which bounds apply does not depend on `alpha`, so every interval agrees with the p-value.
    """
    rate = wins / total
    if not standard_error:
        # Zero variance, as in a unanimous vote, is not certainty: count each cluster as one vote.
        return run_binomial_test(rate * cluster_count, cluster_count, alpha)
    result = run_t_test(rate, standard_error, cluster_count, alpha)
    if min(wins, total - wins) < MIN_MINORITY_COUNT:
        result = combine_conservatively(result, run_binomial_test(wins, total, alpha))

    margin = compute_t_margin(standard_error, cluster_count, SIGNIFICANCE_LEVEL)
    max_lower_bound, _ = run_binomial_test(cluster_count, cluster_count).confidence_interval
    if max_lower_bound < max(rate, 1 - rate) - margin:
        unanimous = run_binomial_test(cluster_count, cluster_count, alpha)
        low, _ = unanimous.confidence_interval
        interval = (low, rate) if rate > 0.5 else (rate, 1 - low)
        result = combine_conservatively(result, TestResult(unanimous.p_value, interval))
    return result


def _compute_two_way_variances(
    outcomes: np.ndarray, first_ids: np.ndarray, second_ids: np.ndarray
) -> list[ClusteredVariance]:
    residuals = outcomes - outcomes.mean()
    groupings = first_ids, second_ids, combine_ids(first_ids, second_ids)
    return [compute_clustered_variance(residuals, ids) for ids in groupings]


def run_two_way_cluster_test(
    outcomes: np.ndarray,
    rater_ids: np.ndarray | None,
    caption_ids: np.ndarray | None,
) -> ClusterTestResult | None:
    """Test mean(`outcomes`) = 0.5, with errors clustered by rater and by caption.

    The jackknife variance and the effective number of clusters keep the test valid when a few
    raters cast most votes. If `rater_ids` or `caption_ids` is None, each vote is its own cluster
    in that dimension. Return None if both are None, or if either has one distinct value.
    """
    known_ids = [ids for ids in (rater_ids, caption_ids) if ids is not None]
    if not known_ids or not all(np.ptp(ids) for ids in known_ids):
        return None
    groupings = [*known_ids, np.arange(len(outcomes))][:2]
    variances = first, second, _ = _compute_two_way_variances(outcomes, *groupings)
    cluster_count = min(first.effective_cluster_count, second.effective_cluster_count)
    jackknife_error = compute_two_way_standard_error(*(item.jackknife for item in variances))
    standard_error = first.conventional**0.5
    if len(known_ids) == 2:
        standard_error = compute_two_way_standard_error(*(item.conventional for item in variances))
    wins = int(outcomes.sum())
    run_at_level = partial(_run_bounded_t_test, wins, len(outcomes), jackknife_error, cluster_count)
    result = run_at_level(SIGNIFICANCE_LEVEL)
    caption = variances[len(known_ids) - 1]
    return ClusterTestResult(
        p_value=result.p_value,
        confidence_interval=result.confidence_interval,
        standard_error=standard_error,
        jackknife_standard_error=jackknife_error,
        effective_rater_count=None if rater_ids is None else first.effective_cluster_count,
        effective_caption_count=None if caption_ids is None else caption.effective_cluster_count,
        cluster_count=cluster_count,
        run_at_level=run_at_level,
    )


def count_trainings(training_ids_a: np.ndarray, training_ids_b: np.ndarray) -> int:
    """Return the smaller number of distinct values in `training_ids_a` and `training_ids_b`."""
    return min(int(np.count_nonzero(np.bincount(ids))) for ids in (training_ids_a, training_ids_b))


def compute_training_variance(
    outcomes: np.ndarray, training_ids_a: np.ndarray, training_ids_b: np.ndarray
) -> TrainingVariance | None:
    """Return the variance of mean(`outcomes`), clustered by the training of each arm.

    If each training meets one of the other arm, in equally many votes, this is the variance of
    the mean of the pairs' own rates. Return None if `training_ids_a` or `training_ids_b` has
    fewer than MIN_TRAINING_COUNT distinct values.
    """
    if count_trainings(training_ids_a, training_ids_b) < MIN_TRAINING_COUNT:
        return None
    variances = a, b, _ = _compute_two_way_variances(outcomes, training_ids_a, training_ids_b)
    return TrainingVariance(
        compute_two_way_standard_error(*(item.jackknife for item in variances)),
        min(a.effective_cluster_count, b.effective_cluster_count),
    )


def run_method_test(
    outcomes: np.ndarray, clustered: ClusterTestResult, by_training: TrainingVariance, alpha: float
) -> TestResult:
    """Require the `clustered` test of `outcomes`, the test `by_training`, and that of their sum.

    Trainings share their raters and captions, so the variance by training omits those effects,
    and the clustered variance omits the trainings'. Either test alone understates the total.
    The interval has the level 1 - `alpha`.
    """
    rate = float(outcomes.mean())
    result = combine_conservatively(
        clustered.run_at_level(alpha),
        run_t_test(rate, by_training.standard_error, by_training.cluster_count, alpha),
    )
    independent_variance = rate * (1 - rate) / (len(outcomes) - 1)  # both variances include it
    shared_variance = clustered.jackknife_standard_error**2 - independent_variance
    if shared_variance <= 0:
        return result
    variances = np.array([by_training.standard_error**2, shared_variance])
    degrees = np.maximum([by_training.cluster_count - 1, clustered.cluster_count - 1], 1)
    # The weighted harmonic mean. Satterthwaite's formula gives too many with few trainings.
    total_degrees = variances.sum() / (variances / degrees).sum()
    total = run_t_test(rate, math.sqrt(variances.sum()), total_degrees + 1, alpha)
    return combine_conservatively(result, total)


def get_interval_alphas(p_values: Sequence[float], holm_p_values: Sequence[float]) -> list[float]:
    """Return, for each of `p_values`, the alpha whose interval agrees with its `holm_p_values`.

    That is Bonferroni's alpha, or the alpha of its step where only Holm's procedure rejects.
    """
    test_count = len(p_values)
    step_counts = test_count - np.searchsorted(np.sort(p_values), np.multiply(p_values, 1 - 1e-9))
    is_holm_only = np.less(holm_p_values, SIGNIFICANCE_LEVEL)
    is_holm_only &= np.multiply(p_values, test_count) >= SIGNIFICANCE_LEVEL
    return (SIGNIFICANCE_LEVEL / np.where(is_holm_only, step_counts, test_count)).tolist()


def apply_holm_correction(p_values: list[float]) -> list[float]:
    """Return the Holm-adjusted `p_values`, in their original order."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted[np.argsort(order)].tolist()


def compute_agreement(
    item_ids: np.ndarray, rater_ids: np.ndarray, answers: np.ndarray
) -> Agreement | None:
    """Return the agreement of the integer `answers`, or None if no item has two raters.

    A rater's repeated answers to one item share a weight of 1, so their order does not matter.
    """
    cell_ids = combine_ids(item_ids, rater_ids)
    cell_sizes = np.bincount(cell_ids)
    cell_item_ids = np.empty_like(cell_sizes)
    cell_item_ids[cell_ids] = item_ids
    rater_counts = np.bincount(cell_item_ids)
    is_pairable = rater_counts >= 2
    rater_counts = rater_counts[is_pairable]
    total = int(rater_counts.sum())
    if not total:
        return None
    observed = expected = 0.0
    for answer in range(answers.max() + 1):
        weights = np.bincount(cell_ids, answers == answer) / cell_sizes
        counts = np.bincount(cell_item_ids, weights)[is_pairable]
        self_pair_counts = np.bincount(cell_item_ids, weights**2)[is_pairable]
        observed += float(((counts**2 - self_pair_counts) / (rater_counts - 1)).sum() / total)
        expected += float((counts.sum() ** 2 - self_pair_counts.sum()) / (total * (total - 1)))
    return Agreement(observed, (observed - expected) / (1 - expected) if expected < 1 else None)
