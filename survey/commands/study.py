"""The commands that create and manage a study."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stackgan.errors import InputError
from survey.admission import Admission, read_admission
from survey.analysis.study_votes import build_study_votes
from survey.commands.arguments import (
    Subparsers,
    add_command,
    add_database_option,
    add_source_arguments,
    create_mirror,
    get_default_database,
)
from survey.design import get_question_text, read_design
from survey.models import StudyVotes
from survey.reporting.text import format_table
from survey.storage.engine import connect_read_only, create_engine, get_sqlite_path
from survey.storage.studies import get_study, list_studies
lazy from survey.stimuli import create_study, open_sources

STATUS_HEADER = (
    "Study",
    "Arms",
    "Began",
    "Finished",
    "Withdrew",
    "Excluded",
    "Votes",
    "State",
    "Code",
)


def run_create(args: Namespace) -> None:
    """Store a design and its images as an immutable study."""
    design = read_design(args.design)
    sources = open_sources(design, args.design.parent)
    study = create_study(create_engine(args.db), design, sources)
    print(
        f"Froze {study.name}: {len(sources)} arms, {len(study.design.captions)} captions, "
        f"{study.image_count:,} images, SHA-256 {study.sha256[:16]}."
    )
    for name, source in study.sources.items():
        print(f"Arm {name}: {source}")
    for question in design.questions:
        print(f"Question: {get_question_text(question)}")
    print(f"Completion code: {study.design.completion_code}")
    database = args.db if get_sqlite_path(args.db) else "URL"  # a URL may contain a password
    print(f'Run it with: python app.py --db "{database}" --study "{study.name}"')


def _build_status_row(votes: StudyVotes, admission: Admission) -> list[object]:
    sessions = votes.sessions
    return [
        votes.study.name,
        ", ".join(votes.study.design.arms),
        len(sessions),
        sessions["finished"].sum(),
        sessions["withdrawn"].sum(),
        (sessions["excluded"] != "").sum(),
        len(votes.table),
        admission,
        votes.study.design.completion_code,
    ]


def run_status(args: Namespace) -> None:
    """Print the rater and vote counts of each study."""
    with connect_read_only(args.source) as connection:
        if args.study:
            studies = [get_study(connection, args.study)]
        else:
            studies = list(list_studies(connection).values())
        rows = [
            _build_status_row(
                build_study_votes(connection, study), read_admission(connection, study)
            )
            for study in studies
        ]
    print(format_table([STATUS_HEADER, *rows]) if rows else "The database has no study yet.")


def run_push(args: Namespace) -> None:
    """Merge the local database with the bucket's, and upload the result."""
    mirror = create_mirror(args.bucket, args.db)
    with connect_read_only(args.db):  # validates the database before the bucket is created
        mirror.create_bucket()
    mirror.push()
    print(f"{args.db} is in the private bucket {args.bucket}.")


def run_fetch(args: Namespace) -> None:
    """Merge the bucket's database into the local one."""
    if not create_mirror(args.bucket, args.db).pull():
        raise InputError(f"The bucket {args.bucket} has no survey database.")
    print(f"{args.db} now has all that {args.bucket} has.")


def _add_create_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("design", type=Path, help="a TOML file")
    add_database_option(parser)


def _add_bucket_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bucket", help="owner/name")
    parser.add_argument(
        "--db",
        default=get_default_database(),
        help="an SQLite file (default: SURVEY_DB, or survey.db)",
    )


def add_study_commands(subparsers: Subparsers) -> None:
    """Add the commands of this module to `subparsers`."""
    create = add_command(
        subparsers, "create", run_create, "store a design and its images as a study"
    )
    _add_create_arguments(create)
    status = add_command(subparsers, "status", run_status, "count each study's raters and votes")
    add_source_arguments(status, "a database")
    push = add_command(subparsers, "push", run_push, "merge a database into a private Hub bucket")
    _add_bucket_arguments(push)
    fetch = add_command(
        subparsers, "fetch", run_fetch, "merge a Hub bucket's votes into a database"
    )
    _add_bucket_arguments(fetch)
