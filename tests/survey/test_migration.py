"""Format 1 on SQLite and PostgreSQL: read as it is, and upgraded by a writer."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from stackgan import InputError
from survey.storage import schema
from survey.storage.engine import connect_read_only, create_engine, get_sqlite_path
from survey.storage.merge import merge_database
from tests.survey.fake_bucket import FakeBucket
from tests.survey.helpers import (
    FIXTURES,
    TOKEN_A,
    copy_format1_database,
    count_votes,
    create_service,
    finish_session,
    open_service,
)

EXPECTED_EXPORT = (FIXTURES / "format1_export.csv").read_text()


@pytest.fixture
def format1_database(database, tmp_path):
    """The fixture file, or its tables and rows in PostgreSQL."""
    path = copy_format1_database(tmp_path)
    if get_sqlite_path(database):
        return str(path)
    metadata = sa.MetaData()
    source = sa.create_engine(f"sqlite:///{path}")
    metadata.reflect(source)
    for table in metadata.tables.values():
        for column in table.c:
            column.type = column.type.as_generic()
    target = sa.create_engine(sa.make_url(database).set(drivername="postgresql+psycopg"))
    with source.connect() as reader, target.begin() as writer:
        metadata.create_all(writer)
        for table in metadata.sorted_tables:
            writer.execute(table.insert(), reader.execute(table.select()).mappings().all())
    source.dispose()
    target.dispose()
    return database


def read_version(database):
    with connect_read_only(database) as connection:
        return connection.scalar(schema.schema_version.select())


def test_reader_does_not_upgrade(format1_database, run_command, tmp_path):
    assert run_command("export", format1_database) == EXPECTED_EXPORT
    assert " open " in run_command("status", format1_database)
    assert read_version(format1_database) == 1
    assert (tmp_path / "format1.db").read_bytes() == (FIXTURES / "format1.sqlite").read_bytes()


def test_concurrent_writers_upgrade_once_and_keep_every_vote(format1_database, run_command):
    with ThreadPoolExecutor(3) as pool:
        engines = list(pool.map(create_engine, [format1_database] * 3))
    assert read_version(format1_database) == schema.SCHEMA_VERSION
    assert run_command("export", format1_database) == EXPECTED_EXPORT
    inspector = sa.inspect(engines[0])
    assert set(inspector.get_table_names()) == set(schema.metadata.tables)
    for name, table in schema.metadata.tables.items():
        assert [column["name"] for column in inspector.get_columns(name)] == table.c.keys()
        primary_key = inspector.get_pk_constraint(name)["constrained_columns"]
        assert primary_key == table.primary_key.columns.keys()


def test_upgraded_database_serves_its_images_and_takes_votes(format1_database):
    service = open_service(format1_database, "birds")
    service.start_session(TOKEN_A, "browser")
    assert service.get_pair_images(TOKEN_A, 0).startswith(b"\x89PNG")
    finish_session(service, TOKEN_A)
    assert count_votes(format1_database, TOKEN_A) == service.design.trial_count


def test_interrupted_upgrade_changes_nothing(format1_database, run_command):
    def fail_last_statement(connection, cursor, statement, *_):
        if statement.startswith("UPDATE survey_version"):
            raise sa.exc.OperationalError(statement, None, OSError("disk full"))

    sa.event.listen(sa.Engine, "before_cursor_execute", fail_last_statement)
    try:
        with pytest.raises(InputError, match="disk full"):
            create_engine(format1_database)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", fail_last_statement)
    assert read_version(format1_database) == 1
    create_engine(format1_database).dispose()
    assert run_command("export", format1_database) == EXPECTED_EXPORT


def test_format1_snapshot_in_a_bucket_is_merged(tmp_path, run_command):
    bucket = FakeBucket()
    bucket.files["survey.db"] = (FIXTURES / "format1.sqlite").read_bytes()
    create_service(tmp_path / "local.db")
    bucket.create_mirror(tmp_path / "local.db").push()
    bucket.create_mirror(tmp_path / "fetched.db").pull()
    assert run_command("export", tmp_path / "fetched.db") == EXPECTED_EXPORT


def test_upgraded_and_new_databases_merge_without_changes(tmp_path):
    path = copy_format1_database(tmp_path)
    assert merge_database(path, tmp_path / "new.db")
    assert not merge_database(tmp_path / "new.db", path)
