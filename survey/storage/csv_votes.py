"""CSV export, with text that a spreadsheet cannot run as a formula."""

import re
import sys
from pathlib import Path

import pandas as pd

from stackgan.files import atomic_write

FORMULA_PREFIX = re.compile(r"'*[=+\-@\t\r]")  # a spreadsheet evaluates a cell that starts so


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA_PREFIX.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Return `cell` without the apostrophe that `write_csv` adds."""
    return cell[1:] if cell.startswith("'") and FORMULA_PREFIX.match(cell) else cell


def write_csv(table: pd.DataFrame, path: Path | None) -> None:
    """Write `table` to `path`, or to standard output. Formula-like text gets an apostrophe."""
    text_columns = table.select_dtypes(exclude=["number", "bool"])
    table = table.assign(**{name: table[name].map(_escape_formula) for name in text_columns})
    if path is None:
        table.to_csv(sys.stdout, index=False)
        return
    with atomic_write(path) as temp_path:
        table.to_csv(temp_path, index=False, encoding="utf-8-sig")  # Excel needs the BOM
