"""Which column of a vote table holds what."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product

from stackgan.errors import InputError
from survey.models import CLUSTER_COLUMNS
from survey.storage.table_columns import OPTIONAL_COLUMNS, describe_misnamed_columns, quote_cell

REQUIRED_COLUMNS = ("left", "right", "choice")
TRAINING_COLUMNS = ("left_training", "right_training")
IMAGE_COLUMNS = ("left_image", "right_image")
RENAMEABLE_COLUMNS = (*CLUSTER_COLUMNS, *REQUIRED_COLUMNS, "question", *TRAINING_COLUMNS)
ALL_COLUMNS = (
    *CLUSTER_COLUMNS,
    *REQUIRED_COLUMNS,
    *OPTIONAL_COLUMNS,
    *TRAINING_COLUMNS,
    *IMAGE_COLUMNS,
    "reference_arm",
)
# The names that Chatbot Arena and crowdsourcing platforms use, in order of precedence.
ALTERNATIVE_NAMES = {
    "left": ("model_a",),
    "right": ("model_b",),
    "choice": ("winner",),
    "rater": ("judge", "worker", "workerid", "worker_id", "participant", "annotator"),
    "caption": ("prompt",),
}
# A test that ignored such a column would claim too much, so the user must say what it holds.
CLUSTER_NAME_PATTERNS = {
    "rater": re.compile(r"rater|worker|judge|annotator|participant|subject|observer|^user|_pid$"),
    "caption": re.compile(r"caption|prompt|scene|^item|(^|[._ ])text$"),
}
HEADER_HINT = "Name other columns with options such as --left-column."
MIN_WIDE_REPEAT_COUNT = 3
MAX_LISTED_COLUMNS = 10


def list_required_names(column_mapping: Mapping[str, str]) -> list[list[str]]:
    """Return the lists of names of which a header needs one, given the user's `column_mapping`."""
    alternatives = [
        (name, *ALTERNATIVE_NAMES[name]) for name in REQUIRED_COLUMNS if name not in column_mapping
    ]
    return [sorted({*names, *column_mapping.values()} - {""}) for names in product(*alternatives)]


def reject_wide_header(source_name: str, header: Sequence[str]) -> None:
    """Raise an InputError if `header` has a series of numbered columns, such as q1, q2 and q3."""
    numbered_names = [name for name in header if re.search(r"\d", name) and "unnamed" not in name]
    stems = Counter(re.sub(r"\d+", "N", name) for name in numbered_names)
    series = [stem for stem, count in stems.items() if count >= MIN_WIDE_REPEAT_COUNT]
    if series:
        raise InputError(
            f"{source_name} seems to be a wide table, with several votes in a row (the columns "
            f"{', '.join(map(quote_cell, series[:MAX_LISTED_COLUMNS]))}). Reshape it to one row "
            "per vote with pandas.wide_to_long: docs/vote-tables.md has the recipe. If it has "
            f"one vote in a row: {HEADER_HINT}"
        )


def _reject_unnamed_cluster_column(source_name: str, name: str, unused_names: list[str]) -> None:
    for candidate in filter(CLUSTER_NAME_PATTERNS[name].search, unused_names):
        raise InputError(
            f"{source_name} has no column named {name}. If {quote_cell(candidate)} holds it, name "
            f'that with --{name}-column. If no column does, give --{name}-column "".'
        )


def resolve_columns(
    source_name: str, header: Sequence[str], column_mapping: Mapping[str, str]
) -> dict[str, str]:
    """Return the name in `header` of each standard column that it has.

    `column_mapping` takes precedence. An empty name in it says that the column is absent.
    """
    columns = {name: actual for name, actual in column_mapping.items() if actual}
    for name in [name for name in ALL_COLUMNS if name not in column_mapping]:
        candidates = [name, *ALTERNATIVE_NAMES.get(name, ())]
        if name == "caption" and "model_a" in header:
            candidates.append("question_id")  # the Arena's id of a prompt
        candidates = [
            item for item in candidates if item in header and item not in columns.values()
        ]
        if candidates:
            columns[name] = candidates[0]
    missing = [name for name in REQUIRED_COLUMNS if name not in columns]
    missing += [name for name in columns.values() if name not in header]
    for pair in TRAINING_COLUMNS, IMAGE_COLUMNS:
        if any(name in columns for name in pair):
            missing += [name for name in pair if name not in columns]
    if missing:
        if not columns.keys() >= set(REQUIRED_COLUMNS):
            reject_wide_header(source_name, header)
        raise InputError(
            f"{source_name} has no column named {', '.join(missing)} "
            f"(found: {', '.join(header)[:200] or 'nothing'}). {HEADER_HINT}"
        )
    for name, use_count in Counter(columns.values()).items():
        if header.count(name) > 1:
            raise InputError(f"{source_name} has two columns named “{name}”. Rename one.")
        if use_count > 1:
            raise InputError(f"The column “{name}” of {source_name} is named by two options.")
    unused_names = [name for name in header if name not in columns.values()]
    for name in CLUSTER_COLUMNS:
        if name not in columns and name not in column_mapping:
            _reject_unnamed_cluster_column(source_name, name, unused_names)
    return columns


def describe_columns(
    header: Sequence[str], columns: Mapping[str, str], column_mapping: Mapping[str, str]
) -> list[str]:
    """Return notes on the `columns` that `column_mapping` did not name, and on absent ones."""
    notes = []
    inferred = [
        f"“{actual}” as {name}"
        for name, actual in columns.items()
        if name != actual and name not in column_mapping
    ]
    if inferred:
        notes.append(f"Read the column {', '.join(inferred)}.")
    unused_names = [name for name in header if name and name not in columns.values()]
    for name in CLUSTER_COLUMNS:
        if name not in columns:
            note = f"There is no {name} column, so no test allows for votes that share a {name}."
            if unused_names and name not in column_mapping:
                names = ", ".join(map(quote_cell, unused_names[:MAX_LISTED_COLUMNS]))
                note += f" If one of {names} holds it, name that with --{name}-column."
            notes.append(note)
    return notes + describe_misnamed_columns(set(unused_names), columns)
