"""Header and separator detection for CSV files as spreadsheets save them."""

import csv
from collections.abc import Collection
from itertools import islice
from typing import TextIO

from stackgan.errors import InputError

MAX_LINE_LENGTH = 100_000
MAX_HEADER_LINE = 100


def find_header(
    file: TextIO, required_columns: Collection[str], hint: str, any_of: Collection[str] = ()
) -> tuple[list[str], str, int]:
    """Read `file` up to and including the first line that names all `required_columns`.

    If `any_of` is not empty, that line must also name one of those columns.

    Return the lower-case column names, the separator and the number of lines read. If there is
    no such line, raise an `InputError` whose message ends with `hint`.
    """
    required = set(required_columns)
    best_match: list[str] = []
    lines = iter(lambda: file.readline(MAX_LINE_LENGTH), "")
    for line_number, line in enumerate(islice(lines, MAX_HEADER_LINE), 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = [cell.strip().casefold() for cell in cells]
            duplicates = [name for name in (*required_columns, *any_of) if names.count(name) > 1]
            if duplicates:
                raise InputError(
                    f"{file.name} has two columns named “{duplicates[0]}”. Rename one."
                )
            if required <= set(names) and (not any_of or set(any_of) & set(names)):
                return names, separator, line_number
            best_match = max(
                best_match, names, key=lambda row: (len(required & set(row)), len(row))
            )
    missing = ", ".join(name for name in required_columns if name not in best_match)
    missing = missing or " or ".join(any_of)
    actual = ", ".join(best_match)[:200] or "nothing"
    raise InputError(f"{file.name} has no column named {missing} (found: {actual}). {hint}")
