"""Reads votes from any source: a database, a file, an HTTP URL or a DataFrame."""

import tempfile
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import pandas as pd
lazy import httpx2

from stackgan.errors import InputError
from survey.analysis.study_votes import read_study_votes
from survey.models import Votes
from survey.storage.engine import get_sqlite_path
from survey.storage.table_cells import MAX_FILE_MEBIBYTES
from survey.storage.table_votes import TableOptions, read_table_votes

DOWNLOAD_TIMEOUT_SECONDS = 30

type Source = str | Path | pd.DataFrame


def is_sqlite_file(path: Path) -> bool:
    """Return whether the existing file at `path` is an SQLite database."""
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _download_file(url: str, path: Path) -> None:
    request = httpx2.stream("GET", url, follow_redirects=True, timeout=DOWNLOAD_TIMEOUT_SECONDS)
    try:
        with request as response, path.open("wb") as file:
            if response.is_error:
                raise InputError(f"Cannot download {path.name}: HTTP {response.status_code}.")
            for chunk in response.iter_bytes():
                file.write(chunk)
                if file.tell() > MAX_FILE_MEBIBYTES * 1024**2:
                    raise InputError(f"{path.name} is over {MAX_FILE_MEBIBYTES:,} MiB, the limit.")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise InputError(f"Cannot download {path.name}: {error}") from error


def _read_table(table: Path | pd.DataFrame, study_name: str | None, options: TableOptions) -> Votes:
    if study_name:
        raise InputError("--study is for a database, and these votes are a table. Omit it.")
    return read_table_votes(table, options)


def _read_source(source: Source, study_name: str | None, options: TableOptions) -> Votes:
    if isinstance(source, pd.DataFrame):
        return _read_table(source, study_name, options)
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        with tempfile.TemporaryDirectory() as directory:
            download_path = Path(directory, PurePosixPath(urlsplit(source).path).name or "votes")
            _download_file(source, download_path)
            if is_sqlite_file(download_path):
                raise InputError(f"{download_path.name} is a database. Download it first.")
            return _read_table(download_path, study_name, options)
    path = get_sqlite_path(source)
    if path and path.is_file() and not is_sqlite_file(path):
        return _read_table(path, study_name, options)
    votes = read_study_votes(source, study_name)
    if options != TableOptions():
        raise InputError("Column names and choice values are for a table, not for a database.")
    return votes


def load_votes(
    source: Source, study_name: str | None, options: TableOptions, reference: str | None = None
) -> Votes:
    """Return the votes of `source`.

    Args:
        source: A database's path or URL, a table's path or HTTP URL, or a DataFrame.
        study_name: The study, if `source` is a database with several.
        options: How to read `source`, if it is a table.
        reference: The model to compare with each of the others, in place of the source's own.
    """
    votes = _read_source(source, study_name, options)
    return votes if reference is None else replace(votes, reference=reference)
