"""Builds the pseudonymized table of a stored study's votes, with exclusions marked."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from survey.analysis import exclusions
from survey.models import CHOICES, ImageKey, Study, StudyVotes
from survey.storage.engine import connect_read_only
from survey.storage.studies import find_sample, read_png, resolve_study
from survey.storage.votes import read_answered_trials, read_image_columns, read_raters


def _pseudonymize_browsers(browser_ids: pd.Series) -> pd.Series:
    # Numbered in order of the random rater id: arrival order could identify a rater.
    browser_ids = browser_ids.sort_index()
    codes, _ = pd.factorize(browser_ids)
    labels = [f"b{code + 1}" if code >= 0 else "" for code in codes]
    return pd.Series(labels, browser_ids.index, str)


def _decode_column(codes: pd.Series, labels: Iterable[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes.to_numpy(), list(labels))


def build_study_votes(connection: sa.Connection, study: Study) -> StudyVotes:
    """Return the votes of `study`, without attention checks."""
    design = study.design
    answers = read_answered_trials(connection, study)
    sessions = exclusions.compute_rater_metrics(read_raters(connection, study), answers, design)
    sessions["rater"] = [f"r{rater_id:013x}" for rater_id in sessions.index]
    sessions["excluded"] = exclusions.get_exclusion_reasons(sessions, design.exclude)
    sessions["browser"] = _pseudonymize_browsers(sessions["browser"])

    votes = answers[~exclusions.is_attention_check(answers)]
    session_indices = sessions.index.get_indexer(votes["rater"])
    columns = {
        "rater": pd.Categorical(sessions["rater"]).take(session_indices),
        "caption": _decode_column(votes["caption"], design.captions),
        "left": _decode_column(votes["left_arm"], design.arms),
        "right": _decode_column(votes["right_arm"], design.arms),
        "choice": _decode_column(votes["choice"], CHOICES),
        "question": _decode_column(votes["question"], design.questions),
        "excluded": pd.Categorical(sessions["excluded"]).take(session_indices),
        "browser": pd.Categorical(sessions["browser"]).take(session_indices),
        "beside_demo": sessions["beside_demo"].to_numpy()[session_indices],
        "position": votes["position"].to_numpy() + 1,
        "response_ms": votes["response_ms"].to_numpy(),
        "viewport_width": votes["viewport_width"].to_numpy(),
        "viewport_height": votes["viewport_height"].to_numpy(),
        "answered_ms": votes["answered_ms"].to_numpy(),
    }
    table = pd.DataFrame(columns | read_image_columns(connection, study, votes))
    return StudyVotes(table, study, sessions, reference=design.reference)


def read_vote_image(connection: sa.Connection, votes: StudyVotes, row: int, side: str) -> bytes:
    """Return the PNG on `side` ("left" or "right") of the vote at index `row` of `votes.table`."""
    caption_index, arm_index = (int(votes.table[name].cat.codes[row]) for name in ("caption", side))
    vote = votes.table.loc[row]
    key = ImageKey(caption_index, arm_index, int(vote.get(f"{side}_training", 0)))
    if name := vote.get(f"{side}_image"):
        key = key._replace(sample=find_sample(connection, votes.study, key, name))
    return read_png(connection, votes.study, key)


def read_study_votes(database: str | Path, study_name: str | None = None) -> StudyVotes:
    """Return the votes of `study_name` in `database`, an SQLite path or a PostgreSQL URL."""
    with connect_read_only(database) as connection:
        return build_study_votes(connection, resolve_study(connection, study_name))
