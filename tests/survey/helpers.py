"""Builders and queries shared by the survey's tests."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from PIL import Image

from survey.design import Arm, Design
from survey.image_encoding import encode_png
from survey.models import Choice, ImageKey, Trial, Vote
from survey.sessions import SessionService
from survey.storage import schema
from survey.storage.engine import connect_read_only, create_engine
from survey.storage.studies import get_study, insert_study

FIXTURES = Path(__file__).with_name("fixtures")
STUDY_NAME = "secretname"
COMPLETION_CODE = "CODE-4711"
CSV_HEADER = "rater,caption,left,right,choice\n"


def make_token(index):
    return f"{index:064x}"


TOKEN_A, TOKEN_B, TOKEN_C = map(make_token, (0xA, 0xB, 0xC))


def create_service(database, arms=("alphamodel", "betamodel"), image_size=32, **design_fields):
    """Store a study. Arm n has red level 60 n and noise growing with n; green is the caption."""
    defaults = {"name": STUDY_NAME, "captions": [f"bird {index}" for index in range(6)], "pairs": 4}
    design = Design(
        arms={arm: Arm(folder=arm) for arm in arms},
        completion_code=COMPLETION_CODE,
        **defaults | design_fields,
    )
    rng = np.random.default_rng(0)
    png_images = {}
    for caption in range(len(design.captions)):
        for arm in range(len(arms)):
            noise = rng.integers(0, 1 + 20 * arm, (image_size, image_size, 3))
            pixels = (noise + np.array([60 * arm, caption % 100, 0])).astype(np.uint8)
            png_images[ImageKey(caption, arm)] = encode_png(
                Image.fromarray(pixels), compress_level=1
            )
    engine = create_engine(database)
    study = insert_study(engine, design, {arm: f"folder {arm}" for arm in arms}, png_images)
    return SessionService(engine, study)


def copy_format1_database(directory):
    """Copy the database that release 0.3.0 wrote from invented votes."""
    return Path(shutil.copyfile(FIXTURES / "format1.sqlite", directory / "format1.db"))


def cast_vote(service, token, position, choice="left", response_ms=900):
    return service.submit_vote(token, Vote(position, Choice(choice), response_ms, (800, 600)))


def finish_session(service, token, prolific=None):
    """Answer every trial, and return the session's withdrawal code."""
    service.start_session(token, "browser", prolific)
    withdrawal_code = service.get_progress(token).withdrawal_code
    for position in range(service.design.trial_count):
        cast_vote(service, token, position)
    return withdrawal_code


def mark_idle(service, token):
    """Move the session `token` into the distant past."""
    rater_id = sa.select(schema.raters.c.id).filter_by(token=token).scalar_subquery()
    with service.engine.begin() as connection:
        connection.execute(schema.raters.update().filter_by(token=token).values(started=0))
        answered_trials = schema.trials.update().where(schema.trials.c.choice.is_not(None))
        connection.execute(answered_trials.filter_by(rater=rater_id).values(answered=60))


def open_service(database, name=STUDY_NAME):
    engine = create_engine(database)
    with engine.connect() as connection:
        study = get_study(connection, name)
    return SessionService(engine, study)


def split_pair(body):
    return body[: len(body) // 2], body[len(body) // 2 :]


def decode_pair(body):
    return [np.asarray(Image.open(io.BytesIO(png))) for png in split_pair(body)]


def read_trials(service, token):
    columns = schema.trials.c[Trial._fields]
    query = sa.select(*columns).join(schema.raters).filter_by(token=token)
    with service.engine.connect() as connection:
        return [Trial(*row) for row in connection.execute(query.order_by("position"))]


def count_votes(database, token):
    query = sa.select(sa.func.count(schema.trials.c.choice)).join(schema.raters)
    with connect_read_only(database) as connection:
        return connection.scalar(query.filter_by(token=token))


def parse_rounded_json(text):
    return json.loads(text, parse_float=lambda number: round(float(number), 9))
