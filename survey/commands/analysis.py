"""The commands that plan, export and analyze a study."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from stackgan.errors import InputError
from stackgan.files import atomic_write
from survey.analysis.analyze import analyze_votes
from survey.analysis.export import build_export_table
from survey.analysis.sources import is_sqlite_file, load_votes
from survey.analysis.stats import MIN_TRAINING_COUNT
from survey.analysis.study_votes import read_study_votes
from survey.commands.arguments import Subparsers, add_command, add_source_arguments
from survey.commands.pay_list import add_pay_list_arguments, write_pay_list
from survey.reporting.text import format_result, format_table
from survey.storage.csv_votes import write_csv
from survey.storage.table_header import RENAMEABLE_COLUMNS
from survey.storage.table_votes import TableOptions
lazy from survey.analysis.power import SimulationConfig, estimate_rejection_rates
lazy from survey.reporting.html import render_report
lazy from survey.reporting.paper_files import write_paper_files

DEFAULT_TRAINING_SD = 0.25


def _check_output_path(output_path: Path | None, source: str) -> None:
    if output_path is None or not output_path.is_file():
        return
    if is_sqlite_file(output_path) or output_path.resolve() == Path(source).resolve():
        raise InputError(f"Writing {output_path} would overwrite votes. Name another file.")


def _describe_plan_scope(config: SimulationConfig) -> str:
    assumption = f"With {config.training_count} an arm, of SD {config.training_sd:g} logits"
    if config.training_count >= MIN_TRAINING_COUNT:
        return f"The verdict also tests over the trainings. {assumption}, it is about the methods."
    text = (
        "The verdict uses the clustered test, and is about these checkpoints. "
        f"One about the methods needs --trainings {MIN_TRAINING_COUNT} or more."
    )
    if config.training_sd:
        text += f" {assumption}, the rates above are for a claim about the methods."
    return text


def run_plan(args: Namespace) -> None:
    """Print the simulated power and false-positive rate of a design."""
    pair_count = args.pairs or min(20, args.captions)
    default_training_sd = DEFAULT_TRAINING_SD if args.trainings > 1 else 0
    config = SimulationConfig(
        args.raters,
        args.captions,
        pair_count,
        args.rater_sd,
        args.caption_sd,
        training_count=args.trainings,
        training_sd=default_training_sd if args.training_sd is None else args.training_sd,
        comparison_count=args.comparisons,
    )
    power = estimate_rejection_rates(config, args.rate, args.runs, args.seed)
    false_positives = estimate_rejection_rates(config, 0.5, args.runs, args.seed)
    if args.json:
        print(json.dumps({"power": asdict(power), "false_positive_rate": asdict(false_positives)}))
        return
    print(
        f"{args.raters} raters, {pair_count} pairs each, from {args.captions} captions. "
        f"{args.runs:,} simulated studies.\n"
    )
    rows = [
        ["Test", f"Power at {args.rate:.1%}", "False positives"],
        *(
            [name, f"{getattr(power, name):.1%}", f"{getattr(false_positives, name):.1%}"]
            for name in ("verdict", "clustered", "binomial")
        ),
    ]
    print(f"{format_table(rows)}\n\n{_describe_plan_scope(config)}")
    if args.comparisons > 1:
        print(f"The rates are for one of {args.comparisons} comparisons, Bonferroni-corrected.")


def run_export(args: Namespace) -> None:
    """Write the votes, or the Prolific ids, as CSV."""
    _check_output_path(args.out, args.source)
    votes = read_study_votes(args.source, args.study)
    if args.prolific:
        write_pay_list(votes, args)
    else:
        write_csv(build_export_table(votes, args.details), args.out)


def _get_table_options(args: Namespace) -> TableOptions:
    columns = {name: getattr(args, f"{name}_column") for name in RENAMEABLE_COLUMNS}
    choice_values = None if args.choice_values is None else args.choice_values.split(",")
    columns = {name: value for name, value in columns.items() if value is not None}
    return TableOptions(columns, choice_values)


def run_analyze(args: Namespace) -> None:
    """Print the analysis of a database or a table, and optionally write the report and figures."""
    _check_output_path(args.report, args.source)
    if args.report and args.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"--report writes HTML, so its name must end in .html, not {args.report.name}. "
            "For PDF, use --figures DIR or print the report from a browser."
        )
    if args.figures and args.figures.is_file():
        raise InputError(f"--figures takes a directory, and {args.figures} is a file.")
    votes = load_votes(args.source, args.study, _get_table_options(args), args.reference)
    result = analyze_votes(votes)
    print(result.to_json() if args.json else format_result(result))
    if args.report:
        with atomic_write(args.report) as temp_path:
            temp_path.write_text(render_report(votes, result, args.source))
        print(f"Wrote {args.report}", file=sys.stderr)
    if args.figures:
        names = write_paper_files(result, args.figures)
        print(f"Wrote to {args.figures}: {', '.join(names)}", file=sys.stderr)


def _add_plan_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--raters", type=int, default=21)
    parser.add_argument("--captions", type=int, default=100)
    parser.add_argument("--pairs", type=int, help="per rater (default: 20)")
    parser.add_argument(
        "--rate", type=float, default=0.59, help="the true preference rate (default: 0.59)"
    )
    parser.add_argument("--rater-sd", type=float, default=0.3, help="in logits (default: 0.3)")
    parser.add_argument("--caption-sd", type=float, default=1.0, help="in logits (default: 1.0)")
    parser.add_argument("--trainings", type=int, default=1, help="per arm (default: 1)")
    parser.add_argument(
        "--training-sd",
        type=float,
        help=f"in logits (default: {DEFAULT_TRAINING_SD}, or 0 with one training)",
    )
    parser.add_argument(
        "--comparisons",
        type=int,
        default=1,
        help="how many are corrected together; --pairs is then per comparison (default: 1)",
    )
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")


def _add_export_arguments(parser: ArgumentParser) -> None:
    add_source_arguments(parser, "a database")
    parser.add_argument("--out", type=Path, help="(default: standard output)")
    parser.add_argument(
        "--details", action="store_true", help="add times and each rater's check results"
    )
    add_pay_list_arguments(parser)


def _add_analyze_arguments(parser: ArgumentParser) -> None:
    add_source_arguments(parser, "a database, or a .csv, .json, .jsonl or .xlsx file of votes")
    parser.add_argument("--json", action="store_true", help="print only JSON")
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="also write a self-contained report"
    )
    parser.add_argument(
        "--figures", type=Path, metavar="DIR", help="also write PDF and SVG figures, and LaTeX"
    )
    parser.add_argument(
        "--reference", metavar="MODEL", help="compare only this model with each of the others"
    )
    parser.add_argument(
        "--choice-values", metavar="LEFT,RIGHT[,TIE...]", help="the table's codes for the choices"
    )
    for name in RENAMEABLE_COLUMNS:
        parser.add_argument(
            f"--{name.replace('_', '-')}-column",
            metavar="NAME",
            help=f"the table's name for its {name} column",
        )


def add_analysis_commands(subparsers: Subparsers) -> None:
    """Add plan, export and analyze to `subparsers`."""
    plan = add_command(subparsers, "plan", run_plan, "simulate the power of a design")
    _add_plan_arguments(plan)
    export = add_command(
        subparsers, "export", run_export, "write the votes as CSV, under pseudonyms"
    )
    _add_export_arguments(export)
    analyze = add_command(
        subparsers, "analyze", run_analyze, "preference rates, tests and a verdict"
    )
    _add_analyze_arguments(analyze)
