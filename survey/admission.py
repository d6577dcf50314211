"""Whether a study takes new raters."""

import time
from enum import StrEnum

import sqlalchemy as sa

from survey.models import IDLE_TIMEOUT_SECONDS, Study
from survey.storage.studies import is_study_closed
from survey.storage.usage import count_admitted_raters


class Admission(StrEnum):
    """Only an OPEN study starts sessions. Those that have started can always finish."""

    OPEN = "open"
    FULL = "full"
    CLOSED = "closed"


def read_admission(connection: sa.Connection, study: Study, lock: bool = False) -> Admission:
    """Return the state of `study`. Finished and active sessions count toward its `max_raters`.

    `lock` serializes such transactions, so that simultaneous starts cannot exceed `max_raters`.
    """
    max_raters = study.design.max_raters
    if is_study_closed(connection, study, lock=lock and max_raters is not None):
        return Admission.CLOSED
    active_since = time.time() - IDLE_TIMEOUT_SECONDS
    if max_raters and count_admitted_raters(connection, study, active_since) >= max_raters:
        return Admission.FULL
    return Admission.OPEN
