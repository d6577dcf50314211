"""Image generation on one thread, through Python and the command line, beside StackGAN's."""

import statistics
import tempfile
from pathlib import Path

import torch

import stackgan
from benchmarks.common import median_seconds, print_result
from benchmarks.flops import count_gigaflops, measure_peak_gigaflops
from harness.processes import run_python
from stackgan.networks import paper_generators
from stackgan.networks.generators import run_generators
from survey.design import DEFAULT_CAPTIONS_PATH


def measure_single_image(model: stackgan.Model, caption: str) -> None:
    """Time `model` and the published generators in alternating rounds, under the same load."""
    baseline = [
        paper_generators.Stage1Generator().eval(),
        paper_generators.Stage2Generator().eval(),
    ]
    noise = baseline[0].sample_noise(1, torch.Generator())
    text_embedding, keypoints = torch.randn(1, 128), torch.zeros(1, 8, 2)

    @torch.inference_mode()
    def run_baseline() -> None:  # untrained weights cost the same
        run_generators(baseline, text_embedding, keypoints, noise)

    def run_model() -> None:
        model.generate(caption)

    rounds = [(median_seconds(run_baseline, 3), median_seconds(run_model, 20)) for _ in range(7)]
    baseline_seconds, seconds = map(statistics.median, zip(*rounds, strict=True))
    print_result("StackGAN's published generators, 1 image", f"{baseline_seconds * 1000:.1f} ms")
    speedup = baseline_seconds / seconds
    print_result("Python, 1 caption", f"{seconds * 1000:.1f} ms ({speedup:.1f} times faster)")
    gigaflops = count_gigaflops(run_model)
    peak = measure_peak_gigaflops(model.device, torch.float32)
    print_result(
        f"Rate for {gigaflops:.2f} GFLOP",
        f"{gigaflops / seconds / peak:.0%} of a matrix product's {peak:.0f} GFLOP/s",
    )


def measure_command(captions: list[str]) -> float:
    """Return the seconds that `python -m stackgan generate` takes for `captions`."""
    with tempfile.TemporaryDirectory() as temp_directory:
        captions_path = Path(temp_directory, "captions.txt")
        captions_path.write_text("\n".join(captions))
        options = "--captions", captions_path, "--out", Path(temp_directory, "out")

        def run_command() -> None:
            environment = {"OMP_NUM_THREADS": "1"}
            run_python("-m", "stackgan", "generate", *options, env=environment).check_returncode()

        return median_seconds(run_command, 1, 0)


def main() -> None:
    torch.set_num_threads(1)
    captions = DEFAULT_CAPTIONS_PATH.read_text().splitlines() * 10
    model = stackgan.load("iccr")
    measure_single_image(model, captions[0])
    seconds = median_seconds(lambda: model.generate(captions), 1, 0)
    print_result(f"Python, {len(captions):,} captions", f"{seconds:.1f} s")
    for count in 1, len(captions):
        seconds = measure_command(captions[:count])
        print_result(f"Command line, {count:,} caption(s)", f"{seconds:.1f} s")


if __name__ == "__main__":
    main()
