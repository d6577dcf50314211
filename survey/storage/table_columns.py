"""Validation of a vote table's columns, and parsing of the optional ones."""

import re
from collections.abc import Callable, Collection
from difflib import get_close_matches

import numpy as np
import pandas as pd

from stackgan.errors import InputError
from survey.design import normalize_label

OPTIONAL_COLUMNS = ("question", "excluded", "browser", "beside_demo", "response_ms")
# Other names under which a table may hold a column that changes the result.
SIMILAR_NAME_PATTERNS = {
    "question": re.compile(r"^questions?\b|^question_(id|name|text)"),
    "excluded": re.compile(r"exclu[ds]"),
    "beside_demo": re.compile(r"(beside|saw).?demo"),
    "response_ms": re.compile(r"(response|reaction).?(time|ms|s$|sec)|^rt(_ms)?$"),
}
# The true and false values that spreadsheets save in each locale, then yes and no.
BOOLEAN_SPELLINGS = """
    TRUE/FALSE WAHR/FALSCH VRAI/FAUX VERDADERO/FALSO VERDADEIRO/FALSO VERO/FALSO WAAR/ONWAAR
    SANT/FALSKT SAND/FALSK SANN/USANN TOSI/EPÄTOSI PRAWDA/FAŁSZ PRAVDA/NEPRAVDA IGAZ/HAMIS
    DOĞRU/YANLIŞ ИСТИНА/ЛОЖЬ 1/0 1.0/0.0 1,0/0,0 t/f y/n yes/no ja/nein ja/nee ja/nej oui/non
    sí/no sì/no sim/não
"""
BOOLEAN_PAIRS = [normalize_label(pair).split("/") for pair in BOOLEAN_SPELLINGS.split()]
MISSING_VALUES = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null", "inf"}
TRUE_VALUES = {true for true, _ in BOOLEAN_PAIRS}
FALSE_VALUES = {false for _, false in BOOLEAN_PAIRS} | MISSING_VALUES
# The export's pseudonym, or a random token. A name such as "chrome" identifies no installation.
BROWSER_ID_PATTERN = r"b\d+|[0-9a-f-]{16,}"
MIN_PLAUSIBLE_RESPONSE_MS = 100
# "2,400" and "2.400" are 2400 ms: as decimal fractions, they are below MIN_PLAUSIBLE_RESPONSE_MS.
THOUSANDS_SEPARATOR_PATTERN = re.compile(r"^([1-9]\d?)[,.](\d{3})$")
UNIT_AND_SPACING_PATTERN = re.compile(r"[ '’]|ms$")
MAX_QUOTED_LENGTH = 40
MAX_QUOTED_VALUES = 5


def normalize_column(column: pd.Series) -> pd.Series:
    """Return the categorical `column` with each label replaced by its comparison key."""
    return column.cat.rename_categories(normalize_label)


def _describe_rows(is_selected: pd.Series, describe_row: Callable[[int], str]) -> str:
    row = is_selected.idxmax()
    row_count = is_selected.sum()
    suffix = f" ({row_count:,} such rows)" if row_count > 1 else ""
    return f"row {row}: {describe_row(row)}{suffix}"


def reject_rows(
    source_name: str, is_invalid: pd.Series, describe_row: Callable[[int], str]
) -> None:
    """Raise an InputError for the first row in the mask `is_invalid`, if there is one."""
    if is_invalid.any():
        raise InputError(f"{source_name}, {_describe_rows(is_invalid, describe_row)}.")


def quote_cell(cell: str) -> str:
    """Return the start of `cell` in quotation marks."""
    return f"“{cell[:MAX_QUOTED_LENGTH]}”"


def describe_misnamed_columns(
    unused_names: Collection[str], present_columns: Collection[str]
) -> list[str]:
    """Return a note for each of `unused_names` that resembles a column not in `present_columns`."""
    return [
        f"The column {quote_cell(name)} was ignored. To use it, rename it to “{column}”."
        for column, pattern in SIMILAR_NAME_PATTERNS.items()
        if column not in present_columns
        for name in sorted(unused_names)
        if pattern.search(name) or get_close_matches(name, [column], cutoff=0.85)
    ]


def _parse_beside_demo(source_name: str, column: pd.Series) -> pd.Series:
    keys = normalize_column(column)
    reject_rows(
        source_name,
        ~keys.isin(TRUE_VALUES | FALSE_VALUES),
        lambda row: f"beside_demo is {quote_cell(column[row])}, not true or false",
    )
    return keys.isin(TRUE_VALUES)


def _parse_excluded(column: pd.Series) -> tuple[pd.Series, list[str]]:
    """Return the reasons, and a note if none is empty: one value may then mean "keep"."""
    reasons = column.mask(normalize_column(column).isin(FALSE_VALUES), "")
    if reasons.empty or (reasons == "").any():
        return reasons, []
    values = ", ".join(map(quote_cell, sorted(reasons.unique())[:MAX_QUOTED_VALUES]))
    note = f"Every cell of excluded was read as a reason ({values}). An empty cell keeps its vote."
    return reasons, [note]


def _normalize_milliseconds(cell: str) -> str:
    number = UNIT_AND_SPACING_PATTERN.sub("", normalize_label(cell))
    return THOUSANDS_SEPARATOR_PATTERN.sub(r"\1\2", number)


def _parse_response_times(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return milliseconds. If a cell is unreadable, return none: the rest are a biased sample."""
    labels = column.cat.categories
    numbers = pd.to_numeric(labels, errors="coerce").to_numpy(float, copy=True)
    is_irregular = ~(np.isfinite(numbers) & (numbers >= MIN_PLAUSIBLE_RESPONSE_MS))
    irregular_labels = labels[is_irregular]
    normalized = irregular_labels.map(_normalize_milliseconds)
    numbers[is_irregular] = pd.to_numeric(normalized, errors="coerce")
    numbers[~np.isfinite(numbers) | (numbers < 0)] = np.nan
    is_unreadable = column.isin(
        irregular_labels[np.isnan(numbers[is_irregular]) & ~normalized.isin(MISSING_VALUES)]
    )
    response_times = numbers[column.cat.codes]
    if is_unreadable.any():
        reason = _describe_rows(is_unreadable, lambda row: quote_cell(column[row]))
    elif (longest := pd.Series(response_times).max()) < MIN_PLAUSIBLE_RESPONSE_MS:
        reason = f"its largest value is {longest:g}"
    else:
        return response_times, []
    note = f"The column response_ms was ignored: {reason}. Write milliseconds, such as 2400."
    return np.full(len(column), np.nan), [note]


def parse_optional_columns(source_name: str, table: pd.DataFrame) -> list[str]:
    """Convert or add the optional columns of `table` in place, and return notes for the user."""
    for name in OPTIONAL_COLUMNS:
        if name not in table:
            table[name] = pd.Categorical.from_codes(np.zeros(len(table), int), [""])
    table["beside_demo"] = _parse_beside_demo(source_name, table["beside_demo"])
    is_browser_id = table["browser"].str.fullmatch(BROWSER_ID_PATTERN, case=False)
    table["browser"] = table["browser"].where(is_browser_id, "")
    table["excluded"], exclusion_notes = _parse_excluded(table["excluded"])
    table["response_ms"], response_time_notes = _parse_response_times(table["response_ms"])
    return exclusion_notes + response_time_notes
