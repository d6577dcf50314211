"""The options of one invocation of training."""

import math
import platform
import shutil
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from stackgan.config import TrainingConfig
from stackgan.model import Model
from stackgan.regularisers import Term
from stackgan.training.distributed import DistributedContext

# Compilation takes minutes, which a run of fewer thousand images does not recover.
MIN_COMPILE_KIMG = {"cpu": 40, "cuda": 2000}


@dataclass(frozen=True)
class RunConfig:
    """Trains `config`, regularised by `terms`, in `run_directory`, on the device of `context`."""

    config: TrainingConfig
    terms: tuple[Term, ...]
    context: DistributedContext
    run_directory: Path
    save_interval_seconds: float = 180
    use_compile: bool | None = False  # None selects `should_compile`
    init_model: Model | None = None  # the warm start
    init_source: str = ""  # how the user named `init_model`

    def get_global_batch_size(self, stage: int) -> int:
        """Return the number of images in one step of `stage`, over all processes."""
        return self.config.batch_sizes[stage - 1] * self.context.world_size

    def get_step_count(self, stage: int, kimg: float) -> int:
        """Return the number of steps in which `stage` sees `kimg` thousand images."""
        return math.ceil(round(kimg * 1000, 6) / self.get_global_batch_size(stage))

    def should_compile(self, total_kimg: float) -> bool:
        """Return whether to use `torch.compile` for a run of `total_kimg` thousand images."""
        if self.use_compile is not None:
            return self.use_compile
        has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
        has_toolchain = platform.system() == "Linux" and has_headers and bool(shutil.which("g++"))
        return has_toolchain and total_kimg >= MIN_COMPILE_KIMG[self.context.device.type]
