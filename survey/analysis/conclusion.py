"""The conclusion of a comparison as a sentence: the `verdict` of the result."""

from survey.analysis import stats
from survey.analysis.results import DetailedComparison, Interval, Scope, complement_interval
from survey.design import get_question_text


def _format_distinctly(value: float, threshold: float, precision: int, kind: str) -> str:
    """Format `value` with at least `precision` digits, and more if it would read as `threshold`."""
    for digit_count in range(precision, precision + 4):
        spec = f".{digit_count}{kind}"
        if format(value, spec) != format(threshold, spec):
            return format(value, spec)
    return format(value, f".{precision}{kind}")


def format_p_value(p_value: float) -> str:
    """Return `p_value` as "p = 0.012", or as an upper bound if it is tiny."""
    if p_value < 1e-10:
        return "p < 1e-10"
    return f"p = {_format_distinctly(p_value, stats.SIGNIFICANCE_LEVEL, 2, 'g')}"


def format_interval(interval: Interval, complement: bool = False) -> str:
    """Return `interval` in percent. With `complement`, return the other model's interval."""
    bounds = complement_interval(interval) if complement else interval
    return " to ".join(_format_distinctly(bound, 0.5, 1, "%") for bound in bounds)


def _describe_cluster_shortage(comparison: DetailedComparison) -> str | None:
    """Return why the clusters of `comparison` are too few for a verdict, if they are."""
    if not comparison.by_rater and not comparison.by_caption:
        return "without a rater or caption column, the votes cannot be taken as independent"
    for noun, tallies, effective_count in (
        ("rater", comparison.by_rater, comparison.effective_raters),
        ("caption", comparison.by_caption, comparison.effective_captions),
    ):
        if not tallies or (effective_count or 0) >= stats.MIN_CLUSTER_COUNT:
            continue
        sizes = [tally.decided_count for tally in tallies if tally.decided_count]
        if len(sizes) < stats.MIN_CLUSTER_COUNT:
            return f"it takes at least six {noun}s to judge a preference, not {len(sizes)}"
        if effective_count is not None:
            return (
                f"one {noun} has {max(sizes):,} of those votes. The {len(sizes):,} {noun}s count "
                f"as {effective_count:.1f} with equal votes, and it takes about six"
            )
    return None


def _describe_scope(comparison: DetailedComparison) -> str:
    text = "This is about these checkpoints, not their methods."
    if comparison.scope == Scope.METHODS:
        text = f"This is about the methods, over {comparison.trainings} trainings an arm."
    for noun, tallies in ("rater", comparison.by_rater), ("caption", comparison.by_caption):
        if not tallies:
            text += f" Without a {noun} column, it assumes that no two votes share a {noun}."
    return text


def format_conclusion(comparison: DetailedComparison, corrected: bool) -> str:
    """Return the conclusion of `comparison`. `corrected` labels its interval and p-value so."""
    a, b, rate_a = comparison.a, comparison.b, comparison.rate_a
    topic = f" on “{get_question_text(comparison.question)}”" if comparison.question else ""
    if rate_a is None:
        return (
            f"Every vote between {a} and {b}{topic} was a tie, so there is no preference to test."
        )
    a_leads = rate_a >= 0.5
    leader, other = (a, b) if a_leads else (b, a)
    win_rate = f"{max(rate_a, 1 - rate_a):.1%} of {comparison.decided_count:,} votes"
    shortage = _describe_cluster_shortage(comparison)
    if shortage or comparison.holm_p is None or comparison.verdict_ci is None:
        return f"No verdict{topic}: {leader} won {win_rate} against {other}, but {shortage}."
    interval = format_interval(comparison.verdict_ci, complement=not a_leads)
    label = "corrected " if corrected else ""
    p_value = format_p_value(comparison.holm_p)
    evidence = f"{win_rate} ({label}95% interval {interval}, {label}{p_value})"
    finding = f"The votes do not show a preference between {a} and {b}{topic}: {leader} won"
    if comparison.preferred:
        finding = f"Raters preferred {leader} to {other}{topic}: it won"
    return f"{finding} {evidence}. {_describe_scope(comparison)}"
