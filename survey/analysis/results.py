"""Analysis results. The field names are the keys of `analyze --json`; None is "not estimable"."""

import json
from dataclasses import dataclass
from enum import StrEnum

from survey.analysis.stats import Agreement

JSON_FORMAT_VERSION = 1

type Interval = tuple[float, float]


def complement_interval(interval: Interval) -> Interval:
    """Return the other model's interval, given one model's `interval`."""
    return 1 - interval[1], 1 - interval[0]


class Scope(StrEnum):
    """What a verdict is about."""

    CHECKPOINTS = "checkpoints"
    METHODS = "methods"


@dataclass(frozen=True, kw_only=True)
class RateTests:
    """The exact binomial test and the two-way clustered test of one rate against 0.5.

    Attributes:
        clustered_se: The conventional two-way standard error, as other software reports it.
        jackknife_se: The standard error behind `clustered_p` and `clustered_ci`.
        effective_raters: Kish's effective number of raters. Likewise `effective_captions`.
    """

    binomial_p: float | None = None
    binomial_ci: Interval | None = None
    clustered_p: float | None = None
    clustered_ci: Interval | None = None
    clustered_se: float | None = None
    jackknife_se: float | None = None
    effective_raters: float | None = None
    effective_captions: float | None = None


@dataclass(frozen=True)
class Tally:
    """Vote counts between models a and b. `rate_a` excludes ties."""

    wins_a: int
    wins_b: int
    ties: int
    rate_a: float | None

    @property
    def decided_count(self) -> int:
        return self.wins_a + self.wins_b


@dataclass(frozen=True)
class CaptionTally(Tally):
    """The Tally of one caption."""

    caption: str


@dataclass(frozen=True)
class RaterTally(Tally):
    """The Tally of one rater."""

    rater: str


@dataclass(frozen=True)
class TrainingTally(Tally):
    """The Tally of one training of model a against one of model b."""

    training_a: str
    training_b: str


@dataclass(frozen=True, kw_only=True)
class Comparison(RateTests, Tally):
    """Models `a` and `b`, in alphabetical order, under one question.

    Attributes:
        trainings: The smaller of the two models' numbers of trainings with decided votes.
        scope: METHODS if there are enough `trainings` for the test over them.
        training_p: The p-value of that test. Likewise `training_ci`.
        holm_p: The verdict's p-value, which is at least `clustered_p` and `training_p`,
            corrected for the question's other comparisons.
        verdict_ci: The interval of `rate_a` that excludes 0.5 exactly if `holm_p` is significant.
        preferred: The model that the verdict favors, if any.
        verdict: The conclusion, as a sentence.
    """

    question: str
    a: str
    b: str
    trainings: int = 1
    scope: Scope = Scope.CHECKPOINTS
    training_p: float | None = None
    training_ci: Interval | None = None
    holm_p: float | None = None
    verdict_ci: Interval | None = None
    preferred: str | None = None
    verdict: str = ""


@dataclass(frozen=True)
class SideBalance:
    """The sides on which model a was shown in the answered pairs, including ties.

    Attributes:
        max_rater_imbalance: The largest difference between `a_left` and `a_right` for one rater.
        max_caption_imbalance: The same for one caption.
    """

    a_left: int
    a_right: int
    max_rater_imbalance: int | None
    max_caption_imbalance: int | None


@dataclass(frozen=True, kw_only=True)
class DetailedComparison(Comparison):
    """A Comparison with its votes broken down by side, caption, rater and training."""

    side_balance: SideBalance
    by_caption: list[CaptionTally]
    by_rater: list[RaterTally]
    by_training: list[TrainingTally]


@dataclass(frozen=True)
class ModelScore:
    """A model's Bradley-Terry score, and its clustered, uncorrected 95% interval."""

    model: str
    score: float
    ci: Interval | None


@dataclass(frozen=True)
class QuestionResult:
    """Statistics over all comparisons of one question.

    Attributes:
        ranking: Highest score first; empty if there is no estimate. With two models, the scores
            are their rates and the intervals are the verdict's.
        scope: METHODS if the intervals of `ranking` allow for the variation between trainings.
        groups: The sets of models that votes connect. With several, there is no ranking.
    """

    question: str
    agreement: Agreement | None
    ranking: list[ModelScore]
    scope: Scope
    groups: list[list[str]]


@dataclass(frozen=True)
class RankedQuestionResult(QuestionResult):
    """A question with three or more models, and their Bradley-Terry scores, highest first."""

    bradley_terry: dict[str, float] | None


@dataclass(frozen=True, kw_only=True)
class SideBias(RateTests):
    """The votes for each side, and the tests of `rate_left`."""

    left: int
    right: int
    rate_left: float | None


@dataclass(frozen=True)
class StudyInfo:
    """The study's identity. `arms` describes each arm's source; `captions` counts the design's."""

    name: str
    sha256: str
    arms: dict[str, str]
    captions: int


@dataclass(frozen=True)
class ExcludedRater:
    """A rater's pseudonym, and the exclusion rule that applied."""

    rater: str
    reason: str


@dataclass(frozen=True)
class PartlyExcludedRater(ExcludedRater):
    """A rater of whose `votes` a table marks only `excluded_votes` as excluded."""

    excluded_votes: int
    votes: int


@dataclass(frozen=True)
class UnfilteredResult:
    """Counts and comparisons that include the excluded raters."""

    votes: int
    raters: int | None
    comparisons: list[Comparison]


@dataclass(frozen=True, kw_only=True)
class AnalysisResult:
    """The whole analysis. Counts and statistics omit excluded raters unless stated.

    Attributes:
        reference: The model that every comparison includes, if one was named.
        raters: None if the votes have no rater column. Likewise `captions`.
        skipped_answers: Rows of a table that have a pair but no answer.
        skipped_rows: Rows of a table that have no pair.
        same_model_votes: Votes with one model on both sides, which count only toward side bias.
        shared_browsers: Groups of raters, excluded or not, who used one browser.
        raters_beside_demo: The number of raters, excluded or not, who could see the demo.
        notes: What was ignored or could not be read in a table.
    """

    format: int = JSON_FORMAT_VERSION
    study: StudyInfo | None
    reference: str | None
    votes: int
    raters: int | None
    captions: int | None
    skipped_answers: int
    skipped_rows: int
    same_model_votes: int
    median_response_ms: float | None
    comparisons: list[DetailedComparison]
    questions: list[QuestionResult]
    side_bias: SideBias
    excluded: list[ExcludedRater]
    partly_excluded: list[PartlyExcludedRater]
    without_exclusions: UnfilteredResult
    shared_browsers: list[list[str]]
    raters_beside_demo: int
    notes: list[str]

    def to_json(self) -> str:
        """Return the result as one line of JSON."""
        return json.dumps(self, default=vars, allow_nan=False)
