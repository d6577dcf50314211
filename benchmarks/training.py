"""Training throughput for each stage and regulariser. Set OMP_NUM_THREADS=1 to time one core."""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import torch

from benchmarks.common import median_seconds, print_result
from benchmarks.flops import count_gigaflops, measure_peak_gigaflops
from stackgan.config import PRESETS
from stackgan.data.cache import compute_fingerprint, get_image_cache
from stackgan.data.dataset import read_dataset
from stackgan.data.loader import BatchLoader
from stackgan.networks.conditioning import TEXT_DIM
from stackgan.networks.factory import create_generator
from stackgan.regularisers import REGULARISERS
from stackgan.training.distributed import init_distributed
from stackgan.training.run_config import RunConfig
from stackgan.training.text_encoder import list_captions
from stackgan.training.trainer import Trainer


def measure_trainer(trainer: Trainer) -> str:
    """Format the throughput of `trainer`. A GPU is timed as it trains, with steps queued."""
    step_count = 1 if trainer.loader.device.type == "cpu" else 5

    def run_steps() -> None:
        metrics = [trainer.train_step() for _ in range(step_count)]
        metrics[-1]["loss G/kl"].item()  # waits for the device

    rate = step_count * trainer.batch_size / median_seconds(run_steps, 15, warmup_count=4)
    gigaflops = count_gigaflops(lambda: trainer.forward_backward(*trainer.sample_inputs()))
    return f"{rate:.1f} images/s, {gigaflops / trainer.batch_size:.2f} GFLOP each"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--preset", choices=PRESETS, default="fast")
    parser.add_argument("--reg", nargs="+", default=list(REGULARISERS), choices=REGULARISERS)
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()
    records = read_dataset(args.data)
    cache = get_image_cache(records, compute_fingerprint(records), PRESETS[args.preset])
    with init_distributed() as context, tempfile.TemporaryDirectory() as temp_directory:
        embeddings = torch.randn(len(list_captions(records)), TEXT_DIM, device=context.device)
        stage1_generator = create_generator(args.preset, 1).to(context.device)
        stage1_generator.eval().requires_grad_(False)
        for stage, reg in product((1, 2), args.reg):
            torch.compiler.reset()
            config = PRESETS[args.preset].model_copy(update={"reg": reg})
            run = RunConfig(
                config, REGULARISERS[reg], context, Path(temp_directory), use_compile=args.compile
            )
            loader = BatchLoader(records, cache, embeddings, stage)
            trainer = Trainer(run, loader, [stage1_generator] if stage == 2 else [])
            print_result(f"Stage {'I' * stage}, {reg}", measure_trainer(trainer))
        peak = measure_peak_gigaflops(context.device, context.dtype)
        print_result("A large matrix product", f"{peak:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
