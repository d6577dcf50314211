"""This process's device, and its rank under torchrun."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

from stackgan.runtime import configure_malloc, get_default_device, supports_bfloat16

# The other ranks wait at a barrier while rank 0 downloads and decodes the dataset.
COLLECTIVE_TIMEOUT = timedelta(hours=2)


@dataclass(frozen=True)
class DistributedContext:
    """A training process on `device`, with `rank` among `world_size` processes."""

    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main_process(self) -> bool:
        return self.rank == 0

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if supports_bfloat16(self.device) else torch.float32

    @property
    def device_description(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            name = f"CPU, {torch.get_num_threads()} thread(s)"
        return f"{name}, {str(self.dtype).removeprefix('torch.')}"

    def autocast(self) -> torch.autocast:
        """Return a mixed-precision context, which is enabled if the device has bfloat16."""
        return torch.autocast(self.device.type, torch.bfloat16, supports_bfloat16(self.device))

    def log(self, message: str) -> None:
        """Print `message` in the main process only."""
        if self.is_main_process:
            print(message, flush=True)

    def all_reduce_mean(self, values: Tensor) -> Tensor:
        """Return the mean of `values` over all processes. Every process must call this."""
        if self.world_size > 1:
            dist.all_reduce(values)
        return values / self.world_size

    def barrier(self) -> None:
        """Wait for all processes."""
        if self.world_size > 1:
            dist.barrier()

    @contextmanager
    def main_process_first(self) -> Iterator[None]:
        """Run the block in the main process before the others, which then reuse its files."""
        if not self.is_main_process:
            self.barrier()
        yield
        if self.is_main_process:
            self.barrier()


@contextmanager
def init_distributed() -> Iterator[DistributedContext]:
    """Select a device, and join torchrun's process group if there is one."""
    configure_malloc()
    device = get_default_device(int(os.environ.get("LOCAL_RANK", 0)))
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield DistributedContext(device)
        return
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=COLLECTIVE_TIMEOUT)
    try:
        yield DistributedContext(device, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
