"""An experiment's results as Markdown, LaTeX, JSON and a figure."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stackgan.experiment.results import ExperimentResult
from stackgan.names import get_display_name
from stackgan.score_table import (
    METRIC_FORMATS,
    WEIGHTS_NOTE,
    Row,
    fill_rows,
    format_collapse_cells,
    format_markdown_table,
    format_paper_cells,
)

PANELS_PER_ROW = 4


def _transpose(rows: list[Row]) -> list[Row]:
    """Turn the columns of `rows` into rows, which fits a page better. The first is the header."""
    header, *columns = rows[0]
    return [{"": column} | {row[header]: row[column] for row in rows} for column in columns]


def _format_method_rows(result: ExperimentResult) -> list[Row]:
    rows = []
    for method in result.methods:
        row = {"Model": get_display_name(method.name)}
        for metric, summary in method.metrics.items():
            metric_format = METRIC_FORMATS[metric]
            row[metric_format.column] = metric_format.format_mean(summary.mean, summary.sd)
        row |= format_collapse_cells(method.collapse, method.latent_collapse)
        rows.append(row | (format_paper_cells(method.name) if result.is_cub else {}))
    return _transpose(fill_rows(rows))


def _format_difference_rows(result: ExperimentResult) -> list[Row]:
    cells_by_label: dict[str, Row] = defaultdict(dict)
    for difference in result.differences:
        metric_format = METRIC_FORMATS[difference.metric]
        cell = metric_format.format_value(difference.mean, sign="+")
        if difference.interval:
            low, high = map(metric_format.format_value, difference.interval)
            cell += f" ({low} to {high})"
        method, baseline = map(get_display_name, (difference.method, difference.baseline))
        cells_by_label[f"{method} minus {baseline}"][metric_format.column] = cell
    rows = [{"Model": label} | cells for label, cells in cells_by_label.items()]
    return _transpose(fill_rows(rows)) if rows else []


def _list_tables(result: ExperimentResult) -> list[tuple[str, list[Row]]]:
    """Return each table's caption and rows."""
    warm_start = f", all starting from {result.init_source}" if result.init_source else ""
    caption = (
        f"Mean ± SD over {len(result.seeds)} training(s) of each method: seeds "
        f"{', '.join(map(str, result.seeds))}, preset {result.preset}, and "
        f"{result.images_seen[0]:,} and {result.images_seen[1]:,} images in the two stages"
        f"{warm_start}. "
        f"Each is scored on {result.sample_count:,} generated images, against {result.reference}. "
        f"{WEIGHTS_NOTE}"
    )
    tables = [(caption, _format_method_rows(result))]
    if difference_rows := _format_difference_rows(result):
        caption = (
            "Differences, with 95% t intervals over trainings paired by seed. They are not "
            "corrected for the number of comparisons."
            if len(result.seeds) > 1
            else "Differences. With one seed there is no interval, and any of them may be chance."
        )
        tables.append((caption, difference_rows))
    return tables


def format_markdown(result: ExperimentResult) -> str:
    """Return the tables of `result` as Markdown."""
    tables = _list_tables(result)
    return "\n".join(f"{caption}\n\n{format_markdown_table(rows)}\n" for caption, rows in tables)


def format_latex(result: ExperimentResult) -> str:
    """Return the tables of `result` as booktabs tabulars, with their captions as comments."""
    parts = []
    for caption, rows in _list_tables(result):
        column_format = "l" + "r" * (len(rows[0]) - 1)
        tabular = pd.DataFrame(rows).to_latex(index=False, escape=True, column_format=column_format)
        parts.append(f"% {' '.join(caption.split())}\n{tabular}")
    return "\n".join(parts)


def _plot_metric(axes: Axes, metric: str, result: ExperimentResult) -> None:
    metric_format = METRIC_FORMATS[metric]
    offsets = 0.4 * (np.arange(len(result.seeds)) + 0.5) / len(result.seeds) - 0.2
    for row, method in enumerate(result.methods):
        if summary := method.metrics.get(metric):
            values = metric_format.scale * np.array(summary.values)
            axes.plot(values, row + offsets, "o", color="teal")
            axes.vlines(values.mean(), row - 0.3, row + 0.3, color="black")
    labels = [get_display_name(method.name) for method in result.methods]
    axes.set(title=metric_format.column, yticks=range(len(labels)), yticklabels=labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.locator_params("x", nbins=4)
    axes.margins(x=0.1)


def plot_trainings(result: ExperimentResult) -> Figure:
    """Return a figure of `result`, with a panel for each metric and a dot for each training."""
    metrics = list(result.methods[0].metrics)
    row_count = math.ceil(len(metrics) / PANELS_PER_ROW)
    height = row_count * (0.9 + 0.45 * len(result.methods)) + 0.3
    figure = Figure(figsize=(11, height), layout="constrained")
    panels = figure.subplots(row_count, PANELS_PER_ROW, sharey=True, squeeze=False).flatten()
    for axes, metric in zip(panels, metrics, strict=False):
        _plot_metric(axes, metric, result)
    for axes in panels[len(metrics) :]:
        axes.remove()
    figure.supxlabel("A dot is one training, and a line is their mean.", fontsize="medium")
    return figure


def write_report(result: ExperimentResult, output_directory: Path) -> None:
    """Write `result` to results.md, .tex, .json, .png and .pdf in `output_directory`."""
    (output_directory / "results.md").write_text(format_markdown(result))
    (output_directory / "results.tex").write_text(format_latex(result))
    (output_directory / "results.json").write_text(result.model_dump_json(indent=1) + "\n")
    figure = plot_trainings(result)
    for suffix in "png", "pdf":
        figure.savefig(output_directory / f"results.{suffix}", dpi=110)
