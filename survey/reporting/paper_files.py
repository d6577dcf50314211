"""The files of `analyze --figures`: each figure as PDF and SVG, and the tables as LaTeX."""

import re
from collections.abc import Iterator
from pathlib import Path

from stackgan.errors import InputError
from stackgan.files import atomic_write
from survey.analysis.results import AnalysisResult
from survey.reporting.figures import Plot, build_histogram_plot, list_summary_plots
from survey.reporting.latex import format_comparison_table, format_ranking_table
from survey.reporting.summary import QuestionSummary, select_comparisons, summarize_questions
from survey.reporting.text import MAX_COMPARISONS

MAX_SLUG_LENGTH = 24


def _format_suffix(number: int, count: int, label: str) -> str:
    """Return the end of the file name of item `number`, called `label`, of `count` items."""
    slug = re.sub(r"[^a-z0-9]+", "-", label.lower())[:MAX_SLUG_LENGTH].strip("-")
    return f"-{number}-{slug}".rstrip("-") if count > 1 else ""


def _render_plot(plot: Plot, suffix: str) -> Iterator[tuple[str, bytes]]:
    for file_format in "pdf", "svg":
        yield f"{plot.name}{suffix}.{file_format}", plot.render(file_format)


def _render_summary(summary: QuestionSummary, suffix: str) -> Iterator[tuple[str, bytes]]:
    if summary.rows:
        yield f"table{suffix}.tex", format_comparison_table(summary).encode()
    if summary.has_many_models and summary.result.ranking:
        yield f"ranking{suffix}.tex", format_ranking_table(summary).encode()
    for plot in list_summary_plots(summary):
        yield from _render_plot(plot, suffix)


def _render_files(result: AnalysisResult) -> Iterator[tuple[str, bytes]]:
    summaries = summarize_questions(result)
    for number, summary in enumerate(summaries, 1):
        suffix = _format_suffix(number, len(summaries), summary.result.question)
        yield from _render_summary(summary, suffix)
    comparisons = select_comparisons(result.comparisons, MAX_COMPARISONS)
    for number, comparison in enumerate(comparisons, 1):
        if plot := build_histogram_plot(comparison):
            label = f"{comparison.a} {comparison.b} {comparison.question}"
            yield from _render_plot(plot, _format_suffix(number, len(comparisons), label))


def write_paper_files(result: AnalysisResult, output_directory: Path) -> list[str]:
    """Write the figures and tables of `result` to `output_directory`, and return their names."""
    if not result.comparisons:
        raise InputError("There is no comparison, so --figures has nothing to write.")
    names = []
    for name, content in _render_files(result):
        with atomic_write(output_directory / name) as temp_path:
            temp_path.write_bytes(content)
        names.append(name)
    return names
