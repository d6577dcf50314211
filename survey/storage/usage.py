"""Counts of the sessions and trials in use, for admission and trial assignment."""

import sqlalchemy as sa

from survey.models import Study, Trial
from survey.storage.raters import TRIAL_COLUMNS
from survey.storage.schema import raters, trials


def select_sessions(study: Study) -> sa.CTE:
    """Return id, started, last_active and is_finished for the raters of `study` who have trials."""
    query = sa.select(
        raters.c.id,
        raters.c.started,
        sa.func.coalesce(sa.func.max(trials.c.answered), raters.c.started).label("last_active"),
        (sa.func.count(trials.c.choice) == sa.func.count()).label("is_finished"),
    )
    query = query.join(trials).where(raters.c.study == study.id)
    return query.group_by(raters.c.id).cte("sessions")


def count_admitted_raters(connection: sa.Connection, study: Study, active_since: float) -> int:
    """Count the raters of `study` who have finished, or were active after `active_since`."""
    sessions = select_sessions(study)
    is_counted = sessions.c.is_finished | (sessions.c.last_active > active_since)
    return connection.execute(sa.select(sa.func.count()).where(is_counted)).scalar_one()


def count_trial_usage(
    connection: sa.Connection, study: Study, active_since: float
) -> list[tuple[Trial, int, int]]:
    """Return (trial, answered count, pending count) for each distinct trial of `study`.

    An unanswered trial is pending unless its session is abandoned: it has been idle since the
    timestamp `active_since`, or for the whole of a session that someone else finished.
    """
    sessions = select_sessions(study)
    latest_finished_start = sa.select(sa.func.coalesce(sa.func.max(sessions.c.started), 0.0))
    latest_finished_start = latest_finished_start.where(sessions.c.is_finished).correlate(None)
    is_pending = sa.and_(
        trials.c.choice.is_(None),
        sessions.c.last_active > active_since,
        sessions.c.last_active >= latest_finished_start.scalar_subquery(),
    )
    query = sa.select(
        *TRIAL_COLUMNS, sa.func.count(trials.c.choice), sa.func.count().filter(is_pending)
    )
    query = query.join(sessions, sessions.c.id == trials.c.rater).group_by(*TRIAL_COLUMNS)
    return [
        (Trial(*fields), answered_count, pending_count)
        for *fields, answered_count, pending_count in connection.execute(query)
    ]
