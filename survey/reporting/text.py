"""An AnalysisResult as text, for the terminal and for the HTML report."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from survey.analysis.conclusion import format_interval, format_p_value
from survey.analysis.results import AnalysisResult, Comparison, Interval, QuestionResult, SideBias
from survey.reporting.summary import QuestionSummary, select_comparisons, summarize_questions

MAX_COMPARISONS = 15
MAX_LIST_ITEMS = 10
TEST_TABLE_TITLE = "Uncorrected tests, each on its own"
TEST_TABLE_HEADER = ("Comparison", "Test", "Uncorrected 95% interval", "Uncorrected p")


def remove_control_characters(text: str) -> str:
    """Return `text` with only its printable characters and line feeds."""
    return "".join(character for character in text if character == "\n" or character.isprintable())


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """Return `rows` as left-aligned columns."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def _join_truncated(items: list[str]) -> str:
    text = "; ".join(items[:MAX_LIST_ITEMS])
    omitted_count = len(items) - MAX_LIST_ITEMS
    return f"{text}; and {omitted_count:,} more" if omitted_count > 0 else text


def format_vote_count(vote_count: int, rater_count: int | None) -> str:
    """Return "`vote_count` votes by `rater_count` raters", or only the votes if that is None."""
    text = format_count(vote_count, "vote")
    return text if rater_count is None else f"{text} by {format_count(rater_count, 'rater')}"


def format_summary(result: AnalysisResult) -> str:
    """Return one sentence with the sample size of `result`."""
    if not result.without_exclusions.votes:
        return "No votes yet."
    if not result.votes:
        return "Every rater is excluded, so there is no main result."
    text = format_vote_count(result.votes, result.raters)
    if result.captions is not None:
        text += f" on {format_count(result.captions, 'caption')}"
    return f"{text}."


def format_skipped_counts(answer_count: int, row_count: int) -> list[str]:
    """Return a line for `answer_count` blank answers and for `row_count` other rows, unless 0."""
    lines = []
    if answer_count:
        lines.append(f"Skipped {format_count(answer_count, 'blank answer')}.")
    if row_count:
        lines.append(f"Skipped {format_count(row_count, 'row')} without a pair of models.")
    return lines


def format_test_rows(comparison: Comparison) -> list[list[str]]:
    """Return a row under TEST_TABLE_HEADER for each test of `comparison`, with its leader first."""
    b_leads = comparison.wins_b > comparison.wins_a
    models = (comparison.b, comparison.a) if b_leads else (comparison.a, comparison.b)
    tests: list[tuple[str, Interval | None, float | None]] = [
        ("binomial, as if independent", comparison.binomial_ci, comparison.binomial_p),
        ("clustered", comparison.clustered_ci, comparison.clustered_p),
        ("over trainings", comparison.training_ci, comparison.training_p),
    ]
    return [
        [" vs ".join(models), name, format_interval(interval, b_leads), format_p_value(p_value)]
        for name, interval, p_value in tests
        if interval is not None and p_value is not None
    ]


def _format_question_label(result: AnalysisResult, question: str) -> str:
    questions = {comparison.question for comparison in result.without_exclusions.comparisons}
    return f" ({question})" if len(questions) > 1 else ""


def _format_question_diagnostics(question: QuestionResult, label: str) -> list[str]:
    lines = []
    if agreement := question.agreement:
        alpha = agreement.krippendorff_alpha
        alpha_text = "" if alpha is None else f" (Krippendorff's alpha {alpha:z.2f})"
        lines.append(
            f"Agreement{label}: two raters of one pair agree {agreement.observed:.1%} "
            f"of the time{alpha_text}."
        )
    return lines


def _format_range(values: Sequence[float], format_spec: str = ",") -> str:
    low, high = format(min(values), format_spec), format(max(values), format_spec)
    return low if low == high else f"{low} to {high}"


def format_coverage(result: AnalysisResult) -> str:
    """Return a clause on the captions, which `result` must have, that its comparisons reached."""
    comparisons = result.comparisons
    subject = "each comparison" if len(comparisons) > 1 else "the comparison"
    caption_counts = [len(comparison.by_caption) for comparison in comparisons]
    vote_counts = [
        tally.decided_count + tally.ties
        for comparison in comparisons
        for tally in comparison.by_caption
    ]
    captions = format_count(
        result.study.captions if result.study else result.captions or 0, "caption"
    )
    scope = f"the study's {captions}" if result.study else f"the {captions} with votes"
    return (
        f"{subject} covers {_format_range(caption_counts)} of {scope}, with "
        f"{_format_range(vote_counts)} {'vote' if max(vote_counts) == 1 else 'votes'} on each"
    )


def format_side_balance(result: AnalysisResult) -> str:
    """Return a clause on the sides that the models had in the comparisons of `result`."""
    balances = [comparison.side_balance for comparison in result.comparisons]
    if len(balances) == 1:
        model, balance = result.comparisons[0].a, balances[0]
        overall = (
            f"{model} was on the left in {format_count(balance.a_left, 'vote')} "
            f"and on the right in {balance.a_right:,}"
        )
    else:
        left_rates = [
            count / (balance.a_left + balance.a_right)
            for balance in balances
            for count in (balance.a_left, balance.a_right)
        ]
        overall = (
            f"a model was on the left in {_format_range(left_rates, '.1%')} of a comparison's votes"
        )
    limits = []
    for noun, imbalances in (
        ("rater", [balance.max_rater_imbalance for balance in balances]),
        ("caption", [balance.max_caption_imbalance for balance in balances]),
    ):
        if known_imbalances := [count for count in imbalances if count is not None]:
            limits.append(f"{max(known_imbalances):,} for one {noun}")
    if not limits:
        return overall
    return f"{overall}; its left and right counts differ by at most {' and '.join(limits)}"


def _format_side_bias(side_bias: SideBias) -> str:
    text = f"Side bias: the left image won {side_bias.rate_left:.1%} of decided votes"
    if side_bias.clustered_ci:
        text += f" (clustered 95% interval {format_interval(side_bias.clustered_ci)})"
    return f"{text}."


def _format_exclusions(result: AnalysisResult) -> list[str]:
    raters = [f"{excluded.rater} ({excluded.reason})" for excluded in result.excluded]
    lines = []
    if raters:
        lines.append(f"Excluded {format_count(len(raters), 'rater')}: {_join_truncated(raters)}.")
    if result.partly_excluded:
        vote_count = sum(item.excluded_votes for item in result.partly_excluded)
        raters = [
            f"{item.excluded_votes:,} of {item.votes:,} by {item.rater} ({item.reason})"
            for item in result.partly_excluded
        ]
        lines.append(
            f"{format_count(vote_count, 'vote')} excluded: {_join_truncated(raters)}. Their other "
            "votes count: to exclude a rater, mark every one of their rows."
        )
    if result.raters is None:
        vote_count = result.without_exclusions.votes - result.votes
        lines.append(f"{format_count(vote_count, 'vote')} excluded.")
    for comparison in select_comparisons(result.without_exclusions.comparisons, MAX_COMPARISONS):
        lines.append(f"Without the exclusions: {comparison.verdict}")
    return lines


def format_diagnostics(result: AnalysisResult) -> list[str]:
    """Return one line for each finding of `result` other than the preference rates."""
    lines = result.notes + format_skipped_counts(result.skipped_answers, result.skipped_rows)
    if result.reference:
        lines.append(f"Only the comparisons with {result.reference} are made and corrected for.")
    if len(result.comparisons) > MAX_COMPARISONS:
        lines.append(
            f"Shown in full: the {MAX_COMPARISONS} of {len(result.comparisons):,} comparisons "
            "with most votes. --json has all."
        )
    for question in result.questions:
        label = _format_question_label(result, question.question)
        lines += _format_question_diagnostics(question, label)
    if result.comparisons and result.captions:
        lines.append(f"Coverage: {format_coverage(result)}.")
    if result.comparisons:
        lines.append(f"Side balance: {format_side_balance(result)}.")
    if result.side_bias.rate_left is not None:
        lines.append(_format_side_bias(result.side_bias))
    if result.median_response_ms is not None:
        lines.append(f"Median response time: {result.median_response_ms / 1000:.1f} s.")
    if result.same_model_votes:
        lines.append(
            f"{format_count(result.same_model_votes, 'vote')} of a model against itself count "
            "toward side bias alone."
        )
    if result.votes < result.without_exclusions.votes:
        lines += _format_exclusions(result)
    if result.shared_browsers:
        groups = [", ".join(raters[:MAX_LIST_ITEMS]) for raters in result.shared_browsers]
        lines.append(
            "Sessions that shared a browser, counted as separate raters: "
            f"{_join_truncated(groups)}."
        )
    if result.raters_beside_demo:
        lines.append(
            f"{format_count(result.raters_beside_demo, 'rater')} could see the labelled demo "
            "beside the survey, and may have learnt each model's look."
        )
    return lines


def _format_question(summary: QuestionSummary, shown_ids: set[int]) -> list[str]:
    """Return the blocks of `summary`, with the comparisons whose ids are in `shown_ids`."""
    rows = [row for row in summary.rows if id(row.comparison) in shown_ids]
    blocks = [summary.title]
    if summary.has_many_models:
        ranking_rows = summary.format_ranking_rows()
        lines = [summary.describe_ranking()]
        if ranking_rows:
            lines.insert(0, format_table([summary.ranking_header, *ranking_rows]))
        blocks.append("\n".join(lines))
    if rows:
        table = format_table([summary.comparison_header, *(row.format_cells() for row in rows)])
        blocks.append("\n".join([table, *(row.comparison.verdict for row in rows)]))
    return blocks


def format_result(result: AnalysisResult) -> str:
    """Return `result` for the terminal. Control characters in labels are removed."""
    study_prefix = f"Study {result.study.name}: " if result.study else ""
    blocks = [study_prefix + format_summary(result)]
    comparisons = select_comparisons(result.comparisons, MAX_COMPARISONS)
    for summary in summarize_questions(result):
        blocks += _format_question(summary, set(map(id, comparisons)))
    blocks.append("\n".join(format_diagnostics(result)))
    for question, group in groupby(
        sorted(comparisons, key=attrgetter("question")), attrgetter("question")
    ):
        if rows := [row for comparison in group for row in format_test_rows(comparison)]:
            title = TEST_TABLE_TITLE + _format_question_label(result, question)
            blocks.append(f"{title}:\n{format_table([TEST_TABLE_HEADER, *rows])}")
    return remove_control_characters("\n\n".join(filter(None, blocks)))
