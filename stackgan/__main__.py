"""Generate images, evaluate models, run an experiment, or publish models."""

import argparse
import sys
from pathlib import Path

from stackgan.errors import InputError
from stackgan.names import DISPLAY_NAMES
from stackgan.training.weight_argument import add_weight_argument
lazy from stackgan.data.caption_files import CAPTION_FILE_SUFFIXES, read_caption_file
lazy from stackgan.evaluation.evaluator import Evaluator
lazy from stackgan.evaluation.reference import load_reference
lazy from stackgan.evaluation.report import evaluate_entries, list_manifests, open_entries
lazy from stackgan.experiment.grid import build_grid
lazy from stackgan.experiment.pipeline import run_experiment
lazy from stackgan.experiment.report import format_markdown
lazy from stackgan.image_export import find_unused_directory, save_images
lazy from stackgan.loading import load, load_models
lazy from stackgan.publishing import upload_models, write_repository
lazy from stackgan.runtime import configure_malloc


def run_generate(args: argparse.Namespace) -> None:
    """Run the `generate` command with the parsed `args`."""
    if len(args.caption) == 1 and args.caption[0].lower().endswith(CAPTION_FILE_SUFFIXES):
        raise InputError(f"To read a file of captions, write --captions {args.caption[0]}.")
    if len(args.caption) > 1 and not any(" " in caption for caption in args.caption):
        raise InputError(
            f'Each argument is one caption, so quote it: "{" ".join(args.caption)}". '
            "For several one-word captions, use --captions FILE."
        )
    captions = args.caption + (read_caption_file(args.captions) if args.captions else [])
    captions = [caption for caption in captions for _ in range(args.noises)]
    output_directory = args.out or find_unused_directory()
    model = load(args.model)
    save_images(model, captions, output_directory, args.seed, args.truncation, args.stage1)
    print(f"Wrote {len(captions):,} image(s) to {output_directory}")


def run_evaluate(args: argparse.Namespace) -> None:
    """Run the `evaluate` command with the parsed `args`."""
    if args.samples < 2 or args.trials < 1:
        raise InputError(
            f"--samples must be 2 or more and --trials 1 or more, not {args.samples} and "
            f"{args.trials}."
        )
    if args.write_captions and args.write_captions.exists():
        raise InputError(f"{args.write_captions} exists. Name a new file with --write-captions.")
    configure_malloc()
    entries = open_entries(args.source or list(DISPLAY_NAMES))
    reference = load_reference(args.data, list_manifests(entries))
    evaluator = Evaluator(reference, args.samples, args.trials)
    if args.write_captions:
        lines = [" ".join(caption.split()) + "\n" for caption in evaluator.sample_captions()]
        args.write_captions.write_text("".join(lines))
        print(
            f"Generate one image for each of the {len(lines):,} lines of "
            f"{args.write_captions}, in order."
        )
        return
    print(evaluate_entries(entries, evaluator, args.out, args.store))
    print(f"The table, figure and sample grids are in {args.out}")


def run_experiment_command(args: argparse.Namespace) -> None:
    """Run the `experiment` command with the parsed `args`."""
    if args.samples < 2:
        raise InputError(f"--samples must be 2 or more, not {args.samples}.")
    if args.jobs is not None and args.jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {args.jobs}.")
    configure_malloc()
    weights = dict(args.weight)
    trainings = build_grid(args.regs, args.seeds, weights, args.train_options, args.out / "runs")
    print(format_markdown(run_experiment(trainings, args.out, args.jobs, args.samples)))
    print(f"The results are in {args.out}. Try: python app.py --checkpoints {args.out / 'runs'}")


def run_publish(args: argparse.Namespace) -> None:
    """Run the `publish` command with the parsed `args`."""
    if not (args.repo or args.dry_run):
        raise InputError("Name a Hub repository, as owner/name, or give --dry-run DIRECTORY.")
    models = load_models(args.checkpoints, DISPLAY_NAMES)
    if args.dry_run:
        write_repository(models, args.dry_run, args.space)
        print(f"Wrote {args.dry_run}")
    else:
        print(upload_models(models, args.repo, args.space, args.private))


def _configure_generate_parser(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(handler=run_generate)
    parser.add_argument("caption", nargs="*", help="each in quotes")
    parser.add_argument(
        "--captions", type=Path, metavar="FILE", help="text, CSV, TSV or JSON Lines"
    )
    parser.add_argument(
        "--model", default="iccr", help="none, icr, iccr (default), a directory or a Hub id"
    )
    parser.add_argument(
        "--out", type=Path, help="a new directory (default: pictures, pictures-2, ...)"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--truncation", type=float, default=1.0, help="0 to 1; lower is more typical (default: 1)"
    )
    parser.add_argument(
        "--noises",
        type=int,
        default=1,
        choices=range(1, 101),
        metavar="N",
        help="images per caption",
    )
    parser.add_argument(
        "--stage1", action="store_true", help="also write Stage I's images, to <out>-stage1"
    )


def _configure_evaluate_parser(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(handler=run_evaluate)
    parser.add_argument(
        "source",
        nargs="*",
        help="a model or an image directory; NAME=A,B,C for separate trainings "
        "(default: the bundled models)",
    )
    parser.add_argument(
        "--data", type=Path, default=Path("data"), help="CUB or your own images (default: data)"
    )
    parser.add_argument("--out", type=Path, default=Path("scores"), help="(default: scores)")
    parser.add_argument("--samples", type=int, default=3000, help="per trial (default: 3000)")
    parser.add_argument("--trials", type=int, default=3, help="noise draws (default: 3)")
    parser.add_argument(
        "--store", action="store_true", help="also write the scores to each model's model.json"
    )
    parser.add_argument(
        "--write-captions",
        type=Path,
        metavar="FILE",
        help="only write the captions, for another model to generate images from",
    )


def _configure_experiment_parser(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(handler=run_experiment_command)
    parser.epilog = "Other options, such as --data, --kimg and --preset, go to every train.py."
    parser.add_argument(
        "--regs",
        nargs="+",
        default=list(DISPLAY_NAMES),
        metavar="REG",
        help="built-in names or FILE.py:NAME (default: none icr iccr)",
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="(default: 0 1 2)")
    add_weight_argument(parser)
    parser.add_argument(
        "--out", type=Path, default=Path("experiment"), help="(default: experiment)"
    )
    parser.add_argument(
        "--jobs", type=int, help="trainings at a time (default: one per GPU, or per core up to 8)"
    )
    parser.add_argument(
        "--samples", type=int, default=3000, help="images scored per training (default: 3000)"
    )


def _configure_publish_parser(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(handler=run_publish)
    parser.add_argument("repo", nargs="?", help="owner/name")
    parser.add_argument("--space", action="store_true", help="the whole app, as a Docker Space")
    parser.add_argument("--checkpoints", help="a directory or Hub id (default: the bundled models)")
    parser.add_argument(
        "--private",
        action="store_true",
        help="create a private repository, and reject an existing one that is not private",
    )
    parser.add_argument(
        "--dry-run",
        type=Path,
        metavar="DIRECTORY",
        help="write the same files there, and upload nothing",
    )


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. Each sets `handler` to its `run_*` function."""
    parser = argparse.ArgumentParser(prog="python -m stackgan", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    _configure_generate_parser(commands.add_parser("generate", help="generate images"))
    _configure_evaluate_parser(commands.add_parser("evaluate", help="score models or images"))
    _configure_experiment_parser(commands.add_parser("experiment", help="train and compare"))
    _configure_publish_parser(commands.add_parser("publish", help="upload models or a Space"))
    return parser


def main(argv: list[str] | None = None) -> None:
    """Run the command line `argv`, which defaults to `sys.argv`."""
    parser = build_parser()
    args, other_options = parser.parse_known_args(argv)
    args.train_options = other_options
    if args.train_options and args.command != "experiment":
        parser.error(f"unrecognized arguments: {' '.join(args.train_options)}")
    try:
        args.handler(args)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
