"""Bulk reads of a study's raters and votes, for analysis."""

from itertools import chain

import numpy as np
import pandas as pd
import sqlalchemy as sa

from survey.models import CHOICES, ImageKey, Study
from survey.storage.schema import images, raters, trials

CHUNK_ROW_COUNT = 2000  # small chunks stay in the CPU's cache


def read_answered_trials(connection: sa.Connection, study: Study) -> pd.DataFrame:
    """Return the answered trials of `study`, sorted by rater and position.

    Every column is an integer (`choice` indexes CHOICES), and rows are fetched in chunks, to bound
    memory at a million votes.
    """
    choice_codes = {choice: code for code, choice in enumerate(CHOICES)}
    columns = [
        *trials.c["rater", "position", "question", "caption", "left_arm", "right_arm"],
        *trials.c["response_ms", "viewport_width", "viewport_height"],
        sa.case(choice_codes, value=trials.c.choice).label("choice"),
        sa.cast(sa.func.coalesce(trials.c.answered, 0) * 1000, sa.BigInteger).label("answered_ms"),
    ]
    # Columns that are 0 throughout are not fetched.
    if max(study.design.training_counts) > 1:
        columns.append(trials.c.training)
    if study.has_several_samples:
        columns.extend(trials.c["left_sample", "right_sample"])
    query = sa.select(*columns).join(raters)
    query = query.where(raters.c.study == study.id, trials.c.choice.is_not(None))
    cursor = connection.execute(query).cursor
    chunks = [np.empty((0, len(columns)), np.int64)]
    while rows := cursor.fetchmany(CHUNK_ROW_COUNT):
        values = np.fromiter(chain.from_iterable(rows), np.int64, len(rows) * len(columns))
        chunks.append(values.reshape(len(rows), -1))
    table = pd.DataFrame(np.concatenate(chunks), columns=[column.name for column in columns])
    return table.sort_values(["rater", "position"], ignore_index=True)


def read_image_columns(
    connection: sa.Connection, study: Study, votes: pd.DataFrame
) -> dict[str, np.ndarray | pd.Categorical]:
    """Return the columns of `Votes.table` that identify the images of `votes`.

    `votes` has rows of `read_answered_trials`, without attention checks. The training columns
    are returned if `study` has several trainings, and the image columns if it has file names.
    """
    key_names = list(ImageKey._fields)
    query = sa.select(*images.c[*key_names, "name"]).filter_by(study=study.id)
    names = pd.read_sql(query, connection, index_col=key_names)["name"]
    categories = pd.Categorical(names.fillna(""))
    training_counts = np.array(study.design.training_counts)
    zeros = np.zeros(len(votes), np.int64)
    columns: dict[str, np.ndarray | pd.Categorical] = {}
    for side in "left", "right":
        arms = votes[f"{side}_arm"].to_numpy()
        trainings = np.asarray(votes.get("training", zeros)) % training_counts[arms]
        if "training" in votes:
            columns[f"{side}_training"] = trainings
        if names.notna().any():
            keys = [votes["caption"], arms, trainings, votes.get(f"{side}_sample", zeros)]
            row_indices = names.index.get_indexer(pd.MultiIndex.from_arrays(keys))
            columns[f"{side}_image"] = categories.take(row_indices)
    return columns


def read_raters(connection: sa.Connection, study: Study) -> pd.DataFrame:
    """Return the raters of `study` by id, in order of arrival, without their session tokens."""
    query = raters.select().filter_by(study=study.id).order_by(raters.c.started)
    table = pd.read_sql(query, connection, index_col="id")
    table = table.drop(columns=["token", "prolific_key"])
    return table.astype({"withdrawn": bool, "beside_demo": bool})
