"""Readers for files of captions: plain text, CSV, TSV and JSON Lines."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stackgan.errors import InputError
from stackgan.tables import find_header

CAPTION_COLUMNS = ("text", "caption", "captions", "prompt", "prompts")
TABLE_SUFFIXES = (".csv", ".tsv")
CAPTION_FILE_SUFFIXES = (".txt", ".jsonl", *TABLE_SUFFIXES)

type Row = dict[str, Any]


def read_lines(path: Path) -> list[str]:
    """Return the non-empty lines of the UTF-8 file `path`. A missing file has none."""
    if not path.is_file():
        return []
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    return [line.strip() for line in lines if line.strip()]


def read_table_rows(path: Path, key_columns: tuple[str, ...], hint: str) -> Iterator[Row]:
    """Yield the rows of the CSV or TSV file `path`, whose header has one of `key_columns`.

    Column names are in lower case. `hint` ends the error message for a missing header.
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            names, separator, _ = find_header(file, [], hint, any_of=key_columns)
            if len(names) == 1:  # no separator was seen, so a comma is part of the cell
                separator = "\t"
            for cells in csv.reader(file, delimiter=separator, skipinitialspace=True):
                if "".join(cells[len(names) :]).strip():
                    raise InputError(
                        f"{path}: the row “{separator.join(cells)[:100]}” has too many cells. "
                        "Quote its caption."
                    )
                yield dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path}. Save it as CSV UTF-8. ({error})") from error


def read_json_rows(path: Path) -> Iterator[Row]:
    """Yield the objects in the JSON Lines file `path`, with their keys in lower case."""
    for number, line in enumerate(read_lines(path), 1):
        try:
            yield {key.strip().lower(): value for key, value in json.loads(line).items()}
        except (ValueError, AttributeError) as error:
            raise InputError(f"Entry {number} of {path} is not a JSON object.") from error


def get_row_captions(row: Row, path: Path) -> list[str]:
    """Return the non-empty captions in the first of `CAPTION_COLUMNS` that `row` of `path` has."""
    column = next((column for column in CAPTION_COLUMNS if column in row), None)
    if column is None:
        raise InputError(f"{path} needs a column of captions named text, caption or prompt.")
    values = row[column] if isinstance(row[column], list) else [row[column]]
    return [value.strip() for value in values if isinstance(value, str) and value.strip()]


def read_caption_file(path: Path) -> list[str]:
    """Return the captions in `path`: a column of a table or of JSON Lines, or else its lines."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        hint = "Add a header, or name a file with one caption per line .txt."
        rows = read_table_rows(path, CAPTION_COLUMNS, hint)
    elif suffix == ".jsonl":
        rows = read_json_rows(path)
    else:
        return read_lines(path)
    return [caption for row in rows for caption in get_row_captions(row, path)]
