"""The table of votes that `export` writes and `survey.read_votes` returns."""

import pandas as pd

from survey.models import StudyVotes, Votes

# For each exported column, the column of `StudyVotes.sessions` that it repeats.
SESSION_COLUMNS = {
    "rater_answered": "answered",
    "rater_finished": "finished",
    "rater_failed_checks": "failed_checks",
    "rater_median_ms": "median_ms",
    "rater_same_side": "same_side",
}


def _get_details(votes: StudyVotes) -> dict[str, object]:
    sessions = votes.sessions.set_index("rater").reindex(votes.table["rater"])
    started_at = pd.to_datetime(sessions["started"].to_numpy(), unit="s", utc=True)
    times = {
        "started_at": started_at.floor("s"),
        "answered_at": pd.to_datetime(votes.table["answered_ms"], unit="ms", utc=True).dt.floor(
            "s"
        ),
    }
    return times | {name: sessions[column].to_numpy() for name, column in SESSION_COLUMNS.items()}


def build_export_table(votes: Votes, include_details: bool) -> pd.DataFrame:
    """Return a table that analyzes like `votes`.

    With `include_details`, a study's table also has times and each rater's quality metrics.
    """
    table = votes.table.drop(columns="answered_ms", errors="ignore")
    if votes.reference is not None:
        table = table.assign(reference_arm=votes.reference)
    if include_details and isinstance(votes, StudyVotes):
        table = table.assign(**_get_details(votes))
    return table
