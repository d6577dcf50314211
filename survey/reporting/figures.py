"""Vector figures, one column of a paper wide, so that a phone shows them at about full size."""

import io
import textwrap
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.typing import RcKeyType

from survey.analysis.results import DetailedComparison, Interval
from survey.reporting.summary import QuestionSummary
from survey.reporting.text import remove_control_characters

WIDTH_INCHES = 3.4
LINE_HEIGHT_INCHES = 0.14
LINE_LENGTH = 42
MAX_LINE_COUNT = 3
MAX_RANKED_MODELS = 60
MAX_MATRIX_MODELS = 10
MATRIX_LABEL_LENGTH = 16
MATRIX_HEADER_LENGTH = 26  # characters, shared by all columns
COLOR = "#00696b"
STYLE: dict[RcKeyType, object] = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a "$" in a name is text
    "pdf.fonttype": 42,  # publishers reject Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "survey",
}
_style_lock = threading.Lock()  # rcParams is global, and a server may render in several threads


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn on demand. `name` is for its file, and `description` its alt text."""

    name: str
    description: str
    draw: Callable[[], Figure]

    def render(self, file_format: str) -> bytes:
        """Return the figure as a file of `file_format`, such as "svg" or "pdf"."""
        buffer = io.BytesIO()
        with _style_lock, mpl.rc_context(STYLE):
            self.draw().savefig(buffer, format=file_format)
        return buffer.getvalue()


@dataclass(frozen=True)
class IntervalRow:
    """One row of an interval plot. Its marker is hollow unless `is_filled`."""

    label: str
    estimate: float
    interval: Interval | None
    is_filled: bool = True


def _wrap_text(text: str, width: int = LINE_LENGTH, max_lines: int = MAX_LINE_COUNT) -> str:
    lines = textwrap.wrap(
        remove_control_characters(text), width, max_lines=max_lines, placeholder="…"
    )
    return "\n".join(lines)


def _count_lines(text: str) -> int:
    return len(text.splitlines())


def _create_figure(title: str, height_inches: float) -> Figure:
    """Return a figure with `height_inches` of space below its `title`."""
    title = _wrap_text(title)
    height_inches += 1.2 * LINE_HEIGHT_INCHES * _count_lines(title)
    figure = Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
    if title:
        figure.suptitle(title, fontsize=8, fontweight="bold")
    return figure


def _draw_intervals(title: str, rows: Sequence[IntervalRow], x_label: str) -> tuple[Figure, Axes]:
    """Draw `rows`, each under its label, which then has the figure's whole width."""
    line_count = sum(_count_lines(row.label) + 1.3 for row in rows)
    height = LINE_HEIGHT_INCHES * (line_count + _count_lines(x_label)) + 0.35
    figure = _create_figure(title, height)
    axes = figure.subplots()
    y = 0.0
    for row in rows:
        y += _count_lines(row.label)
        axes.text(
            0,
            y,
            row.label,
            transform=axes.get_yaxis_transform(),
            verticalalignment="bottom",
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
            in_layout=False,
        )
        axes.axhline(y + 0.5, color="0.88", linewidth=0.6, zorder=0)
        if row.interval:
            axes.plot(row.interval, [y + 0.5] * 2, color=COLOR, solid_capstyle="butt")
        face_color = COLOR if row.is_filled else "white"
        axes.plot(row.estimate, y + 0.5, "o", ms=5, color=COLOR, mfc=face_color, clip_on=False)
        y += 1.3
    axes.set(ylim=(y, 0), yticks=[], xlabel=x_label)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines["left"].set_visible(False)
    return figure, axes


def _mark_even_rate(axes: Axes) -> None:
    axes.axvline(0.5, color="0.4", linestyle="--", linewidth=0.8, zorder=1)
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1])


def _format_pair(model: str, opponent: str) -> str:
    label = remove_control_characters(f"{model} vs {opponent}")
    if len(label) <= LINE_LENGTH:
        return label
    return f"{_wrap_text(model)}\n{_wrap_text(f'vs {opponent}')}"


def _draw_forest(summary: QuestionSummary) -> Figure:
    rows = [
        IntervalRow(
            _format_pair(row.model, row.opponent),
            row.rate,
            row.interval,
            is_filled=row.comparison.preferred is not None,
        )
        for row in summary.rows
        if row.rate is not None
    ]
    x_label = "Win rate of the first model"
    if any(row.interval for row in rows):
        x_label += f"\n{summary.interval_label}; filled if significant"
    figure, axes = _draw_intervals(summary.title, rows, x_label)
    _mark_even_rate(axes)
    axes.set_xlim(0, 1)
    return figure


def _draw_ranking(summary: QuestionSummary) -> Figure:
    ranking = summary.result.ranking
    rows = [IntervalRow(_wrap_text(item.model), item.score, item.ci) for item in ranking]
    x_label = "Bradley-Terry score"
    if any(row.interval for row in rows):
        x_label += ", uncorrected 95% interval"
    if len(rows) > MAX_RANKED_MODELS:
        x_label += f"\nThe top {MAX_RANKED_MODELS} of {len(rows)} models"
    figure, axes = _draw_intervals(summary.title, rows[:MAX_RANKED_MODELS], x_label)
    axes.set_xlim(left=0)
    return figure


def _build_rate_matrix(summary: QuestionSummary) -> tuple[list[str], np.ndarray]:
    """Return the top models, and the rate at which each beat each other one, or NaN."""
    result = summary.result
    models = [item.model for item in result.ranking]
    models = (models or [model for group in result.groups for model in group])[:MAX_MATRIX_MODELS]
    rates = np.full((len(models), len(models)), np.nan)
    for item in summary.comparisons:
        if item.rate_a is not None and item.a in models and item.b in models:
            a, b = models.index(item.a), models.index(item.b)
            rates[a, b], rates[b, a] = item.rate_a, 1 - item.rate_a
    return models, rates


def _draw_matrix(summary: QuestionSummary) -> Figure:
    models, rates = _build_rate_matrix(summary)
    row_labels = column_labels = [remove_control_characters(model) for model in models]
    if max(map(len, models)) * len(models) > MATRIX_HEADER_LENGTH:
        column_labels = [str(number) for number in range(1, len(models) + 1)]
        row_labels = [
            _wrap_text(f"{number}. {model}", MATRIX_LABEL_LENGTH, max_lines=6)
            for number, model in enumerate(models, 1)
        ]
    row_height = max(0.3, LINE_HEIGHT_INCHES * (max(map(_count_lines, row_labels)) + 0.3))
    figure = _create_figure(summary.title, row_height * len(models) + 0.5)
    axes = figure.subplots()
    axes.pcolormesh(rates, cmap="BrBG", vmin=-0.4, vmax=1.4, edgecolors="white")
    for (row, column), rate in np.ndenumerate(rates):
        text = "–" if np.isnan(rate) else f"{100 * rate:.0f}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center")
    centers = np.arange(len(models)) + 0.5
    axes.set_xticks(centers, column_labels)
    axes.set_yticks(centers, row_labels)
    axes.invert_yaxis()
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    label = "Win rate (%) of the row against the column"
    model_count = sum(map(len, summary.result.groups))
    if model_count > len(models):
        label += f"\n{len(models)} of {model_count} models"
    figure.supxlabel(label, fontsize=8)
    return figure


def list_summary_plots(summary: QuestionSummary) -> list[Plot]:
    """Return the plots of `summary` that have something to show."""
    if all(row.rate is None for row in summary.rows):
        return []
    description = "Forest plot of each comparison's win rate and interval"
    plots = [Plot("forest", description, partial(_draw_forest, summary))]
    if summary.has_many_models and summary.result.ranking:
        description = "Each model's Bradley-Terry score and interval"
        plots.insert(0, Plot("ranking", description, partial(_draw_ranking, summary)))
    if summary.has_many_models and not np.isnan(_build_rate_matrix(summary)[1]).all():
        description = "Matrix of each model's win rate against each other one"
        plots.append(Plot("matrix", description, partial(_draw_matrix, summary)))
    return plots


def _draw_histograms(comparison: DetailedComparison, rates: dict[str, list[float]]) -> Figure:
    x_label = _wrap_text(f"Win rate of {comparison.a} against {comparison.b}", max_lines=4)
    figure = _create_figure("", 0.9 * len(rates) + 0.3 + LINE_HEIGHT_INCHES * _count_lines(x_label))
    all_axes = figure.subplots(len(rates), sharex=True, squeeze=False)[:, 0]
    for axes, (noun, values) in zip(all_axes, rates.items(), strict=True):
        axes.hist(values, bins=11, range=(-0.05, 1.05), color=COLOR, rwidth=0.9)
        axes.set_ylabel(noun)
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        _mark_even_rate(axes)
    figure.supxlabel(x_label, fontsize=8)
    return figure


def build_histogram_plot(comparison: DetailedComparison) -> Plot | None:
    """Return the histograms of the rates of `comparison` by caption and by rater, if they vary."""
    rates = {}
    for noun, tallies in ("Captions", comparison.by_caption), ("Raters", comparison.by_rater):
        values = [tally.rate_a for tally in tallies if tally.rate_a is not None]
        if len(set(values)) > 1:
            rates[noun] = values
    if not rates:
        return None
    description = "Histograms of the win rate by caption and by rater"
    return Plot("histograms", description, partial(_draw_histograms, comparison, rates))
