"""Merges SQLite copies of a survey database. Any order of merges gives the same votes."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from stackgan.errors import InputError
from survey.models import DEFAULT_STUDY_PREFIX
from survey.storage import sqlite
from survey.storage.engine import connect_read_only, create_engine
from survey.storage.schema import PERSONAL_COLUMNS, studies

# Every statement changes rows only if the source has something that the target lacks.
MERGE_SQL = f"""
BEGIN IMMEDIATE;

-- Two writers may each have created a study of one name. Both are kept.
INSERT INTO main.studies
SELECT id, iif(name IN (SELECT name FROM main.studies), printf('%s-%x', name, id), name),
       design, sources, sha256, created, closed, closed_changed
FROM source.studies WHERE id NOT IN (SELECT id FROM main.studies);

-- The later of `close` and `reopen` counts.
UPDATE main.studies AS existing
SET closed = incoming.closed, closed_changed = incoming.closed_changed
FROM source.studies AS incoming
WHERE incoming.id = existing.id
  AND (incoming.closed_changed, incoming.closed) > (existing.closed_changed, existing.closed);

INSERT INTO main.pictures
SELECT * FROM source.pictures WHERE study NOT IN (SELECT study FROM main.pictures);

-- One Prolific id may have started in each copy. Both sessions are kept.
INSERT INTO main.raters
SELECT id, study, token, browser, beside_demo,
       iif(prolific_key IN (SELECT prolific_key FROM main.raters), NULL, prolific_key),
       prolific_pid, prolific_study, prolific_session, started, withdrawn, payment_id
FROM source.raters WHERE token NOT IN (SELECT token FROM main.raters);

-- A payment id is kept only if every copy that has the withdrawal has kept it.
UPDATE main.raters AS existing
SET withdrawn = 1, payment_id = incoming.payment_id,
    {", ".join(f"{column} = NULL" for column in PERSONAL_COLUMNS)}
FROM source.raters AS incoming
WHERE incoming.token = existing.token AND incoming.withdrawn
  AND (NOT existing.withdrawn OR existing.payment_id IS NOT NULL AND incoming.payment_id IS NULL);

-- If both copies have a vote on one trial, the earlier vote counts.
REPLACE INTO main.trials
SELECT * FROM source.trials AS incoming
WHERE rater IN (SELECT id FROM main.raters WHERE NOT withdrawn) AND NOT EXISTS (
  SELECT 1 FROM main.trials
  WHERE rater = incoming.rater AND position = incoming.position
    AND (incoming.choice IS NULL OR answered <= incoming.answered)
);

DELETE FROM main.trials WHERE rater IN (SELECT id FROM main.raters WHERE withdrawn);

COMMIT;
"""


def _read_study_names(path: Path) -> dict[int, str]:
    with connect_read_only(path) as connection:
        rows = connection.execute(sa.select(studies.c.id, studies.c.name))
        return {row.id: row.name for row in rows}


def check_study_names(local_path: Path, remote_paths: Iterable[Path]) -> None:
    """Raise if a study that only `local_path` has would take the name of one in `remote_paths`."""
    create_engine(local_path).dispose()
    remote_studies = [item for path in remote_paths for item in _read_study_names(path).items()]
    remote_ids = {study_id for study_id, _ in remote_studies}
    remote_names = {name for _, name in remote_studies}
    for study_id, name in _read_study_names(local_path).items():
        is_conflict = name in remote_names and study_id not in remote_ids
        if is_conflict and not name.startswith(DEFAULT_STUDY_PREFIX):
            raise InputError(
                f"{local_path} and the bucket have different studies named “{name}”. "
                "Nothing was changed. Use another database file, with no study of that name."
            )


def merge_database(source_path: Path, target_path: Path) -> bool:
    """Merge `source_path` into `target_path`, creating it if missing. Return whether it changed.

    Both are upgraded to the current format first.
    """
    with connect_read_only(source_path):  # rejects a missing, unrelated or newer database
        pass
    for path in source_path, target_path:
        create_engine(path).dispose()
    with closing(sqlite.connect(target_path, "rw")) as connection:
        connection.execute("ATTACH ? AS source", [sqlite.build_uri(source_path.resolve(), "ro")])
        connection.executescript(MERGE_SQL)
        return connection.total_changes > 0
