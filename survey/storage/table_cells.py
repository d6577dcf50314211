"""The header and cells of a CSV, JSON, JSON Lines or Excel file, or of a DataFrame."""

import csv
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import TextIO

import pandas as pd
from pydantic_core import from_json
lazy from python_calamine import CalamineError

from stackgan.errors import InputError
from stackgan.tables import MAX_HEADER_LINE, MAX_LINE_LENGTH, find_header
from survey.storage.table_columns import reject_rows
from survey.storage.table_header import HEADER_HINT, list_required_names, reject_wide_header

MAX_FILE_MEBIBYTES = 2048
# These formats are parsed whole, and take many times their size in memory.
MAX_MEBIBYTES_BY_SUFFIX = {".json": 512, ".xlsx": 64}
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_LINES_CHUNK_SIZE = 50_000


@dataclass(frozen=True)
class Cells:
    """A table before its columns are interpreted.

    Attributes:
        source_name: The name of the table in error messages.
        header: The lower-case column names.
        rows: One column for each name in `header`, indexed by the row numbers that a user sees.
        separator: The separator of a CSV file, whose cells are all strings. Otherwise None.
    """

    source_name: str
    header: list[str]
    rows: pd.DataFrame
    separator: str | None = None

    def get_column(self, name: str) -> pd.Series:
        """Return the column `name` as strings. A missing value is ""."""
        column = self.rows.iloc[:, self.header.index(name)]
        if self.separator:
            return column
        # convert_dtypes restores the integers that a missing value turned into floats.
        return column.convert_dtypes().astype(str).fillna("").astype(object)


def _normalize_header(names: Iterable[object]) -> list[str]:
    return [str(name).strip().casefold() for name in names]


def wrap_data_frame(source_name: str, frame: pd.DataFrame, first_row: int = 1) -> Cells:
    """Return the cells of `frame`, called `source_name`, with rows numbered from `first_row`."""
    rows = frame.set_axis(range(first_row, first_row + len(frame)))
    return Cells(source_name, _normalize_header(frame.columns), rows)


def _find_csv_header(file: TextIO, column_mapping: Mapping[str, str]) -> tuple[list[str], str, int]:
    errors = []
    for required_names in list_required_names(column_mapping):
        file.seek(0)
        try:
            return find_header(file, required_names, HEADER_HINT)
        except InputError as error:
            errors.append(error)
    file.seek(0)
    first_line = file.readline(MAX_LINE_LENGTH)
    if first_line.lstrip().startswith(("{", "[")):
        raise InputError(f"{file.name} seems to be JSON. End its name in .json or .jsonl.")
    reject_wide_header(file.name, _normalize_header(re.split(r"[,;\t|]", first_line)))
    raise min(errors, key=lambda error: str(error).count(","))  # the fewest missing columns


def _read_csv(path: Path, column_mapping: Mapping[str, str]) -> Cells:
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            header, separator, header_row = _find_csv_header(file, column_mapping)
            rows = pd.read_csv(
                file,
                sep=separator,
                names=range(len(header) + 1),  # the last receives any extra cell of a row
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except (pd.errors.ParserError, csv.Error) as error:
            raise InputError(
                f"Cannot read {path}; counting from the line after its header: {error}"
            ) from error
    if not isinstance(rows.index, pd.RangeIndex):
        raise InputError(f"{path}, row {header_row + 1}: there are more cells than the header has.")
    rows.index += header_row + 1
    extra_cells = rows.pop(len(header))
    reject_rows(
        str(path),
        extra_cells[extra_cells != ""].str.strip() != "",
        lambda _: "there are more cells than the header has. Quote the caption",
    )
    return Cells(str(path), header, rows, separator)


def _parse_json_lines(lines: Iterable[str]) -> pd.DataFrame:
    """Return the objects in `lines` as text, with one object per distinct string to save memory."""
    rows = [from_json(line) for line in lines if not line.isspace()]  # twice as fast as pandas
    frame = pd.DataFrame(rows)
    for name in frame.select_dtypes("float"):  # integers, if a missing value made them floats
        frame[name] = frame[name].convert_dtypes()
    return frame.astype(str).astype("category")


def _read_json(path: Path) -> Cells:
    try:
        if path.suffix.lower() in JSON_LINES_SUFFIXES:
            with path.open(encoding="utf-8-sig") as file:
                chunks = batched(file, JSON_LINES_CHUNK_SIZE, strict=False)
                frame = pd.concat(map(_parse_json_lines, chunks))
        else:
            frame = pd.read_json(path, dtype=False, encoding="utf-8-sig")
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. A .json file holds a UTF-8 list with one object per "
            "vote, and a .jsonl file one object per line."
        ) from error
    return wrap_data_frame(str(path), frame)


def _read_workbook(path: Path, column_mapping: Mapping[str, str]) -> Cells:
    """Read the one sheet that has the required columns, or else the first sheet."""
    try:
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise InputError(f"Cannot read {path} as an Excel workbook: {error}") from error
    alternatives = list_required_names(column_mapping)
    header_indices: dict[str, int] = {}
    for name, sheet in sheets.items():
        for index, row in enumerate(sheet[:MAX_HEADER_LINE].to_numpy()):
            if any(map(set(_normalize_header(row)).issuperset, alternatives)):
                header_indices.setdefault(name, index)
    if len(header_indices) > 1:
        raise InputError(
            f"{path} has votes in several sheets: {', '.join(header_indices)}. Put them in one."
        )
    name = next(iter(header_indices or sheets))
    sheet, index = sheets[name], header_indices.get(name, 0)
    header = sheet.iloc[index] if len(sheet) else []
    return wrap_data_frame(str(path), sheet[index + 1 :].set_axis(header, axis=1), index + 2)


def read_cells(path: Path, column_mapping: Mapping[str, str]) -> Cells:
    """Read the file at `path`, by its suffix. `column_mapping` helps to find its header."""
    suffix = path.suffix.lower()
    limit = MAX_MEBIBYTES_BY_SUFFIX.get(suffix, MAX_FILE_MEBIBYTES)
    if path.stat().st_size > limit * 1024**2:
        raise InputError(f"{path} is larger than the limit of {limit:,} MiB for its format.")
    if suffix == ".xlsx":
        return _read_workbook(path, column_mapping)
    if suffix in (".json", *JSON_LINES_SUFFIXES):
        return _read_json(path)
    try:
        return _read_csv(path, column_mapping)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not a database or UTF-8 text. Save it as “CSV UTF-8” or .xlsx."
        ) from error
