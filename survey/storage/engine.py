"""Database connections, and the schema version check."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from stackgan.errors import InputError
from survey.storage import sqlite
from survey.storage.migration import create_format1_views, migrate_format1
from survey.storage.schema import SCHEMA_VERSION, metadata, raters, schema_version, trials
lazy from survey.storage import postgresql

# Errors of a read-only connection that must write: to recover from a crash, or to index a WAL.
RECOVERY_ERROR_PREFIXES = ("SQLITE_READONLY_", "SQLITE_CANTOPEN")


def _parse_url(source: str) -> sa.URL:
    try:
        return sa.make_url(source)
    except ValueError, sa.exc.ArgumentError:
        # The message omits `source`, which may contain a password.
        raise InputError("Write the URL as postgresql://user:password@host:port/name.") from None


def get_sqlite_path(source: str | Path) -> Path | None:
    """Return the file that the path or URL `source` names, or None for a PostgreSQL URL."""
    if "://" not in str(source):
        return Path(source).expanduser()
    url = _parse_url(str(source))
    if url.drivername == "sqlite" and url.database and url.database != ":memory:":
        return Path(url.database)
    if not url.drivername.startswith("postgres"):
        raise InputError("The database must be an SQLite file or a postgresql:// URL.")
    return None


def _create_engine(source: str | Path, mode: sqlite.AccessMode) -> sa.Engine:
    if path := get_sqlite_path(source):
        return sqlite.create_engine(path, mode)
    return postgresql.create_engine(_parse_url(str(source)), read_only=mode == "ro")


def _check_schema(engine: sa.Engine, is_writer: bool) -> int:
    """Return the format that `engine` had. With `is_writer`, create or upgrade its tables."""
    with engine.begin() as connection:
        if is_writer and engine.name != "sqlite":  # SQLite has locked at BEGIN
            postgresql.lock_schema(connection)
        table_names = set(sa.inspect(connection).get_table_names())
        if engine.name != "sqlite":
            table_names &= set(metadata.tables)  # a server's database may be shared
        if is_writer and not table_names:
            metadata.create_all(connection)
            connection.execute(schema_version.insert().values(version=SCHEMA_VERSION))
        elif schema_version.name not in table_names:
            raise InputError(f"That is not a survey database: it has no {schema_version.name}.")
        version = connection.scalar(schema_version.select()) or 0
        if version > SCHEMA_VERSION:
            raise InputError(
                f"That database has format {version}, from a newer release. Upgrade to open it."
            )
        if is_writer and version == 1:
            migrate_format1(connection)
        return version


def _check_write_access(engine: sa.Engine) -> None:
    """Run each kind of write that a session needs, on no rows."""
    with engine.begin() as connection:
        for table in raters, trials:
            no_rows = table.select().where(sa.false())
            connection.execute(table.insert().from_select(list(table.c), no_rows))
            no_change = {column: column for column in table.c}
            connection.execute(table.update().where(sa.false()).values(no_change))
        connection.execute(trials.delete().where(sa.false()))


def format_database_error(error: Exception) -> str:
    """Return the driver's message for `error`, without the statement or the URL's password."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


@contextmanager
def _translate_errors(action: str) -> Iterator[None]:
    try:
        yield
    except (sa.exc.SQLAlchemyError, sqlite3.Error) as error:
        raise InputError(f"Cannot {action} the database: {format_database_error(error)}") from error


def create_engine(source: str | Path) -> sa.Engine:
    """Open the SQLite path or PostgreSQL URL `source` for writing, in the current format."""
    if path := get_sqlite_path(source):
        path.parent.mkdir(parents=True, exist_ok=True)
    with _translate_errors("open"):
        engine = _create_engine(source, "rwc")
        if _check_schema(engine, is_writer=True) == 1 and path:
            sqlite.vacuum_database(path)  # the migration left a free copy of the images' pages
    return engine


@contextmanager
def open_server_engine(source: str | Path) -> Iterator[sa.Engine]:
    """Yield a writable engine for serving raters, which no reader or dead connection can block."""
    engine = create_engine(source)
    path = get_sqlite_path(source)
    engine.dispose()  # the settings below apply to new connections
    with _translate_errors("write to"):
        if path:
            sqlite.enable_wal(path)
        else:
            postgresql.enable_timeouts(engine)
        _check_write_access(engine)
    try:
        yield engine
    finally:
        engine.dispose()
        if path:
            sqlite.disable_wal(path)


def _copy_sqlite_files(path: Path, directory: str) -> str:
    for suffix in "-journal", "-wal", "":
        if Path(f"{path}{suffix}").exists():
            shutil.copyfile(f"{path}{suffix}", f"{directory}/copy{suffix}")
    return f"{directory}/copy"


@contextmanager
def connect_read_only(source: str | Path) -> Iterator[sa.Connection]:
    """Yield a consistent snapshot of the database `source`, which is never created or changed."""
    path = get_sqlite_path(source)
    if path and not path.is_file():
        raise InputError(f"There is no file {path}.")
    with _translate_errors("read"), tempfile.TemporaryDirectory() as temp_directory:
        engine = _create_engine(source, "ro")
        try:
            try:
                version = _check_schema(engine, is_writer=False)
            except sa.exc.OperationalError as error:
                error_name = getattr(error.orig, "sqlite_errorname", "")
                if path is None or not error_name.startswith(RECOVERY_ERROR_PREFIXES):
                    raise
                engine.dispose()
                engine = _create_engine(_copy_sqlite_files(path, temp_directory), "rw")
                version = _check_schema(engine, is_writer=False)
            with engine.connect() as connection:  # never committed
                if version == 1:
                    # PostgreSQL creates no temporary view in a read-only transaction.
                    connection.execution_options(postgresql_readonly=False)
                    create_format1_views(connection)
                yield connection
        finally:
            engine.dispose()
