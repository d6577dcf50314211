"""A session's state as the browser receives it. No record has a trial's arms or caption index."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ConsentProgress:
    """The session has not started. `total` is the number of trials."""

    consent: str
    total: int
    stage: Literal["consent"] = "consent"


@dataclass(frozen=True)
class ClosedProgress:
    """The session has not started, and the study takes no new raters."""

    stage: Literal["closed"] = "closed"


@dataclass(frozen=True)
class Announcement:
    """A question's block starts with this trial. `number` is one-based, of `count` blocks."""

    number: int
    count: int


@dataclass(frozen=True)
class Prompt:
    """The text shown with a pair of images. `ties` offers "No difference".

    `caption` is empty if the design hides it.
    """

    question: str
    caption: str
    ties: bool


@dataclass(frozen=True)
class TrialProgress:
    """The trial at the zero-based `position` is waiting for a vote.

    `practice`, `instructions` and `withdrawal_code` are set before the first vote. A session that
    started in release 0.3.0 always has `withdrawal_code`, because its rater was never shown one.
    """

    position: int
    total: int
    prompt: Prompt
    practice: Prompt | None
    withdrawal_code: str | None
    instructions: str
    announcement: Announcement | None
    stage: Literal["trial"] = "trial"


@dataclass(frozen=True)
class SavingProgress:
    """The session has ended, but the mirror does not have it yet."""

    stage: Literal["saving"] = "saving"


@dataclass(frozen=True)
class DoneProgress:
    """Every trial is answered. `code` and `completion_url` are the design's.

    `totals` counts the rater's votes for each model. It is set only beside the demo.
    """

    code: str
    withdrawal_code: str | None  # as in TrialProgress
    totals: dict[str, int] | None
    completion_url: str | None
    stage: Literal["done"] = "done"


@dataclass(frozen=True)
class WithdrawnProgress:
    """The rater's votes are deleted."""

    stage: Literal["withdrawn"] = "withdrawn"


type Progress = (
    ConsentProgress
    | ClosedProgress
    | TrialProgress
    | SavingProgress
    | DoneProgress
    | WithdrawnProgress
)
