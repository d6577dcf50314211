"""Deferred handling of Ctrl-C and SIGTERM."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def capture_stop_signals() -> Iterator[threading.Event]:
    """Yield an event that SIGINT and SIGTERM set, so that a step can finish and be saved."""
    stop_event = threading.Event()
    with ExitStack() as exit_stack:
        if threading.current_thread() is threading.main_thread():
            for signal_number in signal.SIGINT, signal.SIGTERM:
                previous_handler = signal.signal(signal_number, lambda *_: stop_event.set())
                exit_stack.callback(signal.signal, signal_number, previous_handler)
        yield stop_event
