"""Stopping the app while it starts."""

import subprocess

from harness.processes import AppProcess, wait_until


def test_sigterm_during_startup_exits_without_a_traceback(tmp_path):
    database = tmp_path / "survey.db"
    app = AppProcess("--db", database)
    with subprocess.Popen(app.command, cwd=app.cwd, env=app.env, stderr=subprocess.PIPE) as process:
        try:
            wait_until(database.exists)
            process.terminate()
            _, log = process.communicate(timeout=120)
        finally:
            process.kill()
    assert b"Traceback" not in log
    assert process.returncode == 0
