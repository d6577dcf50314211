"""Votes as integer codes, which the estimators take."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pandas as pd

from survey.models import CLUSTER_COLUMNS


class Outcome(IntEnum):
    """FIRST is model a in the `winner` column, and the left side in the `choice` column."""

    FIRST = 0
    SECOND = 1
    TIE = 2


@dataclass(frozen=True)
class EncodedVotes:
    """Votes as integer codes.

    Attributes:
        table: The columns question, a, b (indices into `models`, with a <= b), a_is_left, and
            choice and winner (Outcome values). If the votes have them, also rater, caption,
            training_a, training_b, image_a and image_b.
        models: The model names, in alphabetical order.
        labels: The label of each code, for question, rater, caption, training and image.
    """

    table: pd.DataFrame
    models: list[str]
    labels: dict[str, list[str]]


def _get_codes(column: pd.Series) -> np.ndarray:
    return column.cat.codes.to_numpy(np.int64)


def _encode_sides(left: pd.Series, right: pd.Series) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the codes of `left` and of `right`, and the labels that they share."""
    sides = [pd.Categorical(column).rename_categories(str) for column in (left, right)]
    combined = pd.api.types.union_categoricals(sides)
    left_codes, right_codes = np.split(combined.codes.astype(np.int32), 2)
    return left_codes, right_codes, combined.categories.tolist()


def encode_votes(table: pd.DataFrame) -> EncodedVotes:
    """Encode `table`, which has the columns of `Votes.table`."""
    models = sorted(table["left"].cat.categories, key=str.casefold)
    left = _get_codes(table["left"].cat.reorder_categories(models))
    right = _get_codes(table["right"].cat.reorder_categories(models))
    choice = _get_codes(table["choice"])
    names = [name for name in (*CLUSTER_COLUMNS, "question") if name in table]
    labels = {name: table[name].cat.categories.tolist() for name in names}
    columns = {name: _get_codes(table[name]) for name in names}
    columns["a"] = np.minimum(left, right)
    columns["b"] = np.maximum(left, right)
    columns["a_is_left"] = a_is_left = left < right
    columns["choice"] = choice
    columns["winner"] = np.where((choice == Outcome.TIE) | a_is_left, choice, 1 - choice)
    for name in "training", "image":
        if f"left_{name}" in table:
            left, right, labels[name] = _encode_sides(table[f"left_{name}"], table[f"right_{name}"])
            columns[f"{name}_a"] = np.where(a_is_left, left, right)
            columns[f"{name}_b"] = np.where(a_is_left, right, left)
    return EncodedVotes(pd.DataFrame(columns, copy=False), models, labels)


def get_item_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns of the encoded `table` that together identify a pair of images."""
    names = "a", "b", "caption", "training_a", "training_b", "image_a", "image_b"
    return [name for name in names if name in table]


def split_by_question(votes: EncodedVotes) -> Iterator[tuple[str, EncodedVotes]]:
    """Yield each question's votes between different models, in alphabetical order."""
    questions = votes.labels["question"]
    groups = votes.table[votes.table["a"] != votes.table["b"]].groupby("question")
    for code, table in sorted(groups, key=lambda group: questions[group[0]]):
        yield questions[code], replace(votes, table=table)
