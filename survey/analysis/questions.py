"""The ranking and the raters' agreement, over all comparisons of one question."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from survey.analysis import stats
from survey.analysis.bradley_terry import PairedVotes, compute_score_intervals, fit_bradley_terry
from survey.analysis.encoding import EncodedVotes, get_item_columns
from survey.analysis.results import (
    Comparison,
    ModelScore,
    QuestionResult,
    RankedQuestionResult,
    Scope,
    complement_interval,
)
from survey.models import CLUSTER_COLUMNS


def _measure_agreement(table: pd.DataFrame) -> stats.Agreement | None:
    """An item is one pair of images.

    Alpha's chance term pools the answers of all items, so it needs categories that mean the same
    in each. "Model a" depends on the names, so alpha codes by side, with an item per side order.
    """
    if not all(name in table for name in CLUSTER_COLUMNS):
        return None
    item_ids = stats.combine_all_ids([table[name].to_numpy() for name in get_item_columns(table)])
    rater_ids = table["rater"].to_numpy()
    by_model = stats.compute_agreement(item_ids, rater_ids, table["winner"].to_numpy())
    if by_model is None:
        return None
    ordered_item_ids = 2 * item_ids + table["a_is_left"].to_numpy()
    by_side = stats.compute_agreement(ordered_item_ids, rater_ids, table["choice"].to_numpy())
    return replace(by_model, krippendorff_alpha=by_side.krippendorff_alpha if by_side else None)


def _group_trainings(table: pd.DataFrame, votes: PairedVotes) -> np.ndarray | None:
    """Return each vote's set of trainings that met, directly or through others.

    These sets are independent. Return None if a model has trainings in too few of them.
    """
    if "training_a" not in table:
        return None
    training_ids = np.concatenate([table["training_a"], table["training_b"]])
    node_ids = stats.combine_ids(np.concatenate([votes.a, votes.b]), training_ids)
    nodes_a, nodes_b = np.split(node_ids, 2)
    shape = (node_ids.max() + 1,) * 2
    graph = sparse.csr_array((np.ones(len(table)), (nodes_a, nodes_b)), shape)
    set_ids = connected_components(graph, directed=False)[1][nodes_a]
    ones = np.ones(len(table))
    set_counts = (votes.sum_by_cluster(set_ids, ones, ones) > 0).sum(axis=0)
    return set_ids if set_counts.min() >= stats.MIN_TRAINING_COUNT else None


def _rank_pair(comparison: Comparison) -> list[ModelScore]:
    """Rank two models by their rates, so that the ranking cannot contradict the verdict."""
    if comparison.rate_a is None:
        return []
    interval = comparison.verdict_ci
    ranking = [
        ModelScore(comparison.a, comparison.rate_a, interval),
        ModelScore(comparison.b, 1 - comparison.rate_a, interval and complement_interval(interval)),
    ]
    return sorted(ranking, key=lambda item: -item.score)


def summarize_question(
    question: str, votes: EncodedVotes, comparisons: Sequence[Comparison]
) -> QuestionResult:
    """Rank the models in the `votes` on `question`, which gave `comparisons`."""
    table = votes.table
    agreement = _measure_agreement(table)
    pairs = table[["a", "b"]].to_numpy()
    model_codes = np.flatnonzero(np.bincount(pairs.ravel()))
    models = [votes.models[code] for code in model_codes]
    if len(models) < 3:
        ranking = _rank_pair(comparisons[0]) if comparisons else []
        scope = comparisons[0].scope if comparisons else Scope.CHECKPOINTS
        return QuestionResult(question, agreement, ranking, scope, [models])

    a_indices, b_indices = np.searchsorted(model_codes, pairs).T
    credit_a = np.array([1, 0, 0.5])[table["winner"]]  # a tie is half a win each
    paired = PairedVotes(a_indices, b_indices, credit_a, len(models))
    wins = paired.sum_by_pair(credit_a, 1 - credit_a)
    group_count, group_ids = connected_components(wins > 0, directed=False)
    groups = [list(compress(models, group_ids == group_id)) for group_id in range(group_count)]
    scores = fit_bradley_terry(wins)
    if scores is None:
        return RankedQuestionResult(question, agreement, [], Scope.CHECKPOINTS, groups, None)
    groupings = [table[name].to_numpy() for name in CLUSTER_COLUMNS if name in table]
    training_ids = _group_trainings(table, paired)
    intervals = compute_score_intervals(paired, scores, groupings, training_ids)
    ranking = [ModelScore(models[i], float(scores[i]), intervals[i]) for i in np.argsort(-scores)]
    scope = Scope.CHECKPOINTS if training_ids is None else Scope.METHODS
    scores_by_model = {item.model: item.score for item in ranking}
    return RankedQuestionResult(question, agreement, ranking, scope, groups, scores_by_model)
