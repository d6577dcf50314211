"""Builds Votes from the cells of another tool's table, or of an export."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from stackgan.errors import InputError
from survey.design import normalize_label
from survey.models import CLUSTER_COLUMNS, Votes
from survey.storage.csv_votes import unescape_formula
from survey.storage.table_cells import Cells, read_cells, wrap_data_frame
from survey.storage.table_choices import decode_choices
from survey.storage.table_columns import (
    normalize_column,
    parse_optional_columns,
    quote_cell,
    reject_rows,
)
from survey.storage.table_header import (
    RENAMEABLE_COLUMNS,
    TRAINING_COLUMNS,
    describe_columns,
    resolve_columns,
)

MAX_MODEL_COUNT = 200
IMAGE_PATH_PATTERN = re.compile(r"\.(png|jpe?g|webp|gif|bmp|tiff?|avif)(\?.*)?$", re.IGNORECASE)


@dataclass(frozen=True)
class TableOptions:
    """How to read a table.

    Attributes:
        columns: The table's name for each of RENAMEABLE_COLUMNS that has another one.
        choice_values: The codes of left, right and any ties in the choice column.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    choice_values: Sequence[str] | None = None


def _to_categorical(*columns: pd.Series) -> list[pd.Categorical]:
    """Give `columns` shared categories: one per normalized label, in its most frequent spelling."""
    cell_codes, distinct_cells = pd.factorize(np.concatenate(columns))
    labels = [unescape_formula(" ".join(cell.split())) for cell in distinct_cells]
    keys = [normalize_label(label) for label in labels]
    ranks_by_key: dict[str, tuple[int, str]] = {}  # a tie goes to the first label alphabetically
    for key, label, count in zip(keys, labels, np.bincount(cell_codes).tolist(), strict=True):
        rank = (-count, label)
        ranks_by_key[key] = min(rank, ranks_by_key.get(key, rank))
    labels_by_key = {key: label if key else "" for key, (_, label) in ranks_by_key.items()}
    labels_by_key.setdefault("", "")
    codes_by_key = {key: code for code, key in enumerate(labels_by_key)}
    codes = np.array([codes_by_key[key] for key in keys], int)[cell_codes]
    categories = list(labels_by_key.values())
    return [pd.Categorical.from_codes(part, categories) for part in np.split(codes, len(columns))]


def _reject_unclosed_quotes(cells: Cells, separator: str, models: set[str]) -> None:
    """Reject a multi-line cell that holds other rows: lines with two of `models` as fields."""
    for _, column in cells.rows.items():
        for cell in column.unique():
            if cell.count(separator) < len(cells.header) - 1 or len(lines := cell.splitlines()) < 2:
                continue
            for line in lines:
                if sum(normalize_label(text) in models for text in line.split(separator)) >= 2:
                    raise InputError(
                        f"{cells.source_name}, row {(column == cell).idxmax()}: a quotation mark "
                        "opens a cell that runs over other rows. Remove the mark, or close it."
                    )


def _build_table(cells: Cells, columns: Mapping[str, str]) -> pd.DataFrame:
    """Return the `columns` of `cells` as categoricals, without any repeated header."""
    table = pd.DataFrame(index=cells.rows.index)
    sides = [cells.get_column(columns[side]) for side in ("left", "right")]
    table["left"], table["right"] = _to_categorical(*sides)
    for name in columns:
        if name not in table:
            (table[name],) = _to_categorical(cells.get_column(columns[name]))
    if cells.separator:
        models = set(map(normalize_label, table["left"].cat.categories)) - {""}
        _reject_unclosed_quotes(cells, cells.separator, models)
    is_header = normalize_column(table["choice"]) == columns["choice"]
    return table[~(is_header & (normalize_column(table["left"]) == columns["left"]))]


def _find_rows_without_pair(table: pd.DataFrame) -> pd.Series:
    """Return a mask of instruction screens and the like. A choice with a caption is a vote."""
    is_vote = (table["choice"] != "") & (table["caption"] != "") if "caption" in table else False
    return (table["left"] == "") & (table["right"] == "") & ~pd.Series(is_vote, table.index)


def _count_nonempty_rows(cells: Cells, row_numbers: pd.Index) -> int:
    rows = cells.rows.loc[row_numbers].astype(str).fillna("")
    return int(rows.map(str.strip).ne("").any(axis=1).sum())


def _validate_models(source_name: str, table: pd.DataFrame) -> None:
    models = [model for model in table["left"].cat.categories if model]
    paths = list(filter(IMAGE_PATH_PATTERN.search, models))
    if len(paths) > len(models) / 2:
        raise InputError(
            f"{source_name}: left and right seem to hold image paths, such as "
            f"{quote_cell(paths[0])}. They must hold the name of the model that made each image."
        )
    if len(models) > MAX_MODEL_COUNT:
        raise InputError(
            f"{source_name} names more than {MAX_MODEL_COUNT} models. "
            "Do left and right hold model names?"
        )


def _reject_empty_cells(source_name: str, column: pd.Series, column_name: str) -> None:
    reject_rows(source_name, column == "", lambda _: f"{column_name} is empty")


def _pop_reference(source_name: str, table: pd.DataFrame) -> str | None:
    if "reference_arm" not in table:
        return None
    references = sorted(filter(None, table.pop("reference_arm").unique()))
    if len(references) > 1:
        raise InputError(f"{source_name}: reference_arm has several values, not one.")
    return references[0] if references else None


def read_table_votes(source: Path | pd.DataFrame, options: TableOptions | None = None) -> Votes:
    """Read the votes in the file or DataFrame `source`, as `options` describe them."""
    options = options or TableOptions()
    if unknown_names := options.columns.keys() - RENAMEABLE_COLUMNS:
        raise InputError(
            f"columns has the key “{min(unknown_names)}”. Its keys are the standard names "
            f"({', '.join(RENAMEABLE_COLUMNS)}), and its values are the table's."
        )
    column_mapping = {name: actual.strip().casefold() for name, actual in options.columns.items()}
    if isinstance(source, pd.DataFrame):
        cells = wrap_data_frame("The DataFrame", source, first_row=0)
    else:
        cells = read_cells(source, column_mapping)
    source_name = cells.source_name
    columns = resolve_columns(source_name, cells.header, column_mapping)
    notes = describe_columns(cells.header, columns, column_mapping)

    table = _build_table(cells, columns)
    has_no_pair = _find_rows_without_pair(table)
    skipped_row_count = _count_nonempty_rows(cells, table.index[has_no_pair])
    del cells  # the strings take more memory than the rest of the analysis
    table = table[~has_no_pair]
    for name in "left", "right":
        _reject_empty_cells(source_name, table[name], columns[name])
    _validate_models(source_name, table)
    table["choice"], choice_notes = decode_choices(source_name, table, options.choice_values)
    is_blank = table["choice"].isna()
    table = table[~is_blank]
    for name in *CLUSTER_COLUMNS, *TRAINING_COLUMNS:
        if name in table:
            _reject_empty_cells(source_name, table[name], columns[name])
    notes += choice_notes + parse_optional_columns(source_name, table)
    reference = _pop_reference(source_name, table)
    return Votes(
        table.reset_index(drop=True),
        reference=reference,
        skipped_answer_count=int(is_blank.sum()),
        skipped_row_count=skipped_row_count,
        notes=notes,
    )
