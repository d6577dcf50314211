"""200 concurrent simulated raters, and a SIGKILL halfway. Fails on a lost or duplicated vote."""

import argparse
import random
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx
import sqlalchemy as sa

from benchmarks.common import format_percentiles, print_result
from harness.processes import AppProcess, run_python, wait_until
from harness.proxy import proxy_database
from harness.raters import SimulatedRater
from survey.storage.engine import connect_read_only
from survey.storage.schema import raters, trials

PAIRS_PER_RATER = 20  # in examples/paper.toml
MAX_ATTEMPTS = 10

type VoteRow = tuple[str, int, str]  # token, position, choice


@dataclass
class LoadGenerator:
    """Runs sessions, and records what the server acknowledged."""

    fetch_images: bool
    acknowledged_votes: list[VoteRow] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)
    restart_lock: threading.Lock = field(default_factory=threading.Lock)

    def retry_request[T](self, send_request: Callable[[], T]) -> T:
        for _ in range(MAX_ATTEMPTS):
            try:
                return send_request()
            except httpx.HTTPError as error:
                self.errors.append(error)
                with self.restart_lock:  # retrying meanwhile would slow the restart
                    pass
        raise TimeoutError(f"A request failed {MAX_ATTEMPTS} times: {self.errors[-1]}")

    def run_session(self, url: str) -> None:
        # A keep-alive connection per rater, as in a browser. Plain HTTP needs no certificates.
        with httpx.Client(timeout=60, verify=False) as client:
            self._answer_trials(SimulatedRater(url, client))

    def _answer_trials(self, rater: SimulatedRater) -> None:
        progress = self.retry_request(rater.start_session)
        while progress["stage"] == "trial":
            position = progress["position"]
            if self.fetch_images:
                self.retry_request(partial(rater.post, "pair", position=position))
            choice = random.choice(["left", "right"])
            started_at = time.perf_counter()
            progress = self.retry_request(partial(rater.submit_vote, position, choice))
            self.latencies.append(time.perf_counter() - started_at)
            self.acknowledged_votes.append((rater.token, position, choice))


def run_with_crash(load: LoadGenerator, database: str, rater_count: int) -> float:
    """Run `rater_count` sessions through one SIGKILL. Return the server's uptime in seconds."""
    with (
        AppProcess("--db", database, "--study", "paper") as app,
        ThreadPoolExecutor(rater_count) as pool,
    ):
        started_at = time.perf_counter()
        futures = [pool.submit(load.run_session, app.url) for _ in range(rater_count)]
        halfway_count = rater_count * PAIRS_PER_RATER // 2
        wait_until(lambda: len(load.acknowledged_votes) >= halfway_count, timeout_seconds=600)
        with load.restart_lock:
            app.kill()
            killed_at = time.perf_counter()
            app.start()
        downtime = time.perf_counter() - killed_at
        for future in futures:
            future.result()
        return time.perf_counter() - started_at - downtime


def read_stored_votes(database: str) -> list[VoteRow]:
    query = sa.select(raters.c.token, trials.c.position, trials.c.choice).join(raters)
    with connect_read_only(database) as connection:
        return sorted(map(tuple, connection.execute(query)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raters", type=int, default=200)
    parser.add_argument("--db", help="an empty PostgreSQL database's URL (default: SQLite)")
    parser.add_argument("--latency-ms", type=float, default=0, help="round trip added to --db")
    parser.add_argument("--images", action="store_true", help="fetch each pair before its vote")
    args = parser.parse_args()
    if args.latency_ms and not args.db:
        parser.error("--latency-ms needs --db")
    load = LoadGenerator(fetch_images=args.images)
    with tempfile.TemporaryDirectory() as directory, ExitStack() as exit_stack:
        database = args.db or str(Path(directory, "simulated.db"))
        create_command = "survey", "create", "examples/paper.toml", "--db", database
        run_python("-m", *create_command).check_returncode()
        app_database = database
        if args.latency_ms:
            proxy = proxy_database(database, args.latency_ms / 1000)
            app_database, _ = exit_stack.enter_context(proxy)
        uptime = run_with_crash(load, app_database, args.raters)
        stored_votes = read_stored_votes(database)
    print_result(
        "Votes acknowledged, stored",
        f"{len(load.acknowledged_votes):,}, {len(stored_votes):,} ({len(load.errors):,} retries)",
    )
    print_result(
        "Votes per second, with no pause between them",
        f"{len(stored_votes) / uptime:.0f} ({format_percentiles(load.latencies)})",
    )
    expected_count = PAIRS_PER_RATER * args.raters
    if stored_votes != sorted(load.acknowledged_votes) or len(stored_votes) != expected_count:
        raise SystemExit("A vote was lost, changed or duplicated.")


if __name__ == "__main__":
    main()
