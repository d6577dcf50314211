"""Queries on studies and their images."""

import hashlib
import json
import time
from collections.abc import Mapping
from itertools import batched

import sqlalchemy as sa

from stackgan.errors import InputError
from survey.design import Design
from survey.models import ImageKey, Study
from survey.storage.schema import create_id, images, raters, studies

IMAGE_BATCH_SIZE = 20  # keeps each statement within the response timeout of a server engine


class DuplicateStudyError(InputError):
    """The database already has a study of that name."""


def list_studies(connection: sa.Connection) -> dict[str, Study]:
    """Return every study by name, oldest first."""
    studies_by_name = {}
    image_count = sa.select(sa.func.count()).where(images.c.study == studies.c.id)
    query = sa.select(studies, image_count.scalar_subquery().label("image_count"))
    for row in connection.execute(query.order_by(studies.c.created)):
        design = Design.model_validate_json(row.design)
        sources = json.loads(row.sources)
        studies_by_name[row.name] = Study(
            row.id, row.name, design, sources, row.sha256, row.image_count
        )
    return studies_by_name


def get_study(connection: sa.Connection, name: str) -> Study:
    """Return the study called `name`, or raise an InputError that lists the existing ones."""
    studies_by_name = list_studies(connection)
    if name in studies_by_name:
        return studies_by_name[name]
    hint = "Create one with `python -m survey create`."
    if studies_by_name:
        hint = f"It has: {', '.join(studies_by_name)}."
    raise InputError(f"The database has no study named “{name}”. {hint}")


def resolve_study(connection: sa.Connection, name: str | None, require_name: bool = False) -> Study:
    """Return the study called `name`. By default: the only one with raters, else the newest.

    With `require_name`, there is no default among several studies.
    """
    if name:
        return get_study(connection, name)
    all_studies = list(list_studies(connection).values())
    if not all_studies:
        raise InputError("The database has no study yet, and so no votes.")
    ids_with_raters = set(connection.scalars(sa.select(raters.c.study).distinct()))
    candidates = [study for study in all_studies if require_name or study.id in ids_with_raters]
    if len(candidates) > 1:
        names = ", ".join(study.name for study in candidates)
        raise InputError(f"The database has several studies. Name one with --study: {names}.")
    return candidates[0] if candidates else all_studies[-1]


def insert_study(
    engine: sa.Engine,
    design: Design,
    sources: dict[str, str],
    png_images: Mapping[ImageKey, bytes],
    image_names: Mapping[ImageKey, str] | None = None,
) -> Study:
    """Store a study in one transaction.

    Args:
        engine: A writable database.
        design: A design whose captions are filled in.
        sources: A description of each arm, by arm name.
        png_images: The encoded images.
        image_names: The source file of each image that has one.
    """
    image_hashes = {key: hashlib.sha256(png).hexdigest() for key, png in sorted(png_images.items())}
    design_json = design.model_dump_json()
    sources_json = json.dumps(sources)
    hashed_text = "".join([design_json, sources_json, *image_hashes.values()])
    digest = hashlib.sha256(hashed_text.encode()).hexdigest()
    study = Study(create_id(), design.name, design, sources, digest, len(png_images))
    insert_study_row = studies.insert().values(
        id=study.id,
        name=study.name,
        design=design_json,
        sources=sources_json,
        sha256=digest,
        created=time.time(),
    )
    names = image_names or {}
    image_rows = [
        {**key._asdict(), "name": names.get(key), "sha256": image_hashes[key], "png": png}
        for key, png in sorted(png_images.items())
    ]
    try:
        with engine.begin() as connection:
            connection.execute(insert_study_row)
            for batch in batched(image_rows, IMAGE_BATCH_SIZE, strict=False):
                connection.execute(images.insert().values(study=study.id), batch)
    except sa.exc.IntegrityError as error:
        raise DuplicateStudyError(
            f"The database already has a study named “{design.name}”, and a study cannot change. "
            "Give this one another name."
        ) from error
    return study


def read_png(connection: sa.Connection, study: Study, key: ImageKey) -> bytes:
    """Return the image `key` of `study`, verifying its hash."""
    row = connection.execute(images.select().filter_by(study=study.id, **key._asdict())).one()
    if hashlib.sha256(row.png).hexdigest() != row.sha256:
        raise InputError(f"The image {key} of {study.name} is corrupt.")
    return bytes(row.png)


def find_sample(connection: sa.Connection, study: Study, key: ImageKey, name: str) -> int:
    """Return the sample index of the file `name`, for the caption, arm and training of `key`."""
    query = sa.select(images.c.sample).filter_by(study=study.id, name=name)
    query = query.filter_by(caption=key.caption, arm=key.arm, training=key.training)
    return connection.execute(query).scalar_one()


def count_samples(connection: sa.Connection, study: Study) -> dict[tuple[int, int, int], int]:
    """Return the number of images of `study` by (caption, arm, training)."""
    columns = images.c["caption", "arm", "training"]
    query = sa.select(*columns, sa.func.count().label("total"))
    query = query.filter_by(study=study.id).group_by(*columns)
    return {(row.caption, row.arm, row.training): row.total for row in connection.execute(query)}


def is_study_closed(connection: sa.Connection, study: Study, lock: bool = False) -> bool:
    """Return whether `study` is closed. `lock` holds its row until the transaction ends."""
    query = sa.select(studies.c.closed).filter_by(id=study.id)
    return bool(connection.scalar(query.with_for_update(key_share=True) if lock else query))


def set_study_closed(connection: sa.Connection, study: Study, is_closed: bool) -> None:
    """Close or reopen `study`, later than its last change even if the clock is behind."""
    query = sa.select(studies.c.closed_changed).filter_by(id=study.id)
    changed_at = max(time.time(), connection.execute(query).scalar_one() + 1)
    statement = studies.update().filter_by(id=study.id)
    connection.execute(statement.values(closed=is_closed, closed_changed=changed_at))
