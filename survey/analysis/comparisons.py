"""The tallies, tests and verdict of each pair of models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from survey.analysis import stats
from survey.analysis.conclusion import format_conclusion
from survey.analysis.encoding import EncodedVotes, Outcome
from survey.analysis.results import (
    CaptionTally,
    DetailedComparison,
    RaterTally,
    RateTests,
    Scope,
    SideBalance,
    SideBias,
    TrainingTally,
)


@dataclass(frozen=True)
class DecidedVotes:
    """The votes that are not ties, and their tests. Ids are None if the votes lack that column."""

    first_won: np.ndarray
    rater_ids: np.ndarray | None = None
    caption_ids: np.ndarray | None = None
    training_ids: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def from_table(cls, table: pd.DataFrame, outcome_column: str) -> Self:
        """Select the rows of the encoded `table` whose `outcome_column` is not a tie."""
        is_decided = table[outcome_column].to_numpy() != Outcome.TIE

        def select_rows(name: str) -> np.ndarray:
            return table[name].to_numpy()[is_decided]

        has_trainings = "training_a" in table
        return cls(
            select_rows(outcome_column) == Outcome.FIRST,
            select_rows("rater") if "rater" in table else None,
            select_rows("caption") if "caption" in table else None,
            (select_rows("training_a"), select_rows("training_b")) if has_trainings else None,
        )

    @cached_property
    def clustered_test(self) -> stats.ClusterTestResult | None:
        if not len(self.first_won):
            return None
        return stats.run_two_way_cluster_test(self.first_won, self.rater_ids, self.caption_ids)

    @cached_property
    def training_variance(self) -> stats.TrainingVariance | None:
        if self.training_ids is None:
            return None
        return stats.compute_training_variance(self.first_won, *self.training_ids)

    def run_training_test(self) -> stats.TestResult | None:
        """Run the t test over the trainings alone, if there are enough."""
        if (variance := self.training_variance) is None:
            return None
        rate = float(self.first_won.mean())
        return stats.run_t_test(
            rate, variance.standard_error, variance.cluster_count, stats.SIGNIFICANCE_LEVEL
        )

    def run_verdict_test(self, alpha: float = stats.SIGNIFICANCE_LEVEL) -> stats.TestResult | None:
        """Run the clustered test or, with enough trainings, the test about the methods.

        The interval has the level 1 - `alpha`. Return None if there is no clustered test.
        """
        if self.clustered_test is None:
            return None
        if self.training_variance is None:
            return self.clustered_test.run_at_level(alpha)
        return stats.run_method_test(
            self.first_won, self.clustered_test, self.training_variance, alpha
        )


def _count_outcomes(outcomes: pd.Series) -> list[int]:
    return np.bincount(outcomes, minlength=len(Outcome)).tolist()


def _compute_rate(wins: int, losses: int) -> float | None:
    return wins / (wins + losses) if wins + losses else None


def _run_rate_tests(votes: DecidedVotes) -> RateTests:
    first_won = votes.first_won
    if not len(first_won):
        return RateTests()
    binomial = stats.run_binomial_test(first_won.sum(), len(first_won))
    clustered = votes.clustered_test
    tests = RateTests(binomial_p=binomial.p_value, binomial_ci=binomial.confidence_interval)
    if clustered is None:
        return tests
    return replace(
        tests,
        clustered_p=clustered.p_value,
        clustered_ci=clustered.confidence_interval,
        clustered_se=clustered.standard_error,
        jackknife_se=clustered.jackknife_standard_error,
        effective_raters=clustered.effective_rater_count,
        effective_captions=clustered.effective_caption_count,
    )


def measure_side_bias(table: pd.DataFrame) -> SideBias:
    """Test how often the left side won in the encoded `table`."""
    left, right, _ = _count_outcomes(table["choice"])
    tests = _run_rate_tests(DecidedVotes.from_table(table, "choice"))
    return SideBias(left=left, right=right, rate_left=_compute_rate(left, right), **vars(tests))


def _measure_side_balance(table: pd.DataFrame) -> SideBalance:
    a_is_left = table["a_is_left"].to_numpy()
    signs = np.where(a_is_left, 1, -1)

    def find_max_imbalance(column: str) -> int | None:
        return int(np.abs(np.bincount(table[column], signs)).max()) if column in table else None

    return SideBalance(
        a_left=int(a_is_left.sum()),
        a_right=int((~a_is_left).sum()),
        max_rater_imbalance=find_max_imbalance("rater"),
        max_caption_imbalance=find_max_imbalance("caption"),
    )


def tally_groups(table: pd.DataFrame, columns: Sequence[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """Group the encoded `table` by `columns`.

    Return one row of each group, and the groups' counts of each Outcome of `winner`.
    """
    arrays = [table[name].to_numpy() for name in columns]
    group_ids, keys = pd.factorize(stats.combine_all_ids(arrays))
    row_indices = np.empty(len(keys), int)
    row_indices[group_ids] = np.arange(len(table))
    cell_ids = len(Outcome) * group_ids + table["winner"].to_numpy()
    counts = np.bincount(cell_ids, minlength=len(Outcome) * len(keys))
    return table.take(row_indices), counts.reshape(-1, len(Outcome))


def _tally_by[T: (CaptionTally, RaterTally, TrainingTally)](
    votes: EncodedVotes, tally_type: type[T], *columns: str
) -> list[T]:
    """Return one tally for each distinct value of `columns`, sorted by label."""
    if columns[0] not in votes.table:
        return []
    labels = votes.labels[columns[0].removesuffix("_a")]
    groups, counts = tally_groups(votes.table, columns)
    label_columns = [[labels[code] for code in groups[name].tolist()] for name in columns]
    rows = sorted(zip(zip(*label_columns, strict=True), counts.tolist(), strict=True))
    return [
        tally_type(wins_a, wins_b, ties, _compute_rate(wins_a, wins_b), *group_labels)
        for group_labels, (wins_a, wins_b, ties) in rows
    ]


def _compare_pair(question: str, votes: EncodedVotes, decided: DecidedVotes) -> DetailedComparison:
    """Return the uncorrected tests of `votes`, which are between one pair of models."""
    table = votes.table
    wins_a, wins_b, ties = _count_outcomes(table["winner"])
    training_ids = decided.training_ids
    by_training = decided.run_training_test()
    return DetailedComparison(
        question=question,
        a=votes.models[table["a"].iat[0]],
        b=votes.models[table["b"].iat[0]],
        wins_a=wins_a,
        wins_b=wins_b,
        ties=ties,
        rate_a=_compute_rate(wins_a, wins_b),
        trainings=stats.count_trainings(*training_ids) if training_ids else 1,
        scope=Scope.METHODS if by_training else Scope.CHECKPOINTS,
        training_p=by_training.p_value if by_training else None,
        training_ci=by_training.confidence_interval if by_training else None,
        side_balance=_measure_side_balance(table),
        by_caption=_tally_by(votes, CaptionTally, "caption"),
        by_rater=_tally_by(votes, RaterTally, "rater"),
        by_training=_tally_by(votes, TrainingTally, "training_a", "training_b"),
        **vars(_run_rate_tests(decided)),
    )


def _split_by_pair(votes: EncodedVotes, reference: str | None) -> Iterator[EncodedVotes]:
    for (a, b), table in votes.table.groupby(["a", "b"]):
        if reference in (None, votes.models[a], votes.models[b]):
            yield replace(votes, table=table)


def compare_models(
    question: str, votes: EncodedVotes, reference: str | None
) -> list[DetailedComparison]:
    """Compare each pair of models in the `votes` on `question`, with Holm's correction.

    With `reference`, only that model's comparisons are made and corrected for.
    """
    decided_votes, uncorrected = [], []
    for pair_votes in _split_by_pair(votes, reference):
        decided_votes.append(DecidedVotes.from_table(pair_votes.table, "winner"))
        uncorrected.append(_compare_pair(question, pair_votes, decided_votes[-1]))
    if not uncorrected:
        return []
    tests = [decided.run_verdict_test() for decided in decided_votes]
    p_values = [test.p_value if test else 1.0 for test in tests]
    holm_p_values = stats.apply_holm_correction(p_values)
    alphas = stats.get_interval_alphas(p_values, holm_p_values)
    comparisons = []
    for comparison, decided, holm_p, alpha in zip(
        uncorrected, decided_votes, holm_p_values, alphas, strict=True
    ):
        if test := decided.run_verdict_test(alpha):
            leader = comparison.a if comparison.wins_a > comparison.wins_b else comparison.b
            comparison = replace(
                comparison,
                holm_p=holm_p,
                verdict_ci=test.confidence_interval,
                preferred=leader if holm_p < stats.SIGNIFICANCE_LEVEL else None,
            )
        conclusion = format_conclusion(comparison, corrected=len(uncorrected) > 1)
        comparisons.append(replace(comparison, verdict=conclusion))
    return comparisons
