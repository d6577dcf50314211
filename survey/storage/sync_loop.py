"""Keeps a Mirror current from a background thread."""

import logging
import threading
import time
from typing import Self

from stackgan.errors import InputError
from survey.storage.mirror import Mirror

SYNC_INTERVAL_SECONDS = 30
RETRY_DELAY_SECONDS = 5
SHUTDOWN_TIMEOUT_SECONDS = 20

logger = logging.getLogger(__name__)


class SyncLoop:
    """Syncs `mirror` on entry, on request, every SYNC_INTERVAL_SECONDS, and on exit."""

    def __init__(self, mirror: Mirror) -> None:
        self.mirror = mirror
        self._synced_at = 0.0
        self._stopped_at = float("inf")
        self._sync_requested = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def is_synced_through(self, timestamp: float) -> bool:
        """Return whether the bucket has all commits before `timestamp`. If not, request a sync.

        `timestamp` is a `time.monotonic()` value.
        """
        is_synced = self._synced_at > timestamp
        if not is_synced:
            self._sync_requested.set()
        return is_synced

    def _run(self) -> None:
        while self._synced_at <= self._stopped_at:
            self._sync_requested.wait(SYNC_INTERVAL_SECONDS)
            self._sync_requested.clear()
            started_at = time.monotonic()
            try:
                self.mirror.push(force=False)
                self._synced_at = started_at
            except InputError as error:
                logger.error("Completion codes are withheld until votes are mirrored. %s", error)
                time.sleep(RETRY_DELAY_SECONDS)
                self._sync_requested.set()
        self.mirror.close()

    def __enter__(self) -> Self:
        self.mirror.push()  # always uploads, which verifies write access before any vote
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped_at = time.monotonic()
        self._sync_requested.set()
        self._thread.join(SHUTDOWN_TIMEOUT_SECONDS)
        if self._thread.is_alive():
            logger.error(
                "The last upload did not finish in %s s. Run `python -m survey push %s --db %s`.",
                SHUTDOWN_TIMEOUT_SECONDS,
                self.mirror.bucket,
                self.mirror.database,
            )
