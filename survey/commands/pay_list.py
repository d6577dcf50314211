"""The list of participants to pay: `export --prolific` and `export --prolific-ids`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import pandas as pd

from stackgan.files import atomic_write
from survey.models import StudyVotes
from survey.reporting.text import format_count
from survey.storage.csv_votes import write_csv

# Raters can edit their link. Anything else could be read as several ids, or as a formula.
PLAIN_ID_PATTERN = r"\w[\w.@+-]*"


def add_pay_list_arguments(parser: ArgumentParser) -> None:
    """Add the pay list's options to `parser`, the parser of `export`."""
    group = parser.add_mutually_exclusive_group()
    for flag, list_format, help_text in (
        ("--prolific", "table", "write the participants to pay, and no votes"),
        ("--prolific-ids", "ids", "write only the ids of all who finished, for bulk approval"),
    ):
        group.add_argument(
            flag, dest="prolific", action="store_const", const=list_format, help=help_text
        )


def build_pay_list(sessions: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each of `sessions` that has a participant id, sorted by that id."""
    finished = sessions["finished"] | sessions["payment_id"].notna()
    is_measured = ~sessions["withdrawn"]
    columns = {
        "prolific_pid": sessions["prolific_pid"].combine_first(sessions["payment_id"]),
        "prolific_study": sessions["prolific_study"],
        "prolific_session": sessions["prolific_session"],
        "answered": sessions["answered"].astype("Int64").where(is_measured),
        "finished": finished,
        "payment": finished.map({True: "due", False: "unfinished"}),
        "withdrawn": sessions["withdrawn"],
        "duration_seconds": sessions["duration_seconds"].round().astype("Int64"),
        "failed_checks": sessions["failed_checks"].astype("Int64").where(is_measured),
        "excluded_from_analysis": sessions["excluded"],
    }
    return pd.DataFrame(columns).dropna(subset="prolific_pid").sort_values("prolific_pid")


def _write_ids(participants: pd.DataFrame, path: Path | None) -> None:
    ids = participants.loc[participants["finished"], "prolific_pid"].astype(str)
    ids = ids[~ids.str.lower().duplicated()]
    is_plain = ids.str.fullmatch(PLAIN_ID_PATTERN)
    for participant_id in ids[~is_plain]:
        print(f"Left out {participant_id!r}, which is not a plain id. Check it.", file=sys.stderr)
    text = "".join(f"{participant_id}\n" for participant_id in ids[is_plain])
    if path is None:
        sys.stdout.write(text)
        return
    with atomic_write(path) as temp_path:
        temp_path.write_text(text)


def write_pay_list(votes: StudyVotes, args: Namespace) -> None:
    """Write the participants of `votes` to `args.out`, or to standard output."""
    participants = build_pay_list(votes.sessions)
    if args.prolific == "ids":
        _write_ids(participants, args.out)
    else:
        write_csv(participants, args.out)
    notes = ["Pay everyone who finished, including raters who are excluded from the analysis."]
    unlisted = votes.sessions.drop(participants.index)
    if count := int((unlisted["finished"] | unlisted["withdrawn"]).sum()):
        notes.append(
            f"Not listed: {format_count(count, 'rater')} who finished without an id, or withdrew. "
            "Pay those who have the completion code."
        )
    print(*notes, sep="\n", file=sys.stderr)
