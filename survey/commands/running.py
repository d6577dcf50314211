"""The commands that change a running study: close, reopen and withdraw."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from stackgan.errors import InputError
from survey.admission import Admission, read_admission
from survey.commands.arguments import (
    Subparsers,
    add_command,
    add_running_study_options,
    pull_mirror,
)
from survey.models import Study
from survey.reporting.text import format_count
from survey.storage import raters
from survey.storage.engine import connect_read_only, create_engine, get_sqlite_path
from survey.storage.studies import get_study, list_studies, resolve_study, set_study_closed
from survey.withdrawal import find_rater_by_code

ADMISSION_MESSAGES = {
    Admission.OPEN: "takes new raters.",
    Admission.FULL: "is open, but takes no new raters: it has reached max_raters.",
    Admission.CLOSED: "is closed to new raters. Those who have started can finish.",
}


@contextmanager
def _edit_database(args: Namespace) -> Iterator[sa.Connection]:
    """Yield a transaction on `args.db`, between a pull from `args.mirror` and a push to it."""
    mirror = pull_mirror(args)
    with connect_read_only(args.db):  # rejects a missing database, which a writer would create
        pass
    engine = create_engine(args.db)
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()
    if mirror:
        try:
            mirror.push()
        except InputError as error:
            raise InputError(f"{error} Only {args.db} has changed. Run this again.") from error


def _print_mirror_state(args: Namespace) -> None:
    if args.mirror:
        print(f"The bucket {args.mirror} has the change. A running app has it within a minute.")
    elif get_sqlite_path(args.db):
        print(f"This changed only {args.db}. If it has a mirror, run this again with --mirror.")


def run_set_closed(args: Namespace) -> None:
    """Close or reopen a study, according to `args.command`."""
    with _edit_database(args) as connection:
        study = resolve_study(connection, args.study, require_name=True)
        set_study_closed(connection, study, args.command == "close")
        admission = read_admission(connection, study)
    print(f"{study.name} {ADMISSION_MESSAGES[admission]}")
    _print_mirror_state(args)


def _find_raters(connection: sa.Connection, study: Study, args: Namespace) -> list[int]:
    if args.code is None:
        return raters.find_participant_raters(connection, study, args.participant.strip())
    rater_id = find_rater_by_code(raters.list_tokens(connection, study), args.code)
    return [] if rater_id is None else [rater_id]


def run_withdraw(args: Namespace) -> None:
    """Delete the votes and ids of one participant."""
    if args.code is None and not args.participant.strip():
        raise InputError("The participant id is empty. Nothing was deleted.")
    with _edit_database(args) as connection:
        studies = list(list_studies(connection).values())
        if args.study:
            studies = [get_study(connection, args.study)]
        matches = {
            study.name: rater_ids
            for study in studies
            if (rater_ids := _find_raters(connection, study, args))
        }
        if not matches:
            raise InputError(
                f"No rater matches “{args.participant or args.code}”. Nothing was deleted. "
                "If the study has a mirror, name it with --mirror."
            )
        if len(matches) > 1:
            names = ", ".join(matches)
            raise InputError(f"That id is in several studies. Name one with --study: {names}.")
        ((study_name, rater_ids),) = matches.items()
        for rater_id in rater_ids:
            raters.delete_rater_data(connection, rater_id, keep_payment_id=False)
    print(
        f"Deleted the votes and ids of {format_count(len(rater_ids), 'session')} in {study_name}."
    )
    _print_mirror_state(args)


def add_running_commands(subparsers: Subparsers) -> None:
    """Add the commands of this module to `subparsers`."""
    close = add_command(subparsers, "close", run_set_closed, "stop taking new raters")
    reopen = add_command(subparsers, "reopen", run_set_closed, "take new raters again")
    withdraw = add_command(subparsers, "withdraw", run_withdraw, "delete one participant's data")
    identifier = withdraw.add_mutually_exclusive_group(required=True)
    identifier.add_argument("participant", nargs="?", help="the id in their link")
    identifier.add_argument("--code", help="their withdrawal code, in place of an id")
    for parser in close, reopen, withdraw:
        add_running_study_options(parser)
