import json
import os
import secrets

import pytest
import sqlalchemy as sa

from harness.processes import AppProcess
from survey.__main__ import main
from tests.survey.helpers import STUDY_NAME, create_service


@pytest.fixture
def postgresql_url():
    """The URL of an empty PostgreSQL database."""
    server_url = os.environ.get("TEST_POSTGRES_URL")
    if not server_url:
        pytest.skip("TEST_POSTGRES_URL is not set")
    url = sa.make_url(server_url)
    name = f"survey_{secrets.token_hex(6)}"
    admin = sa.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    admin.dispose()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "survey.db")
    return request.getfixturevalue("postgresql_url")


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    """The app, serving a study of four pairs and one attention check."""
    database = tmp_path_factory.mktemp("study") / "survey.db"
    create_service(
        database, image_size=256, consent="<b>Read</b> this", ties=True, attention_checks=1
    )
    with AppProcess("--db", database, "--study", STUDY_NAME) as app:
        app.database = database
        yield app


@pytest.fixture
def run_command(capsys):
    """Runs `python -m survey` in this process, and returns its standard output."""

    def run(*args):
        main([str(arg) for arg in args])
        return capsys.readouterr().out

    return run


@pytest.fixture
def analyze_table(tmp_path, run_command):
    """Writes a DataFrame or CSV text to votes.csv, and returns its `analyze --json`."""

    def analyze(votes, *options):
        text = votes if isinstance(votes, str) else votes.to_csv(index=False)
        (tmp_path / "votes.csv").write_bytes(text.encode())
        return json.loads(run_command("analyze", tmp_path / "votes.csv", "--json", *options))

    return analyze
