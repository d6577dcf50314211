"""Opening databases."""

import sqlite3
from contextlib import closing

import pytest

from harness.processes import run_python
from stackgan import InputError
from survey.analysis.study_votes import read_study_votes
from survey.storage import schema
from survey.storage.engine import create_engine, get_sqlite_path
from tests.survey import crash_writer
from tests.survey.helpers import copy_format1_database, create_service


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_reading_a_missing_database_does_not_create_it(tmp_path, run_command):
    with pytest.raises(SystemExit, match="no file"):
        run_command("analyze", tmp_path / "survey.db")
    assert not read_files(tmp_path)


def test_reading_a_study_without_votes_succeeds(database, tmp_path, run_command):
    create_service(database)
    assert "No votes yet" in run_command("analyze", database, "--report", tmp_path / "report.html")


def test_reading_after_a_crash_does_not_modify_files(tmp_path):
    path = copy_format1_database(tmp_path)
    run_python(crash_writer.__file__, path)
    files = read_files(tmp_path)
    assert f"{path.name}-journal" in files
    assert len(read_study_votes(path).table) == 148
    assert read_files(tmp_path) == files


def test_unrelated_database_is_rejected(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE unrelated (x)")
    files = read_files(tmp_path)
    with pytest.raises(InputError, match="not a survey"):
        create_engine(tmp_path / "other.db")
    assert read_files(tmp_path) == files


def test_newer_format_is_rejected(database):
    with create_engine(database).begin() as connection:
        connection.execute(schema.schema_version.update().values(version=99))
    with pytest.raises(InputError, match="99, from a newer release"):
        read_study_votes(database)


def test_sqlite_url_names_a_file(tmp_path):
    assert get_sqlite_path(f"sqlite:///{tmp_path}/survey.db") == tmp_path / "survey.db"


@pytest.mark.parametrize("url", ["mysql://u:hunter2@h/d", "postgresql://u:hunter2@h:port/d"])
def test_invalid_url_error_omits_the_password(url):
    with pytest.raises(InputError, match="postgresql://") as error:
        create_engine(url)
    assert "hunter2" not in str(error.value)
