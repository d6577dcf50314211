"""A study's design, as written in TOML."""

import re
import secrets
import tomllib
import unicodedata
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from stackgan.data.caption_files import read_caption_file
from stackgan.errors import InputError

DEFAULT_CAPTIONS_PATH = Path(__file__).with_name("captions.txt")
QUESTION_TEXTS = {
    "clarity": "Which picture is clearer?",
    "match": "Which picture matches the caption better?",
}
QUESTION_KEYWORDS = {"clarity": "clarity", "match": "match", "captionmatch": "match"}
DEFAULT_CONSENT = (
    "You will see pairs of computer-drawn pictures and choose one of each pair. It takes a few "
    "minutes. We store your choices, how long each took, the size of your browser's window, a "
    "random label for this browser, and your participant id if your link has one. We do not "
    "store your IP address. Results may be published without anything that identifies you. "
    "You can withdraw at any time from this page, which deletes your votes."
)
MAX_CAPTIONS = 2000
MAX_TRAININGS = 20

Name = Annotated[str, StringConstraints(pattern=r"^\w([\w .+-]{0,58}[\w+])?$")]
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
Locations = Annotated[list[Line], Field(min_length=1, max_length=MAX_TRAININGS)]
ParameterName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]{1,60}$")]


def normalize_label(text: str, form: Literal["NFC", "NFKC"] = "NFKC") -> str:
    """Return the comparison key of `text`, which ignores case, spacing and a trailing period.

    `form` is the Unicode normalization form.
    """
    return " ".join(unicodedata.normalize(form, text).casefold().split()).removesuffix(".")


def get_question_text(question: str) -> str:
    """Return the sentence for a keyword such as "clarity", or else `question` itself."""
    return QUESTION_TEXTS.get(question, question)


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class ExclusionRules(StrictModel):
    """A rater who violates any rule is excluded from the main result."""

    max_failed_checks: int = Field(default=0, ge=0)
    min_median_ms: int = Field(default=0, ge=0)
    max_same_side: float = Field(default=1.0, ge=0.5, le=1)
    unfinished: bool = False


class Arm(StrictModel):
    """A source of images: a checkpoint, or a directory of images, for each training."""

    checkpoint: Line | Locations | None = None
    folder: Line | Locations | None = None

    @model_validator(mode="after")
    def _validate_single_source(self) -> Self:
        if (self.checkpoint is None) == (self.folder is None):
            raise ValueError("give either checkpoint or folder")
        return self

    @property
    def locations(self) -> list[str]:
        """The checkpoint or directory of each training."""
        value = self.checkpoint or self.folder or []
        return [value] if isinstance(value, str) else value


class Design(StrictModel):
    """A validated design. The field names are TOML keys, and are stored as JSON in databases."""

    name: Name
    arms: dict[Name, Arm] = Field(min_length=2, max_length=20)
    captions: list[Line] = Field(default=[], max_length=MAX_CAPTIONS)
    questions: list[Line] = Field(default=["clarity"], min_length=1, max_length=5)
    pairs: int = Field(default=20, ge=1, le=500)
    ties: bool = False
    consent: str = Field(default=DEFAULT_CONSENT, min_length=1, max_length=20_000)
    attention_checks: int = Field(default=0, ge=0, le=20)
    exclude: ExclusionRules = ExclusionRules()
    completion_code: Line = Field(default_factory=lambda: secrets.token_hex(4).upper())
    size: int | None = Field(default=None, ge=32, le=1024)
    # Secret, and outside the demo's range, so that the demo cannot regenerate a study image.
    seed: int = Field(default_factory=lambda: 2**62 + secrets.randbits(62), ge=2**32)
    reference: str | None = None
    instructions: str = Field(default="", max_length=20_000)
    hide_caption: list[Line] = []  # the questions whose pairs are shown without a caption
    participant_parameter: ParameterName = "PROLIFIC_PID"
    completion_url: Line | None = None
    max_raters: int | None = Field(default=None, ge=1, le=1_000_000)
    keep_ids_for_payment: bool = False

    @field_validator("completion_url")
    @classmethod
    def _validate_http_url(cls, url: str | None) -> str | None:
        if url is not None:
            HttpUrl(url)
            if not url.lower().startswith(("http://", "https://")):
                raise ValueError("must start with http:// or https://")
        return url

    @field_validator("questions", "hide_caption")
    @classmethod
    def _normalize_question_keywords(cls, questions: list[str]) -> list[str]:
        keys = [re.sub(r"[ _-]", "", normalize_label(question)) for question in questions]
        return list(map(QUESTION_KEYWORDS.get, keys, questions, strict=True))

    @model_validator(mode="after")
    def _validate_unique_labels(self) -> Self:
        labels_by_field = {
            "arms": list(self.arms),
            "captions": self.captions,
            "questions": self.questions,
        }
        for field_name, labels in labels_by_field.items():
            seen_keys = set()
            for label in labels:
                key = normalize_label(label)
                if key in seen_keys:
                    raise ValueError(f"{field_name} has “{label}” twice")
                seen_keys.add(key)
        return self

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        if self.reference is not None and self.reference not in self.arms:
            raise ValueError(f"reference “{self.reference}” is not in arms: {', '.join(self.arms)}")
        for question in self.hide_caption:
            if question not in self.questions:
                raise ValueError(f"hide_caption has “{question}”, which is not in questions")
        return self

    @model_validator(mode="after")
    def _validate_training_counts(self) -> Self:
        counts = {name: len(arm.locations) for name, arm in self.arms.items()}
        if len(set(counts.values()) - {1}) > 1:
            listing = ", ".join(f"{name} has {count}" for name, count in counts.items())
            raise ValueError(f"arms with several trainings need equally many, but {listing}")
        return self

    @property
    def training_counts(self) -> list[int]:
        """The number of trainings of each arm: 1, or the same number for all that have more."""
        return [len(arm.locations) for arm in self.arms.values()]

    @property
    def arm_pairs(self) -> list[tuple[int, int]]:
        """The indices of the arms to compare: every pair, or those that include `reference`."""
        names = list(self.arms)
        return [
            (first, second)
            for first, second in combinations(range(len(names)), 2)
            if self.reference in (None, names[first], names[second])
        ]

    @property
    def trial_count(self) -> int:
        """The number of trials per rater, including attention checks."""
        return self.pairs * len(self.questions) + self.attention_checks


def validate_design(fields: dict[str, Any], source_path: Path) -> Design:
    """Return `fields` as a Design, or raise an InputError that names `source_path`."""
    try:
        return Design.model_validate(fields)
    except ValidationError as error:
        lines = [f"{source_path} is not a valid design:"]
        for validation_error in error.errors():
            location = ".".join(map(str, validation_error["loc"])) or "design"
            lines.append(f"  {location}: {validation_error['msg']}")
        raise InputError("\n".join(lines)) from error


def read_design(path: Path) -> Design:
    """Read the TOML design at `path`. Its `captions` is a list, or a path relative to `path`."""
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if isinstance(fields.get("captions"), str):
            fields["captions"] = read_caption_file(path.parent / fields["captions"])
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read the design {path} as UTF-8 TOML: {error}") from error
    if fields.get("captions") == []:
        raise InputError(f"{path}: captions is empty. Omit it to use the default captions.")
    return validate_design({"name": path.stem} | fields, path)
