"""Replicates an SQLite survey database to a private Hugging Face Storage Bucket.

A bucket has no locks or conditional writes, so no file in it is ever overwritten. A writer merges
every snapshot into its database, uploads the result under a new name, and only then deletes the
snapshots that it merged. A deleted snapshot is therefore always contained in a newer one, whatever
the order of concurrent writers. A bucket keeps no versions, so deletion removes withdrawn votes.
"""

import re
import secrets
import sqlite3
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from huggingface_hub import BucketFile, HfApi
from huggingface_hub.errors import EntryNotFoundError

from stackgan.errors import InputError
from stackgan.hub_requests import TransferRunner, get_status_code, run_with_retries
from survey.storage import sqlite
from survey.storage.merge import check_study_names, merge_database

LEGACY_SNAPSHOT_NAME = "survey.db"  # release 0.3.0 overwrites this one file
SNAPSHOT_NAME_PATTERN = re.compile(r"survey(-[0-9a-f]{32})?\.db")


class SnapshotReplacedError(Exception):
    """Another writer deleted a snapshot after it was listed. Retrying lists its successor."""


class Mirror:
    """Merges the SQLite file `database` with `bucket` ("owner/name"). Not thread-safe."""

    def __init__(self, bucket: str, database: Path) -> None:
        self.bucket = bucket
        self.database = database
        self.api = HfApi()
        self._transfers = TransferRunner()
        self._merged_names: set[str] = set()
        # A snapshot's name, and the data version of `database` up to which it is complete.
        self._complete_snapshot: tuple[str, int] | None = None

    @cached_property
    def _version_connection(self) -> sqlite3.Connection:
        return sqlite.connect(self.database, "ro")

    def _get_data_version(self) -> int:
        """Return a number that changes whenever another connection commits."""
        return self._version_connection.execute("PRAGMA data_version").fetchone()[0]

    def _download_snapshot(self, snapshot: BucketFile, directory: str) -> Path:
        path = Path(directory, snapshot.path)
        download = partial(self.api.download_bucket_files, self.bucket, [(snapshot, path)])
        try:
            self._transfers.run_transfer(download, snapshot.size)
        except Exception as error:
            if isinstance(error, EntryNotFoundError) or get_status_code(error) == 404:
                raise SnapshotReplacedError(snapshot.path) from error
            raise
        return path

    def _merge_snapshots(self) -> list[str]:
        """Merge the bucket's snapshots into the database, and return their names."""
        snapshots = [
            entry
            for entry in self.api.list_bucket_tree(self.bucket, recursive=False)
            if isinstance(entry, BucketFile) and SNAPSHOT_NAME_PATTERN.fullmatch(entry.path)
        ]
        with tempfile.TemporaryDirectory() as temp_directory:
            paths = [
                self._download_snapshot(snapshot, temp_directory)
                for snapshot in snapshots
                if snapshot.path not in self._merged_names or snapshot.path == LEGACY_SNAPSHOT_NAME
            ]
            # Only at first contact: a later conflict must not stop a running app's uploads.
            if paths and not self._merged_names:
                check_study_names(self.database, paths)
            for path in paths:
                merge_database(path, self.database)
                self._merged_names.add(path.name)
                # Recognizing a complete snapshot keeps two idle apps from uploading in turn.
                data_version = self._get_data_version()
                if not merge_database(self.database, path):
                    self._complete_snapshot = path.name, data_version
        return [snapshot.path for snapshot in snapshots]

    def _upload_snapshot(self) -> None:
        if not self.api.bucket_info(self.bucket).private:
            raise InputError(
                f"The bucket {self.bucket} is public. Make it private, or name another."
            )
        name = f"survey-{secrets.token_hex(16)}.db"
        data_version = self._get_data_version()
        with tempfile.TemporaryDirectory() as temp_directory:
            path = Path(temp_directory, name)
            sqlite.write_snapshot(self.database, path)
            upload = partial(self.api.batch_bucket_files, self.bucket, add=[(path, name)])
            self._transfers.run_transfer(upload, path.stat().st_size)
        self._merged_names.add(name)
        self._complete_snapshot = name, data_version

    def _push(self, force: bool) -> None:
        names = self._merge_snapshots()
        is_current = len(names) == 1 and self._complete_snapshot == (
            names[0],
            self._get_data_version(),
        )
        if force or not is_current:
            self._upload_snapshot()
            # A separate request: a batch is not atomic, and could delete without adding.
            self.api.batch_bucket_files(self.bucket, delete=names)

    def _run_with_retries[T](self, operation: Callable[[], T]) -> T:
        def run_operation() -> T:
            try:
                return operation()
            except sqlite3.Error as error:
                raise InputError(
                    f"Cannot sync the database with the bucket {self.bucket}: {error}"
                ) from error

        return run_with_retries(run_operation, f"Cannot use the bucket {self.bucket}.", "write")

    def create_bucket(self) -> None:
        """Create the bucket as private, unless it exists."""
        create = partial(self.api.create_bucket, self.bucket, private=True, exist_ok=True)
        self._run_with_retries(create)

    def pull(self) -> bool:
        """Merge the bucket into the database. Return whether the bucket has a snapshot."""
        return bool(self._run_with_retries(self._merge_snapshots))

    def push(self, force: bool = True) -> None:
        """Pull, then replace the snapshots with one. Without `force`, only if they are outdated."""
        self._run_with_retries(partial(self._push, force))

    def close(self) -> None:
        """Close the connection to the database."""
        self._version_connection.close()
