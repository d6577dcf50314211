"""A blinded pairwise study, from its design to its report."""

import argparse
import sys

from sqlalchemy.exc import SQLAlchemyError

from stackgan.errors import InputError
from survey.commands.analysis import add_analysis_commands
from survey.commands.dashboard import add_dashboard_command
from survey.commands.running import add_running_commands
from survey.commands.study import add_study_commands
from survey.storage.engine import format_database_error


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Each command sets `handler` to its function in `commands`."""
    parser = argparse.ArgumentParser(prog="python -m survey", description=__doc__)
    subparsers = parser.add_subparsers(dest="command", required=True)
    add_study_commands(subparsers)
    add_running_commands(subparsers)
    add_dashboard_command(subparsers)
    add_analysis_commands(subparsers)
    return parser


def main(argv: list[str] | None = None) -> None:
    """Run the command in `argv` (default: `sys.argv`), reporting errors without a traceback."""
    args = build_parser().parse_args(argv)
    try:
        args.handler(args)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except SQLAlchemyError as error:
        sys.exit(f"error: The database failed: {format_database_error(error)}")


if __name__ == "__main__":
    main()
