"""Capture and replay of a step's forward and backward passes as one CUDA graph.

They consist of thousands of small kernels, which a GPU runs faster than Python launches them.
"""

import gc
from collections.abc import Callable

import torch
from torch import Tensor

from stackgan.data.loader import Batch

WARMUP_PASS_COUNT = 2  # in which cuDNN and the compiler select their kernels

type ForwardBackward = Callable[[Batch, torch.Generator], dict[str, Tensor]]


class CUDAGraphRunner:
    """A drop-in replacement for `forward_backward` that replays a graph of its first call.

    Each call overwrites the previous call's outputs and gradients. The `rng` argument must be
    the device's default generator, which the graph reads, and must be freshly seeded.
    """

    def __init__(self, forward_backward: ForwardBackward) -> None:
        self.forward_backward = forward_backward
        self.graph = torch.cuda.CUDAGraph()
        self.static_batch: Batch | None = None
        self.static_outputs: dict[str, Tensor] = {}

    def _capture(self, batch: Batch, rng: torch.Generator) -> None:
        seed = rng.initial_seed()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARMUP_PASS_COUNT):
                self.forward_backward(batch, rng)
        gc.collect()  # destroying the previous stage's graph during the capture would invalidate it
        with torch.cuda.graph(self.graph, stream=stream):
            self.static_outputs = self.forward_backward(batch, rng)
        rng.manual_seed(seed)

    def __call__(self, batch: Batch, rng: torch.Generator) -> dict[str, Tensor]:
        if self.static_batch is None:
            self._capture(batch, rng)
            self.static_batch = batch
        for static_tensor, tensor in zip(self.static_batch, batch, strict=True):
            static_tensor.copy_(tensor)
        self.graph.replay()
        return self.static_outputs
