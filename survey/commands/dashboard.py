"""The command that serves the dashboard."""

from argparse import Namespace

from stackgan.errors import InputError
from survey.commands.arguments import (
    Subparsers,
    add_command,
    add_running_study_options,
    pull_mirror,
)
from survey.storage.engine import connect_read_only
from survey.storage.studies import resolve_study
lazy from survey.web.dashboard import serve_dashboard


def run_dashboard(args: Namespace) -> None:
    """Serve the live dashboard of a study on loopback, until interrupted."""
    if not 0 <= args.port < 2**16:
        raise InputError(f"--port must be from 0 to 65535, not {args.port}.")
    mirror = pull_mirror(args)
    with connect_read_only(args.db) as connection:
        study = resolve_study(connection, args.study)
    serve_dashboard(args.db, study, args.port, mirror)


def add_dashboard_command(subparsers: Subparsers) -> None:
    """Add `dashboard` to `subparsers`."""
    parser = add_command(
        subparsers, "dashboard", run_dashboard, "serve a live page of progress, on loopback"
    )
    add_running_study_options(parser)
    parser.add_argument("--port", type=int, default=7900, help="(default: 7900; 0: any free)")
