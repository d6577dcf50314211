"""Train a two-stage StackGAN. Run the same command again to resume."""

import argparse
import math
import sys
from pathlib import Path

from stackgan.config import PRESETS
from stackgan.errors import InputError
from stackgan.regularisers import REGULARISERS
from stackgan.training.weight_argument import add_weight_argument
lazy from stackgan.training.distributed import init_distributed
lazy from stackgan.training.objective import get_regulariser_name
lazy from stackgan.training.options import TrainingOptions, resolve_options
lazy from stackgan.training.pipeline import train

STAGE_METAVARS = ("STAGE1", "STAGE2")
MIN_BATCH_SIZE = 4  # the consistency terms use a quarter of the batch


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the command line."""
    parser = argparse.ArgumentParser(prog="train.py", description=__doc__)
    parser.add_argument(
        "--reg",
        required=True,
        help=f"the regulariser: {', '.join(REGULARISERS)}, or FILE.py:NAME for your own terms",
    )
    add_weight_argument(parser)
    parser.add_argument(
        "--preset",
        choices=PRESETS,
        help="networks and schedule (default: gpu on a GPU, fast on a CPU)",
    )
    parser.add_argument(
        "--init",
        metavar="MODEL",
        help="start from this model's weights: none, icr, iccr, a directory or a Hub id",
    )
    parser.add_argument(
        "--data", type=Path, default=Path("data"), help="CUB or your own images (default: data)"
    )
    parser.add_argument(
        "--holdout",
        type=float,
        metavar="FRACTION",
        help="of your own images, to keep for evaluation (default: 0.1)",
    )
    parser.add_argument("--out", type=Path, help="the run's directory (default: runs/<reg>)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--kimg",
        type=float,
        nargs=2,
        metavar=STAGE_METAVARS,
        help="thousands of images to train on (default: the preset's)",
    )
    parser.add_argument(
        "--batch", type=int, nargs=2, metavar=STAGE_METAVARS, help="batch size per process"
    )
    parser.add_argument(
        "--save-every", type=float, default=180, metavar="SECONDS", help="(default: 180)"
    )
    parser.add_argument(
        "--compile",
        action=argparse.BooleanOptionalAction,
        help="use torch.compile (default: for long runs, on Linux with g++)",
    )
    return parser


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    """Parse `argv`, and exit with a usage message if a value is out of range."""
    parser = build_parser()
    args = parser.parse_args(argv)
    if not 0 <= args.seed < 2**32:
        parser.error(f"--seed must be from 0 to {2**32 - 1}, not {args.seed}")
    if args.batch and min(args.batch) < MIN_BATCH_SIZE:
        parser.error(f"--batch must be {MIN_BATCH_SIZE} or more, not {min(args.batch)}")
    if not 0 <= (args.holdout or 0) < 1:
        parser.error(f"--holdout must be from 0 to below 1, not {args.holdout}")
    for stage, kimg in enumerate(args.kimg or [], 1):
        keeps_stage1 = args.init and stage == 1 and kimg == 0
        if not (0.001 <= kimg < math.inf or keeps_stage1):
            parser.error(f"--kimg must be 0.001 or more (or 0 for Stage I with --init), not {kimg}")
    return args


def main(argv: list[str] | None = None) -> None:
    """Run the command line `argv`, which defaults to `sys.argv`."""
    args = parse_arguments(argv)
    options = TrainingOptions(
        reg=args.reg,
        run_directory=args.out or Path("runs", get_regulariser_name(args.reg)),
        seed=args.seed,
        preset=args.preset,
        batch_sizes=args.batch and tuple(args.batch),
        holdout_fraction=args.holdout,
        init_source=args.init,
        weights=dict(args.weight),
        save_interval_seconds=args.save_every,
        use_compile=args.compile,
    )
    try:
        with init_distributed() as context:
            train(resolve_options(options, context), args.data, args.kimg and tuple(args.kimg))
    except (InputError, FloatingPointError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Stopped. Run the same command to resume.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
