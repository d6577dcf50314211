"""The database tables. Table and column names are a stored format."""

import secrets

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, Text

SCHEMA_VERSION = 2
# The columns of `raters` that a withdrawal sets to NULL. See also `payment_id`.
PERSONAL_COLUMNS = ("browser", "prolific_pid", "prolific_study", "prolific_session")

ZERO = sa.text("0")

metadata = sa.MetaData()
schema_version = sa.Table(
    "survey_version", metadata, Column("version", Integer, primary_key=True, autoincrement=False)
)
# Ids are random, not sequential, so that copies of a database can be merged.
studies = sa.Table(
    "studies",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False, unique=True),
    Column("design", Text, nullable=False),  # JSON
    Column("sources", Text, nullable=False),  # JSON: a description of each arm
    Column("sha256", Text, nullable=False),  # of the design, the sources and the image hashes
    Column("created", Double, nullable=False),
    Column("closed", Boolean, nullable=False, server_default=sa.false()),
    # When `closed` last changed. A merge keeps the later change.
    Column("closed_changed", Double, nullable=False, server_default=ZERO),
)
images = sa.Table(
    "pictures",
    metadata,
    Column("study", ForeignKey(studies.c.id), primary_key=True),
    Column("caption", Integer, primary_key=True),  # captions, arms and questions are
    Column("arm", Integer, primary_key=True),  # zero-based indices into the design
    Column("training", Integer, primary_key=True, server_default=ZERO),
    Column("sample", Integer, primary_key=True, server_default=ZERO),
    Column("name", Text),  # the source file; NULL for a generated image, and in format 1
    Column("sha256", Text, nullable=False),
    Column("png", sa.LargeBinary, nullable=False),
)
raters = sa.Table(
    "raters",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("study", ForeignKey(studies.c.id), nullable=False),
    Column("token", Text, nullable=False, unique=True),
    Column("browser", Text),
    Column("beside_demo", Boolean, nullable=False),
    Column("prolific_key", Text),  # a hash of the id, retained after withdrawal
    Column("prolific_pid", Text),
    Column("prolific_study", Text),
    Column("prolific_session", Text),
    Column("started", Double, nullable=False),
    Column("withdrawn", Boolean, nullable=False),
    # With `keep_ids_for_payment`, the participant id of a rater who finished and then withdrew.
    Column("payment_id", Text),
    sa.UniqueConstraint("study", "prolific_key"),
)
trials = sa.Table(
    "trials",
    metadata,
    Column("rater", ForeignKey(raters.c.id), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("question", Integer, nullable=False),
    Column("caption", Integer, nullable=False),
    Column("left_arm", Integer, nullable=False),
    Column("right_arm", Integer, nullable=False),
    Column("choice", Text),  # left, right or tie; NULL until answered
    Column("response_ms", Integer),
    Column("viewport_width", Integer),
    Column("viewport_height", Integer),
    Column("answered", Double),
    Column("training", Integer, nullable=False, server_default=ZERO),
    Column("left_sample", Integer, nullable=False, server_default=ZERO),
    Column("right_sample", Integer, nullable=False, server_default=ZERO),
    sqlite_with_rowid=False,
)


def create_id() -> int:
    """Return a random primary key for `studies` or `raters`."""
    return secrets.randbits(52)
