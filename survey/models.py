"""Records shared by storage, sessions, analysis and reporting."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

lazy import pandas as pd

from survey.design import Design

# Stored in place of an arm index: a blurred copy of the trial's other image.
ATTENTION_CHECK_ARM = -1
# Name prefix of the studies that the app creates when it runs without --study.
DEFAULT_STUDY_PREFIX = "default-"
# A new pair ignores input for this long, so that a double click is one vote.
INPUT_DELAY_MS = 500
# After this, the page asks who is there, and the unanswered pairs may be assigned again.
IDLE_TIMEOUT_SECONDS = 180


class Choice(StrEnum):
    """A rater's answer. The values are stored in databases and exports."""

    LEFT = "left"
    RIGHT = "right"
    TIE = "tie"


CHOICES = tuple(choice.value for choice in Choice)
# The columns of a vote table within whose values votes are not independent.
CLUSTER_COLUMNS = ("rater", "caption")


@dataclass(frozen=True)
class Study:
    """An immutable study.

    Attributes:
        sources: For each arm name, a description of its checkpoints or image directories.
        sha256: Digest of the design, `sources` and every image.
        image_count: The number of images, over all captions, arms and trainings.
    """

    id: int
    name: str
    design: Design
    sources: dict[str, str]
    sha256: str
    image_count: int

    @property
    def has_several_samples(self) -> bool:
        """Whether some training has more than one image for a caption."""
        return self.image_count > len(self.design.captions) * sum(self.design.training_counts)


class ImageKey(NamedTuple):
    """Identifies an image of a study. `sample` counts one training's images for one caption."""

    caption: int
    arm: int
    training: int = 0
    sample: int = 0


class Trial(NamedTuple):
    """One pair of images shown to one rater. Each field is a zero-based index.

    Both images come from `training`, except that an arm with one training always uses that one.
    """

    question: int
    caption: int
    left_arm: int
    right_arm: int
    training: int = 0
    left_sample: int = 0
    right_sample: int = 0

    @property
    def is_attention_check(self) -> bool:
        return ATTENTION_CHECK_ARM in (self.left_arm, self.right_arm)

    def get_image_keys(self, design: Design) -> list[ImageKey]:
        """Return the left and right images in `design`. An attention check has one image twice."""
        sides = [(self.left_arm, self.left_sample), (self.right_arm, self.right_sample)]
        if self.is_attention_check:
            sides = [max(sides)] * 2
        return [
            ImageKey(self.caption, arm, self.training % design.training_counts[arm], sample)
            for arm, sample in sides
        ]


@dataclass(frozen=True)
class Vote:
    """A rater's answer to the trial at `position`. `viewport` is (width, height) in pixels."""

    position: int
    choice: Choice
    response_ms: int
    viewport: tuple[int, int]


@dataclass(frozen=True)
class ProlificIds:
    """The ids in a rater's link: Prolific's, or their equivalents on another platform."""

    participant_id: str
    study_id: str = ""
    session_id: str = ""


@dataclass(frozen=True)
class Votes:
    """The input of the analysis.

    Attributes:
        table: One row per vote. The categorical columns are rater, caption, left, right, choice,
            question, excluded (the reason, or "") and browser; left and right share their
            categories. beside_demo is Boolean, and response_ms is optional. A table from another
            tool may lack rater and caption. left_training and right_training are optional: labels
            or indices that say which training of its arm made each image. left_image and
            right_image are optional too, and name the images.
        reference: The arm to compare with each of the others, or None to compare every pair.
        skipped_answer_count: Rows of the source that have a pair but no answer.
        skipped_row_count: Rows of the source that have no pair.
        notes: What the reader ignored or could not read, for the user.
    """

    table: pd.DataFrame
    reference: str | None = field(default=None, kw_only=True)
    skipped_answer_count: int = field(default=0, kw_only=True)
    skipped_row_count: int = field(default=0, kw_only=True)
    notes: list[str] = field(default_factory=list, kw_only=True)


@dataclass(frozen=True)
class StudyVotes(Votes):
    """Votes read from a database.

    Attributes:
        sessions: One row per rater who started `study`.
    """

    study: Study
    sessions: pd.DataFrame
