"""Runs the project's commands and its app as subprocesses."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

import httpx

ROOT = Path(__file__).parent.parent
PROJECT_VARIABLE_PREFIXES = ("SURVEY_", "GRADIO_", "SPACE_", "STACKGAN_CHECKPOINTS", "PYTHONPATH")
# No keep-alive: a pooled connection would outlive a killed server.
HTTP_CLIENT = httpx.Client(
    timeout=60, limits=httpx.Limits(max_connections=None, max_keepalive_connections=0)
)


def find_free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def build_environment(**overrides: str) -> dict[str, str]:
    """Return `os.environ` without the project's settings, updated with `overrides`."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(PROJECT_VARIABLE_PREFIXES)
    }
    return inherited | overrides


def wait_until[T](predicate: Callable[[], T | None], timeout_seconds: float = 120) -> T:
    """Poll `predicate`, and return its first truthy result."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{predicate} was still false after {timeout_seconds} s")
        time.sleep(0.05)
    return result


def run_python(
    *args: object, env: Mapping[str, str] | None = None, cwd: Path = ROOT
) -> subprocess.CompletedProcess[str]:
    """Run the interpreter with `args` and the extra variables `env`, capturing its output."""
    return subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        env=build_environment(**env or {}),
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=900,
    )


class AppProcess:
    """`python app.py *args` on a free loopback port. Leaving the context sends SIGKILL."""

    def __init__(
        self, *args: object, env: Mapping[str, str] | None = None, cwd: Path = ROOT
    ) -> None:
        port = find_free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.command = [sys.executable, "app.py", "--host", "127.0.0.1", "--port", str(port)]
        self.command += map(str, args)
        self.env = build_environment(**env or {})
        self.cwd = cwd

    def _is_serving(self) -> bool:
        if self.process.poll() is not None:
            raise ChildProcessError(f"exit status {self.process.returncode}")
        try:
            return HTTP_CLIENT.get(self.url).is_success
        except httpx.TransportError:
            return False

    def start(self) -> Self:
        with tempfile.TemporaryFile("w+") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.cwd, env=self.env, stdout=log, stderr=log
            )
            try:
                wait_until(self._is_serving, timeout_seconds=180)
            except (ChildProcessError, TimeoutError) as error:
                self.kill()
                log.seek(0)
                raise RuntimeError(f"The app did not start:\n{log.read()}") from error
        return self

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
