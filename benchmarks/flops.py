"""Floating-point operation counts, and the hardware's peak rate."""

from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.common import median_seconds


def count_gigaflops(function: Callable[[], object]) -> float:
    """Return the GFLOP in the convolutions and matrix products of one call of `function`."""
    with torch.compiler.set_stance("force_eager"), FlopCounterMode(display=False) as counter:
        function()
    return counter.get_total_flops() / 1e9


def measure_peak_gigaflops(device: torch.device, dtype: torch.dtype) -> float:
    """Return the GFLOP per second of a large matrix product in `dtype` on `device`."""
    size = 2048 if device.type == "cpu" else 8192
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    return 2 * size**3 / median_seconds(lambda: (matrix @ matrix)[0, 0].item(), 9) / 1e9
