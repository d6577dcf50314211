"""Timing and printing helpers."""

import statistics
import time
from collections.abc import Callable


def median_seconds(function: Callable[[], object], repeats: int, warmup_count: int = 1) -> float:
    """Return the median duration of `repeats` calls of `function`, after `warmup_count` calls."""
    durations = []
    for _ in range(warmup_count + repeats):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations[warmup_count:])


def format_percentiles(durations: list[float]) -> str:
    """Format the median and 95th percentile of `durations`, which are in seconds."""
    median, high = statistics.median(durations), statistics.quantiles(durations, n=20)[-1]
    return f"median {1000 * median:.0f} ms, 95th percentile {1000 * high:.0f} ms"


def print_result(label: str, result: str) -> None:
    print(f"{label:<58} {result}", flush=True)
