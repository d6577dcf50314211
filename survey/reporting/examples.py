"""The pairs of images on which raters agreed most and least."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image

from survey.analysis.comparisons import tally_groups
from survey.analysis.encoding import EncodedVotes, encode_votes, get_item_columns, split_by_question
from survey.models import Votes

MAX_EXAMPLES_PER_HEADING = 3
MAX_EXAMPLES_PER_REPORT = 20
THUMBNAIL_SIZE = 256
THUMBNAIL_QUALITY = 85
MAX_SPLIT_MAJORITY = 2 / 3  # a larger majority is agreement

type ImageReader = Callable[[int, str], bytes]  # (index in Votes.table, "left" or "right") -> PNG


@dataclass(frozen=True)
class Example:
    """One pair of images, with each one's model, wins and, if available, WebP thumbnail."""

    caption: str
    models: list[str]
    wins: list[int]
    thumbnails: list[bytes]


def _create_thumbnail(png: bytes) -> bytes:
    image = Image.open(io.BytesIO(png))
    image.thumbnail((THUMBNAIL_SIZE, THUMBNAIL_SIZE))
    buffer = io.BytesIO()
    image.save(buffer, "webp", quality=THUMBNAIL_QUALITY)
    return buffer.getvalue()


def _select_indices(wins: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """Return, by heading, up to `count` rows of `wins` (pairs, 2) with two or more votes."""
    totals, majorities = wins.sum(axis=1), wins.max(axis=1)
    # Laplace smoothing, so that nine votes to one ranks above two to none.
    order = np.lexsort((-totals, (majorities + 1) / (totals + 2)))
    order = order[totals[order] >= 2]
    is_split = majorities[order] / totals[order] <= MAX_SPLIT_MAJORITY
    return {"Most agreed": order[~is_split][::-1][:count], "Least agreed": order[is_split][:count]}


def _select_question_examples(
    votes: EncodedVotes, count: int, read_image: ImageReader | None
) -> dict[str, list[Example]]:
    items, counts = tally_groups(votes.table, get_item_columns(votes.table))

    def build_example(item: pd.Series, wins: np.ndarray) -> Example:
        sides = ("left", "right") if item["a_is_left"] else ("right", "left")
        pngs = [read_image(item.name, side) for side in sides] if read_image else []
        return Example(
            caption=votes.labels["caption"][item["caption"]],
            models=[votes.models[item["a"]], votes.models[item["b"]]],
            wins=wins.tolist(),
            thumbnails=[_create_thumbnail(png) for png in pngs],
        )

    return {
        heading: [build_example(items.iloc[index], counts[index, :2]) for index in indices]
        for heading, indices in _select_indices(counts[:, :2], count).items()
        if len(indices)
    }


def select_examples(
    votes: Votes, read_image: ImageReader | None
) -> dict[str, dict[str, list[Example]]]:
    """Return the examples of `votes` by question and heading, with images if `read_image`."""
    if "caption" not in votes.table:
        return {}
    included = votes.table[votes.table["excluded"] == ""]
    encoded = encode_votes(included)
    encoded.table.index = included.index
    questions = dict(split_by_question(encoded))
    count = min(MAX_EXAMPLES_PER_HEADING, MAX_EXAMPLES_PER_REPORT // max(2 * len(questions), 1))
    return {
        question: _select_question_examples(question_votes, count, read_image)
        for question, question_votes in questions.items()
    }
