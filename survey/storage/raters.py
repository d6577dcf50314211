"""Queries on one rater's session: starting it, storing a vote, and withdrawing."""

import hashlib
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from survey.models import Choice, ProlificIds, Study, Trial, Vote
from survey.storage.schema import PERSONAL_COLUMNS, create_id, raters, trials

TRIAL_COLUMNS = trials.c[Trial._fields]

# These two statements run for every vote, and building one costs more than executing it.
_is_session = sa.and_(
    raters.c.token == sa.bindparam("session_token"), raters.c.study == sa.bindparam("study_id")
)
SELECT_NEXT_TRIALS = (
    sa.select(raters.c.id, raters.c.withdrawn, trials.c.position, *TRIAL_COLUMNS)
    .outerjoin_from(raters, trials, (trials.c.rater == raters.c.id) & trials.c.choice.is_(None))
    .where(_is_session)
    .order_by(trials.c.position)
    .limit(2)
)
_earlier_trials = trials.alias("earlier")
UPDATE_CURRENT_TRIAL = trials.update().where(
    trials.c.rater == sa.select(raters.c.id).where(_is_session).scalar_subquery(),
    trials.c.position == sa.bindparam("vote_position"),
    trials.c.choice.is_(None),
    ~sa.exists().where(
        _earlier_trials.c.rater == trials.c.rater,
        _earlier_trials.c.position < trials.c.position,
        _earlier_trials.c.choice.is_(None),
    ),
)


@dataclass(frozen=True)
class Rater:
    """A rater's session. `next_trials` has the first two unanswered trials, by position."""

    id: int
    withdrawn: bool
    next_trials: dict[int, Trial]

    @property
    def position(self) -> int | None:
        """The position of the current trial, or None if the session has ended."""
        return min(self.next_trials, default=None)


def find_rater(connection: sa.Connection, study: Study, token: str) -> Rater | None:
    """Return the rater of `study` who has the session `token`."""
    parameters = {"session_token": token, "study_id": study.id}
    rows = connection.execute(SELECT_NEXT_TRIALS, parameters).all()
    if not rows:
        return None
    next_trials = {
        position: Trial(*fields) for _, _, position, *fields in rows if position is not None
    }
    return Rater(rows[0].id, rows[0].withdrawn, next_trials)


def list_trials(connection: sa.Connection, rater_id: int) -> list[Trial]:
    """Return the trials of `rater_id`, in order."""
    query = sa.select(*TRIAL_COLUMNS).filter_by(rater=rater_id).order_by(trials.c.position)
    return [Trial(*row) for row in connection.execute(query)]


def count_chosen_arms(connection: sa.Connection, rater_id: int) -> Counter[int]:
    """Count the votes of `rater_id` for each arm index, without ties and attention checks."""
    query = sa.select(trials.c.choice, *TRIAL_COLUMNS).filter_by(rater=rater_id)
    counts: Counter[int] = Counter()
    for choice, *fields in connection.execute(query):
        trial = Trial(*fields)
        if choice in (Choice.LEFT, Choice.RIGHT) and not trial.is_attention_check:
            counts[trial.left_arm if choice == Choice.LEFT else trial.right_arm] += 1
    return counts


def list_tokens(connection: sa.Connection, study: Study) -> dict[int, str]:
    """Return the session token of each rater of `study`, by rater id."""
    query = sa.select(raters.c.id, raters.c.token).filter_by(study=study.id)
    return {row.id: row.token for row in connection.execute(query)}


def _hash_prolific_id(study: Study, prolific: ProlificIds) -> str:
    return hashlib.sha256(f"{study.id} {prolific.participant_id.lower()}".encode()).hexdigest()


def find_prolific_session(
    connection: sa.Connection, study: Study, prolific: ProlificIds
) -> tuple[str, str | None] | None:
    """Return the (token, Prolific session id) with which this participant started `study`."""
    query = sa.select(raters.c.token, raters.c.prolific_session)
    query = query.filter_by(study=study.id, prolific_key=_hash_prolific_id(study, prolific))
    row = connection.execute(query).first()
    return (row.token, row.prolific_session) if row else None


def insert_rater(
    connection: sa.Connection,
    study: Study,
    assigned_trials: Sequence[Trial],
    *,
    token: str,
    browser_id: str,
    demo_visible: bool,
    prolific: ProlificIds | None,
) -> None:
    """Store a new rater of `study` with their unanswered `assigned_trials`."""
    rater_id = create_id()
    statement = raters.insert().values(
        id=rater_id,
        study=study.id,
        token=token,
        browser=browser_id,
        beside_demo=demo_visible,
        started=time.time(),
        withdrawn=False,
    )
    if prolific:
        statement = statement.values(
            prolific_key=_hash_prolific_id(study, prolific),
            prolific_pid=prolific.participant_id,
            prolific_study=prolific.study_id,
            prolific_session=prolific.session_id,
        )
    connection.execute(statement)
    trial_rows = [
        {"rater": rater_id, "position": position, **trial._asdict()}
        for position, trial in enumerate(assigned_trials)
    ]
    connection.execute(trials.insert(), trial_rows)


def store_vote(connection: sa.Connection, study: Study, token: str, vote: Vote) -> None:
    """Store `vote` if it answers the first unanswered trial of the session `token`.

    This is one atomic statement, so of concurrent votes on one trial only the first is stored.
    """
    parameters = {
        "session_token": token,
        "study_id": study.id,
        "vote_position": vote.position,
        "choice": vote.choice.value,
        "response_ms": vote.response_ms,
        "viewport_width": vote.viewport[0],
        "viewport_height": vote.viewport[1],
        "answered": time.time(),
    }
    connection.execute(UPDATE_CURRENT_TRIAL, parameters)


def find_participant_raters(
    connection: sa.Connection, study: Study, participant_id: str
) -> list[int]:
    """Return the ids of the raters of `study` who are `participant_id`, ignoring case."""
    key = _hash_prolific_id(study, ProlificIds(participant_id))
    # A merge can leave a second session of one participant, without the key.
    stored_id = sa.func.coalesce(raters.c.prolific_pid, raters.c.payment_id, "")
    query = sa.select(raters.c.id, raters.c.prolific_key, stored_id).where(
        raters.c.study == study.id
    )
    return [
        rater_id
        for rater_id, rater_key, rater_participant_id in connection.execute(query)
        if key in (rater_key, _hash_prolific_id(study, ProlificIds(rater_participant_id)))
    ]


def delete_rater_data(connection: sa.Connection, rater_id: int, keep_payment_id: bool) -> None:
    """Delete the votes and personal data of `rater_id`, leaving a tombstone row.

    With `keep_payment_id`, the tombstone of a rater who had finished has their participant id.
    """
    payment_id: sa.ColumnElement[Any] = sa.null()
    if keep_payment_id:
        is_unfinished = sa.exists().where(trials.c.rater == rater_id, trials.c.choice.is_(None))
        payment_id = sa.case(
            (raters.c.withdrawn, raters.c.payment_id), (~is_unfinished, raters.c.prolific_pid)
        )
    tombstone = {"withdrawn": True, "payment_id": payment_id, **dict.fromkeys(PERSONAL_COLUMNS)}
    connection.execute(raters.update().filter_by(id=rater_id).values(tombstone))
    connection.execute(trials.delete().filter_by(rater=rater_id))
