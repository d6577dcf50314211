"""Parser helpers that several commands share."""

import argparse
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from stackgan.errors import InputError
from survey.storage.engine import get_sqlite_path
lazy from survey.storage.mirror import Mirror

type Subparsers = argparse._SubParsersAction[ArgumentParser]


def add_command(
    subparsers: Subparsers, name: str, handler: Callable[[Namespace], None], help_text: str
) -> ArgumentParser:
    """Add the command `name` to `subparsers`, and return its parser, which sets `handler`."""
    parser = subparsers.add_parser(name, help=help_text, description=help_text)
    parser.set_defaults(handler=handler)
    return parser


def get_default_database() -> str:
    """Return the environment's SURVEY_DB, or survey.db."""
    return os.environ.get("SURVEY_DB") or "survey.db"


def add_source_arguments(parser: ArgumentParser, help_text: str) -> None:
    """Add the arguments `source`, described by `help_text`, and --study to `parser`."""
    parser.add_argument(
        "source",
        nargs="?",
        default=get_default_database(),
        help=f"{help_text} (default: SURVEY_DB, or survey.db)",
    )
    add_study_option(parser)


def add_study_option(parser: ArgumentParser) -> None:
    """Add --study to `parser`."""
    parser.add_argument("--study", help="the study's name, if the database has several")


def add_database_option(parser: ArgumentParser) -> None:
    """Add --db to `parser`."""
    parser.add_argument(
        "--db",
        default=get_default_database(),
        help="an SQLite file or a PostgreSQL URL (default: SURVEY_DB, or survey.db)",
    )


def create_mirror(bucket: str, database: str) -> Mirror:
    """Return the mirror of `database` in `bucket`, or raise if `database` is not SQLite."""
    path = get_sqlite_path(database)
    if path is None:
        raise InputError("A mirror needs an SQLite file, but the database is a PostgreSQL URL.")
    return Mirror(bucket, path)


def pull_mirror(args: Namespace) -> Mirror | None:
    """If `args.mirror` names a bucket, merge it into `args.db` and return the mirror."""
    if not args.mirror:
        return None
    mirror = create_mirror(args.mirror, args.db)
    mirror.pull()
    return mirror


def add_running_study_options(parser: ArgumentParser) -> None:
    """Add --db, --study and --mirror to `parser`."""
    add_database_option(parser)
    add_study_option(parser)
    parser.add_argument(
        "--mirror",
        default=os.environ.get("SURVEY_MIRROR"),
        metavar="BUCKET",
        help="the Hub bucket that mirrors the SQLite file (default: SURVEY_MIRROR)",
    )
