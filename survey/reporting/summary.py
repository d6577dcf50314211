"""The rows that the summary of a question shows, shared by its tables and figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from survey.analysis.conclusion import format_interval, format_p_value
from survey.analysis.results import (
    AnalysisResult,
    Comparison,
    DetailedComparison,
    Interval,
    QuestionResult,
    RankedQuestionResult,
    Scope,
    complement_interval,
)
from survey.design import get_question_text

MAX_SUMMARY_COMPARISONS = 45  # every pair of ten models
MAX_LISTED_GROUPS = 10


@dataclass(frozen=True)
class ComparisonRow:
    """A comparison from the side of `model`: the non-reference model, or else the leader."""

    model: str
    opponent: str
    wins: int
    losses: int
    rate: float | None
    interval: Interval | None
    comparison: DetailedComparison

    def format_cells(self) -> list[str]:
        """Return the cells under `QuestionSummary.comparison_header`."""
        holm_p = self.comparison.holm_p
        return [
            f"{self.model} vs {self.opponent}",
            f"{self.wins:,}–{self.losses:,}–{self.comparison.ties:,}",
            "n/a" if self.rate is None else f"{self.rate:.1%}",
            format_interval(self.interval) if self.interval else "n/a",
            "n/a"
            if holm_p is None
            else format_p_value(holm_p).removeprefix("p ").removeprefix("= "),
        ]


@dataclass(frozen=True)
class QuestionSummary:
    """One question's result, all its `comparisons`, and the `rows` of those that are shown."""

    result: QuestionResult
    comparisons: list[DetailedComparison]
    rows: list[ComparisonRow]

    @property
    def title(self) -> str:
        return get_question_text(self.result.question)

    @property
    def is_corrected(self) -> bool:
        return len(self.comparisons) > 1

    @property
    def has_many_models(self) -> bool:
        return isinstance(self.result, RankedQuestionResult)

    @property
    def interval_label(self) -> str:
        return "Corrected 95% interval" if self.is_corrected else "95% interval"

    @property
    def comparison_header(self) -> list[str]:
        p_label = "Corrected p" if self.is_corrected else "p"
        return ["Comparison", "Won–lost–tied", "Win rate", self.interval_label, p_label]

    @property
    def ranking_header(self) -> list[str]:
        if self.has_many_models:
            return ["Model", "Bradley-Terry score", "Uncorrected 95% interval"]
        return ["Model", "Bradley-Terry score", "95% interval"]

    def format_comparison_rows(self) -> list[list[str]]:
        """Return the cells under `comparison_header`."""
        return [row.format_cells() for row in self.rows]

    def format_ranking_rows(self) -> list[list[str]]:
        """Return the cells under `ranking_header`."""
        return [
            [item.model, f"{item.score:.1%}", format_interval(item.ci) if item.ci else "n/a"]
            for item in self.result.ranking
        ]

    def describe_ranking(self) -> str:
        """Return how to read the ranking, or why there is none."""
        groups = self.result.groups
        if len(groups) > 1:
            names = "; ".join(", ".join(group) for group in groups[:MAX_LISTED_GROUPS])
            return f"No ranking: the models form {len(groups)} groups that never met ({names})."
        if not self.result.ranking:
            if self.has_many_models:
                return "No ranking: some models never lost to the rest, so no score is finite."
            return "No ranking: no vote was decided."
        if not self.has_many_models:
            return "With two models, a score is the win rate, and its interval is the verdict's."
        subject = "the methods" if self.result.scope == Scope.METHODS else "these checkpoints"
        return (
            f"The scores are about {subject}. They sum to 100%, and a tie is half a win each. "
            "Whether two intervals overlap is not a test: the verdicts are."
        )

    def describe_comparisons(self) -> str:
        """Return how to read the comparisons."""
        text = "The win rate is the first model's, without ties."
        if self.is_corrected:
            text += (
                f" Intervals and p-values are corrected for {len(self.comparisons):,} comparisons."
            )
        if len(self.rows) < len(self.comparisons):
            text += f" Shown: the {len(self.rows)} with most votes."
        return text


def select_comparisons[T: Comparison](comparisons: Sequence[T], max_count: int) -> list[T]:
    """Return `comparisons`, or the `max_count` of them with the most decided votes."""
    if len(comparisons) <= max_count:
        return list(comparisons)
    return sorted(comparisons, key=lambda comparison: -comparison.decided_count)[:max_count]


def _build_row(comparison: DetailedComparison, reference: str | None) -> ComparisonRow:
    a, b, wins_a, wins_b = comparison.a, comparison.b, comparison.wins_a, comparison.wins_b
    rate, interval = comparison.rate_a, comparison.verdict_ci
    a_is_first = b == reference if reference else wins_a >= wins_b
    if a_is_first:
        return ComparisonRow(a, b, wins_a, wins_b, rate, interval, comparison)
    rate = None if rate is None else 1 - rate
    interval = interval and complement_interval(interval)
    return ComparisonRow(b, a, wins_b, wins_a, rate, interval, comparison)


def summarize_questions(result: AnalysisResult) -> list[QuestionSummary]:
    """Return the summary of each question of `result`, with the highest win rate first."""
    summaries = []
    for question in result.questions:
        comparisons = [item for item in result.comparisons if item.question == question.question]
        shown = select_comparisons(comparisons, MAX_SUMMARY_COMPARISONS)
        rows = [_build_row(comparison, result.reference) for comparison in shown]
        rows.sort(key=lambda row: -(row.rate or 0))
        summaries.append(QuestionSummary(question, comparisons, rows))
    return summaries
