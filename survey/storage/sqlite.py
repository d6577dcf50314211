"""SQLite connections and journal modes."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path, PurePath
from typing import Literal
from urllib.parse import quote

import sqlalchemy as sa
import tenacity

type AccessMode = Literal["ro", "rw", "rwc"]  # read-only, read-write, and create if missing

BUSY_TIMEOUT_SECONDS = 10
# secure_delete overwrites withdrawn data. In WAL mode, the last two checkpoint every commit into
# the main file and truncate the log, so that the log neither holds a vote alone nor retains one.
CONNECTION_PRAGMAS = """
PRAGMA secure_delete=ON;
PRAGMA synchronous=EXTRA;
PRAGMA wal_autocheckpoint=1;
PRAGMA journal_size_limit=0;
"""


def build_uri(absolute_path: PurePath, mode: AccessMode) -> str:
    """Return the SQLite URI of `absolute_path`.

    `Path.as_uri` puts a Windows network path's server in the authority, which SQLite rejects.
    """
    uri_path = quote(os.fsencode(absolute_path.as_posix()), safe="/:")
    if not uri_path.startswith("/"):
        uri_path = f"/{uri_path}"  # before a drive letter
    return f"file://{uri_path}?mode={mode}"


def connect(path: Path, mode: AccessMode) -> sqlite3.Connection:
    """Open the database at `path`. The connection may be passed between threads."""
    uri = build_uri(path.resolve(), mode)
    connection = sqlite3.connect(
        uri, uri=True, timeout=BUSY_TIMEOUT_SECONDS, check_same_thread=False
    )
    connection.executescript(CONNECTION_PRAGMAS)
    return connection


def create_engine(path: Path, mode: AccessMode) -> sa.Engine:
    """Return an engine with one connection, for which threads queue.

    SQLite has one writer at a time, and the pool's queue is faster and fairer than its polling.
    """
    engine = sa.create_engine(
        "sqlite://",
        creator=lambda: connect(path, mode),
        poolclass=sa.QueuePool,
        pool_size=1,
        max_overflow=0,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "begin")
    def emit_begin(connection: sa.Connection) -> None:
        if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
            # A writer locks at BEGIN: SQLite does not wait for a lock upgrade in mid-transaction.
            connection.exec_driver_sql("BEGIN" if mode == "ro" else "BEGIN IMMEDIATE")

    return engine


def _is_busy(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


# SQLite skips its busy handler when two connections change the journal mode at once.
@tenacity.retry(
    retry=tenacity.retry_if_exception(_is_busy),
    wait=tenacity.wait_random(0, 0.1),
    stop=tenacity.stop_after_delay(BUSY_TIMEOUT_SECONDS),
    reraise=True,
)
def enable_wal(path: Path) -> None:
    """Switch the database at `path` to write-ahead logging, so that readers never block votes."""
    with closing(connect(path, "rw")) as connection:
        connection.execute("PRAGMA journal_mode=WAL")


def disable_wal(path: Path) -> None:
    """Make the database at `path` a single file again, unless another connection has it open."""
    with closing(connect(path, "rw")) as connection:
        try:
            connection.executescript("PRAGMA busy_timeout=0; PRAGMA journal_mode=DELETE")
        except sqlite3.OperationalError as error:
            if not _is_busy(error):
                raise


def write_snapshot(path: Path, snapshot_path: Path) -> None:
    """Copy the live database at `path` to the single file `snapshot_path`."""
    with closing(connect(path, "ro")) as source, closing(connect(snapshot_path, "rwc")) as target:
        source.backup(target)
    disable_wal(snapshot_path)


def vacuum_database(path: Path) -> None:
    """Shrink the database at `path` by its free pages."""
    with closing(connect(path, "rw")) as connection:
        connection.execute("VACUUM")
