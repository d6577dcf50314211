"""Bradley-Terry scores, and their cluster-robust confidence intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from survey.analysis import stats
from survey.analysis.results import Interval

MAX_ITERATIONS = 10_000


@dataclass(frozen=True)
class PairedVotes:
    """One entry per vote in each array.

    Attributes:
        a: The index of one model, below `model_count`. Likewise `b`.
        credit_a: 1 if a won, 0 if b won, and 0.5 for a tie.
    """

    a: np.ndarray
    b: np.ndarray
    credit_a: np.ndarray
    model_count: int

    def sum_by_pair(self, values_a: np.ndarray, values_b: np.ndarray) -> np.ndarray:
        """Return the matrix that sums `values_a` at [a, b] and `values_b` at [b, a]."""
        size = self.model_count
        sums = np.bincount(self.a * size + self.b, values_a, size**2)
        sums += np.bincount(self.b * size + self.a, values_b, size**2)
        return sums.reshape(size, size)

    def sum_by_cluster(
        self, cluster_ids: np.ndarray, values_a: np.ndarray, values_b: np.ndarray
    ) -> sparse.csr_array:
        """Return the matrix that sums `values_a` at [cluster, a] and `values_b` at [cluster, b]."""
        shape = (int(cluster_ids.max()) + 1, self.model_count)
        sums_a = sparse.csr_array((values_a, (cluster_ids, self.a)), shape)
        return sums_a + sparse.csr_array((values_b, (cluster_ids, self.b)), shape)


def fit_bradley_terry(wins: np.ndarray) -> np.ndarray | None:
    """Return scores that sum to 1, by Newman's (2023) iteration. `wins[i, j]` is i over j.

    Return None if the win graph is not strongly connected: no finite estimate exists then.
    """
    component_count, _ = connected_components(wins > 0, connection="strong")
    if component_count > 1:
        return None
    scores = np.ones(len(wins))
    for _ in range(MAX_ITERATIONS):
        previous_scores = scores.copy()
        for index in range(len(scores)):
            weights = 1 / (scores[index] + scores)
            scores[index] = (wins[index] * scores) @ weights / (wins[:, index] @ weights)
        scores /= scores.sum()
        if np.allclose(scores, previous_scores, rtol=1e-11, atol=0):
            break
    return scores


def _compute_sensitivities(votes: PairedVotes, scores: np.ndarray) -> np.ndarray:
    """Return the derivative of each score's logit (rows) by the log-likelihood's gradient."""
    probabilities = scores[votes.a] / (scores[votes.a] + scores[votes.b])
    weights = probabilities * (1 - probabilities)
    pair_weights = votes.sum_by_pair(weights, weights)
    information = np.diag(pair_weights.sum(axis=1)) - pair_weights
    jacobian = (np.eye(len(scores)) - scores) / (1 - scores[:, None])
    # The constant removes the null space (a common factor of the scores), which `jacobian` ignores.
    return jacobian @ np.linalg.inv(information + information.trace() / information.size)


def _compute_variances(
    votes: PairedVotes, scores: np.ndarray, sensitivities: np.ndarray, cluster_ids: np.ndarray
) -> np.ndarray:
    """Return each logit's sandwich variance, with the jackknife's correction for cluster size."""
    residuals = votes.credit_a - scores[votes.a] / (scores[votes.a] + scores[votes.b])
    sizes = np.bincount(cluster_ids)
    residuals /= 1 - sizes[cluster_ids] / len(cluster_ids)
    gradients = votes.sum_by_cluster(cluster_ids, residuals, -residuals)
    covariance = (gradients.T @ gradients).toarray() * (1 - 1 / np.count_nonzero(sizes))
    return ((sensitivities @ covariance) * sensitivities).sum(axis=1)


def _count_effective_clusters(votes: PairedVotes, cluster_ids: np.ndarray) -> np.ndarray:
    """Return Kish's effective number of clusters among each model's votes."""
    ones = np.ones(len(cluster_ids))
    sizes = votes.sum_by_cluster(cluster_ids, ones, ones)
    return sizes.sum(axis=0) ** 2 / (sizes * sizes).sum(axis=0)


def _compute_margins(
    votes: PairedVotes, scores: np.ndarray, groupings: Sequence[np.ndarray], min_count: float
) -> np.ndarray:
    """Return each logit's 95% margin, clustered by one or two `groupings`.

    It is NaN for a model with fewer than `min_count` effective clusters.
    """
    if not all(np.ptp(ids) for ids in groupings):
        return np.full(len(scores), np.nan)
    counts = np.min([_count_effective_clusters(votes, ids) for ids in groupings], axis=0)
    sensitivities = _compute_sensitivities(votes, scores)
    if len(groupings) == 2:
        groupings = [*groupings, stats.combine_all_ids(groupings)]
    variances = [_compute_variances(votes, scores, sensitivities, ids) for ids in groupings]
    if len(groupings) == 1:
        variances *= 3  # the two-way formula then gives the one-way variance
    errors = map(stats.compute_two_way_standard_error, *variances, strict=True)
    margins = [
        stats.compute_t_margin(error, count, stats.SIGNIFICANCE_LEVEL)
        for error, count in zip(errors, counts, strict=True)
    ]
    return np.where(counts >= min_count, margins, np.nan)


def compute_score_intervals(
    votes: PairedVotes,
    scores: np.ndarray,
    groupings: Sequence[np.ndarray],
    training_ids: np.ndarray | None = None,
) -> list[Interval | None]:
    """Return the 95% interval of each of `scores`, or None with too few clusters or no variance.

    Args:
        votes: The votes to which `scores` were fitted.
        scores: The result of `fit_bradley_terry`.
        groupings: Each vote's rater id and caption id, as far as they are known.
        training_ids: Each vote's set of trainings, whose variation the intervals then include.
    """
    if not groupings:
        return [None] * len(scores)
    vote_ids = np.arange(len(votes.a))  # without a rater or a caption, each vote has its own
    groupings = [*groupings, vote_ids][:2]
    margins = _compute_margins(votes, scores, groupings, stats.MIN_CLUSTER_COUNT)
    if training_ids is not None:
        by_training = _compute_margins(votes, scores, [training_ids], 0)
        # Both margins include that of independent votes, which their sum must count once.
        independent = _compute_margins(votes, scores, [vote_ids], 0)
        squares = margins**2, by_training**2, margins**2 + by_training**2 - independent**2
        margins = np.sqrt(np.max(squares, axis=0))
    logits = special.logit(scores)
    lows, highs = special.expit([logits - margins, logits + margins]).tolist()
    return [
        (low, high) if high - low > 1e-9 else None for low, high in zip(lows, highs, strict=True)
    ]
