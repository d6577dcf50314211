"""Decodes a vote table's choice column: sides, model names or the user's codes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stackgan.errors import InputError
from survey.design import normalize_label
from survey.models import CHOICES
from survey.storage.table_columns import quote_cell, reject_rows

LEFT, RIGHT, TIE = range(len(CHOICES))
BLANK, UNKNOWN = -1, -2
BLANK_VALUES = ("", "na", "n/a", "#n/a", "nan", "null")
TIE_VALUES = ("tie", "tie (bothbad)", "both_bad")
SIDE_VALUES = {"left": LEFT, "right": RIGHT, "model_a": LEFT, "model_b": RIGHT}


def _normalize_code(code: str) -> str:
    """Return the comparison key of `code`. pandas saves 1 as "1.0" in a column with blanks."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", normalize_label(code))


def _parse_choice_values(choice_values: Sequence[str]) -> dict[str, int]:
    keys = [_normalize_code(value) for value in choice_values]
    if len(keys) < 2 or "" in keys or len(set(keys)) < len(keys):
        raise InputError(
            "--choice-values takes distinct codes as LEFT,RIGHT or LEFT,RIGHT,TIE, "
            f"not {quote_cell(','.join(choice_values))}."
        )
    return {key: min(index, TIE) for index, key in enumerate(keys)}


def _look_up_cells(column: pd.Series, values_by_key: dict[str, int]) -> np.ndarray:
    values = [values_by_key.get(_normalize_code(label), UNKNOWN) for label in column.cat.categories]
    return np.array(values)[column.cat.codes]


def _match_model_names(table: pd.DataFrame) -> np.ndarray:
    """Return the side whose model each choice names: TIE if both sides, UNKNOWN if neither."""
    models = table["left"].cat.categories
    codes_by_key = {_normalize_code(model): code for code, model in enumerate(models) if model}
    model_codes = _look_up_cells(table["choice"], codes_by_key)
    is_left, is_right = (model_codes == table[side].cat.codes for side in ("left", "right"))
    return np.select([is_left & is_right, is_left, is_right], [TIE, LEFT, RIGHT], UNKNOWN)


def decode_choices(
    source_name: str, table: pd.DataFrame, choice_values: Sequence[str] | None
) -> tuple[pd.Categorical, list[str]]:
    """Return the choices of `table`, which are NaN where blank, and notes for the user.

    Args:
        source_name: The name of the table in error messages.
        table: The categorical columns left, right and choice.
        choice_values: The codes of left, right and any ties. None accepts sides and model names.
    """
    cells = table["choice"]
    codes_by_key = dict.fromkeys(BLANK_VALUES, BLANK) | dict.fromkeys(TIE_VALUES, TIE)
    codes_by_key |= SIDE_VALUES if choice_values is None else _parse_choice_values(choice_values)
    codes = _look_up_cells(cells, codes_by_key)
    notes = []
    expected = f"one of --choice-values ({', '.join(choice_values or ())})"
    if choice_values is None:
        expected = (
            "left, right, tie or one of that row's models. "
            "Give the table's codes with --choice-values LEFT,RIGHT[,TIE]"
        )
        by_name = _match_model_names(table)
        is_named = (by_name != UNKNOWN) & (codes < 0)
        reject_rows(
            source_name,
            pd.Series(
                np.isin(by_name, (LEFT, RIGHT)) & (codes >= 0) & (codes != by_name), cells.index
            ),
            lambda row: (
                f"the choice {quote_cell(cells[row])} is both a code and a model's name. "
                "Give the codes with --choice-values, or rename the model"
            ),
        )
        codes = np.where(is_named, by_name, codes)
        if is_named.any() and all(len(name) == 1 for name in cells[is_named].unique()):
            notes.append("The choices were read as model names. For sides, give --choice-values.")
    reject_rows(
        source_name,
        pd.Series(codes == UNKNOWN, cells.index),
        lambda row: f"the choice {quote_cell(cells[row])} is not {expected}",
    )
    return pd.Categorical.from_codes(codes, CHOICES), notes
