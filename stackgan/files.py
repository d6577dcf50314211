"""Atomic file writes: after a crash, a file has either its old content or its new content."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block succeeds."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory. Name a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield temp_path
        with temp_path.open("rb+") as file:
            os.fsync(file.fileno())
        temp_path.replace(path)
    finally:
        temp_path.unlink(missing_ok=True)
