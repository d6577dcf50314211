"""The app's database under readers, concurrent starts, latency and dropped connections."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import PureWindowsPath

import pytest
import sqlalchemy as sa

from harness.proxy import proxy_database
from stackgan import InputError
from survey.models import ProlificIds
from survey.sessions import SessionService
from survey.storage import postgresql, schema, sqlite
from survey.storage.engine import connect_read_only, create_engine, open_server_engine
from tests.survey.helpers import (
    TOKEN_A,
    TOKEN_B,
    cast_vote,
    count_votes,
    create_service,
    finish_session,
)


@pytest.fixture
def serve_study():
    """Stores a study in a database, and serves it through a server engine on another URL."""
    with ExitStack() as exit_stack:

        def serve(database, server_database=None):
            study = create_service(database).study
            engine = exit_stack.enter_context(open_server_engine(server_database or database))
            service = SessionService(engine, study)
            service.start_session(TOKEN_A, "browser", ProlificIds("personal-pid"))
            return service

        yield serve


def test_open_reader_does_not_block_votes(database, serve_study):
    service = serve_study(database)
    with connect_read_only(database) as reader:
        reader.execute(schema.trials.select()).all()
        assert cast_vote(service, TOKEN_A, 0).position == 1


def test_main_sqlite_file_alone_has_every_vote_while_serving(tmp_path, serve_study):
    cast_vote(serve_study(tmp_path / "survey.db"), TOKEN_A, 0)
    assert count_votes(shutil.copy(tmp_path / "survey.db", tmp_path / "copy.db"), TOKEN_A) == 1


def test_withdrawal_while_serving_leaves_nothing_in_the_log(tmp_path, serve_study):
    service = serve_study(tmp_path / "survey.db")
    service.withdraw_rater(service.get_progress(TOKEN_A).withdrawal_code)
    assert (tmp_path / "survey.db-wal").exists()
    assert not any(b"personal-pid" in path.read_bytes() for path in tmp_path.iterdir())


def test_shutdown_leaves_one_sqlite_file_that_readers_do_not_change(tmp_path):
    study = create_service(tmp_path / "survey.db").study
    with open_server_engine(tmp_path / "survey.db") as engine:
        finish_session(SessionService(engine, study), TOKEN_A)
    assert count_votes(tmp_path / "survey.db", TOKEN_A) == 4
    assert [path.name for path in tmp_path.iterdir()] == ["survey.db"]


def test_read_only_database_is_rejected_at_startup(database):
    engine = create_engine(database)
    if engine.name == "sqlite":
        # An unknown write version makes SQLite treat a file as read-only, even for root.
        with open(database, "r+b") as file:
            file.seek(18)
            file.write(b"\x03")
    else:
        with engine.begin() as connection:
            name = engine.url.database
            connection.exec_driver_sql(
                f"ALTER DATABASE {name} SET default_transaction_read_only=on"
            )
    with pytest.raises(InputError, match=r"read-?only"), open_server_engine(database):
        pass


def test_apps_starting_together_on_a_new_database_all_succeed(database):
    barrier = threading.Barrier(6, timeout=60)

    def start_app():
        barrier.wait()
        with open_server_engine(database) as engine, engine.connect() as connection:
            return connection.scalars(schema.schema_version.select()).all()

    with ThreadPoolExecutor(6) as pool:
        futures = [pool.submit(start_app) for _ in range(6)]
    assert [future.result() for future in futures] == [[schema.SCHEMA_VERSION]] * 6


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"\\server\share\my study.db", "file:////server/share/my%20study.db?mode=ro"),
        (r"C:\studies\#1.db", "file:///C:/studies/%231.db?mode=ro"),
    ],
)
def test_sqlite_uri_of_a_windows_path_has_no_authority(path, expected):
    assert sqlite.build_uri(PureWindowsPath(path), "ro") == expected


def test_sqlite_accepts_the_uri_of_a_network_path(tmp_path):
    # On POSIX, //tmp/x is /tmp/x, so the same URI form names a real file.
    uri = sqlite.build_uri(PureWindowsPath(f"/{tmp_path}/50% ?.db"), "rwc")
    with closing(sqlite3.connect(uri, uri=True)):
        assert (tmp_path / "50% ?.db").exists()


def test_blocked_postgresql_vote_does_not_block_other_raters(postgresql_url, serve_study):
    service = serve_study(postgresql_url)
    service.start_session(TOKEN_B, "browser")
    rater_id = sa.select(schema.raters.c.id).filter_by(token=TOKEN_A).scalar_subquery()
    update_sent = threading.Event()
    sa.event.listen(service.engine, "before_cursor_execute", lambda *_: update_sent.set())
    with ThreadPoolExecutor(1) as pool, create_engine(postgresql_url).begin() as connection:
        connection.execute(schema.trials.select().filter_by(rater=rater_id).with_for_update())
        blocked_vote = pool.submit(cast_vote, service, TOKEN_A, 0)
        assert update_sent.wait(60)
        assert cast_vote(service, TOKEN_B, 0).position == 1
        assert not blocked_vote.done()
    assert blocked_vote.result().position == 1


def test_postgresql_vote_after_a_silently_dropped_connection_is_stored(
    postgresql_url, serve_study, monkeypatch
):
    monkeypatch.setattr(postgresql, "RESPONSE_TIMEOUT_SECONDS", 1)
    with proxy_database(postgresql_url) as (proxy_url, proxy):
        service = serve_study(postgresql_url, proxy_url)
        proxy.drop_connections()
        assert cast_vote(service, TOKEN_A, 0).position == 1


def test_postgresql_transaction_on_a_dropped_connection_releases_its_locks(
    postgresql_url, serve_study, monkeypatch
):
    monkeypatch.setattr(postgresql, "RESPONSE_TIMEOUT_SECONDS", 1)
    with proxy_database(postgresql_url) as (proxy_url, proxy):
        service = serve_study(postgresql_url, proxy_url)
        with pytest.raises(sa.exc.OperationalError), service.engine.begin() as connection:
            connection.execute(schema.trials.delete())
            proxy.drop_connections()
        assert cast_vote(service, TOKEN_A, 0).position == 1


def test_postgresql_sessions_prepare_no_statements(postgresql_url, serve_study):
    service = serve_study(postgresql_url)
    for token in TOKEN_A, TOKEN_B:
        finish_session(service, token)
    with service.engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM pg_prepared_statements")) == 0
