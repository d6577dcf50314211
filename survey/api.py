"""The public functions `survey.read_votes` and `survey.analyze`."""

import warnings
from collections.abc import Mapping, Sequence

import pandas as pd

from survey.analysis.analyze import analyze_votes
from survey.analysis.export import build_export_table
from survey.analysis.results import AnalysisResult
from survey.analysis.sources import Source, load_votes
from survey.reporting.text import format_skipped_counts
from survey.storage.table_votes import TableOptions


def _build_options(
    columns: Mapping[str, str] | None, choice_values: Sequence[object] | None
) -> TableOptions:
    if isinstance(choice_values, str):
        choice_values = choice_values.split(",")
    codes = None if choice_values is None else [str(value) for value in choice_values]
    return TableOptions(columns or {}, codes)


def read_votes(
    source: Source,
    *,
    study: str | None = None,
    columns: Mapping[str, str] | None = None,
    choice_values: Sequence[object] | None = None,
) -> pd.DataFrame:
    """Return one row per vote, in the columns of `export --details`. Notes become warnings.

    Args:
        source: A database's path or URL, a table's path or HTTP URL, or a DataFrame.
        study: The study's name, if the database has several.
        columns: A table's own names for the standard columns, as in {"rater": "WorkerId"}.
        choice_values: A table's codes for left, right and any ties, as in ["A", "B", "same"].

    Raises:
        stackgan.errors.InputError: If `source` is invalid or ambiguous.
    """
    votes = load_votes(source, study, _build_options(columns, choice_values))
    skipped_counts = format_skipped_counts(votes.skipped_answer_count, votes.skipped_row_count)
    for note in votes.notes + skipped_counts:
        warnings.warn(note, stacklevel=2)
    table = build_export_table(votes, include_details=True)
    # A categorical column would reject a new value, such as another reason in `excluded`.
    return table.astype(dict.fromkeys(table.select_dtypes("category"), str))


def analyze(
    source: Source,
    *,
    study: str | None = None,
    columns: Mapping[str, str] | None = None,
    choice_values: Sequence[object] | None = None,
    reference: str | None = None,
) -> AnalysisResult:
    """Return the result that `analyze --json` prints, whose keys are its attributes.

    `source`, `study`, `columns` and `choice_values` are those of `read_votes`. With `reference`,
    only that model is compared with each of the others.
    """
    options = _build_options(columns, choice_values)
    return analyze_votes(load_votes(source, study, options, reference))
