"""Scores as table rows and as Markdown, beside the paper's."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stackgan.names import get_display_name
from stackgan.scores import CollapseScores, Scores

# Table 1 (mean, SD) and section 4.3.2 (of 20 captions) of Tominaga and Seo.
PAPER_INCEPTION_SCORES = {
    "none": (4.75, 0.16),
    "icr": (5.30, 0.15),
    "iccr": (5.51, 0.05),
    "attngan": (5.32, 0.11),
}
PAPER_COLLAPSED_COUNTS = {"none": 4, "iccr": 0}
MISSING_VALUE = "–"
WEIGHTS_NOTE = (
    "Our Inception and DINOv2 weights differ from the standard ones, so no value compares with "
    "a published figure."
)


class MetricFormat(NamedTuple):
    """How a metric is shown: in `column`, multiplied by `scale`, with `digits` decimals."""

    column: str
    digits: int
    scale: float = 1

    def format_value(self, value: float, sign: str = "-") -> str:
        """Format `value`. A `sign` of "+" marks positive values too."""
        return f"{value * self.scale:{sign}.{self.digits}f}"

    def format_mean(self, mean: float, sd: float | None) -> str:
        """Format `mean`, with `sd` if that is not None."""
        return self.format_value(mean) + ("" if sd is None else f" ± {self.format_value(sd)}")


# Keyed by the field of `TrialScores` and `Scores`.
METRIC_FORMATS = {
    "fid": MetricFormat("FID ↓", 1),
    "kid": MetricFormat("KID × 1000 ↓", 1, 1000),
    "fd_dinov2": MetricFormat("FD-DINOv2 ↓", 0),
    "manifold_precision": MetricFormat("Precision % ↑", 1, 100),
    "manifold_recall": MetricFormat("Recall % ↑", 1, 100),
    "r_precision": MetricFormat("R-precision % ↑", 1, 100),
    "inception_score": MetricFormat("Inception Score", 2),
}
COLUMNS = [
    "Model",
    *(metric_format.column for metric_format in METRIC_FORMATS.values()),
    "Paper's IS",
    "Collapsed captions",
    "With only z resampled",
    "Paper's",
]

type Row = dict[str, str]


def format_paper_cells(name: str) -> Row:
    """Return the paper's figures for the method `name`, if it has any."""
    cells = {}
    if name.lower() in PAPER_INCEPTION_SCORES:
        mean, sd = PAPER_INCEPTION_SCORES[name.lower()]
        cells["Paper's IS"] = METRIC_FORMATS["inception_score"].format_mean(mean, sd)
    if name.lower() in PAPER_COLLAPSED_COUNTS:
        cells["Paper's"] = f"{PAPER_COLLAPSED_COUNTS[name.lower()]} of 20"
    return cells


def format_collapse_cells(
    collapse: CollapseScores | None, latent_collapse: CollapseScores | None
) -> Row:
    """Return the cells of the mode collapse tests `collapse` and `latent_collapse`."""
    tests = {"Collapsed captions": collapse, "With only z resampled": latent_collapse}
    return {
        column: f"{test.collapsed_count} of {test.caption_count}"
        for column, test in tests.items()
        if test
    }


def _format_cells(name: str, scores: Scores | None) -> Row:
    cells = {"Model": get_display_name(name)}
    if scores is None:
        return cells
    for metric, metric_format in METRIC_FORMATS.items():
        if (mean := getattr(scores, metric)) is not None:
            sd = getattr(scores, f"{metric}_sd")
            cells[metric_format.column] = metric_format.format_mean(mean, sd)
    cells |= format_collapse_cells(scores.collapse, scores.latent_collapse)
    return cells | (format_paper_cells(name) if scores.is_cub else {})


def format_score_rows(scores_by_name: Mapping[str, Scores | None]) -> list[Row]:
    """Return the cells, by column, of each of `scores_by_name` and then of the real images."""
    rows = [_format_cells(name, scores) for name, scores in scores_by_name.items()]
    if scores := next(filter(None, scores_by_name.values()), None):
        rows.append({"Model": scores.real_label})
        for metric, value in scores.real:
            if value is not None:
                metric_format = METRIC_FORMATS[metric]
                rows[-1][metric_format.column] = metric_format.format_value(value)
    return rows


def fill_rows(rows: Sequence[Row]) -> list[Row]:
    """Give each of `rows` a cell, in order, for each of `COLUMNS` that any of them has."""
    used_columns = [column for column in COLUMNS if any(column in row for row in rows)]
    return [{column: row.get(column, MISSING_VALUE) for column in used_columns} for row in rows]


def format_markdown_table(rows: Sequence[Row]) -> str:
    """Format `rows`, which all have the same columns, as a Markdown table."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def describe_references(scores_by_name: Mapping[str, Scores | None]) -> str:
    """Return a sentence for each set of real images that `scores_by_name` was measured against."""
    references = (scores.reference for scores in scores_by_name.values() if scores)
    sentences = (f"Measured against {reference}." for reference in references if reference)
    return " ".join(dict.fromkeys(sentences))


def format_score_table(scores_by_name: Mapping[str, Scores | None]) -> str:
    """Return `scores_by_name` as a Markdown table, with a note on what they were measured on."""
    table = format_markdown_table(fill_rows(format_score_rows(scores_by_name)))
    if not any(scores_by_name.values()):
        return table
    note = f"{describe_references(scores_by_name)} {WEIGHTS_NOTE}"
    return f"{table}\n\n{note.lstrip()}"
