"""Evaluation results, as stored in scores.json and model.json."""

from typing import Literal

from pydantic import Field

from stackgan.config import StoredModel

type SplitName = Literal["test", "held-out", "training", "all"]

REAL_LABELS: dict[SplitName, str] = {
    "test": "Real test photos",
    "held-out": "Real held-out images",
    "training": "Real training images",
    "all": "Real images",
}


class ReferenceInfo(StoredModel):
    """The real images that scores were measured against: the `split` of the dataset `name`.

    "all" means that no scored model's manifest matches the dataset, so its overlap is unknown.
    """

    name: str
    split: SplitName
    image_count: int
    fingerprint: str

    def __str__(self) -> str:
        if self.split == "all":
            return f"all {self.image_count:,} images of {self.name}"
        return f"the {self.image_count:,} {self.split} images of {self.name}"


class TrialScores(StoredModel):
    """The scores of one set of generated images."""

    sample_count: int = Field(alias="samples")
    inception_score: float = Field(alias="is")
    fid: float
    fd_dinov2: float
    r_precision: float | None = Field(alias="caption_match")
    kid: float | None = None  # this and the next two are absent before format 4
    manifold_precision: float | None = None
    manifold_recall: float | None = None


class CollapseScores(StoredModel):
    """The result of the mode collapse test. `diversity` is relative to that of real images."""

    collapsed_count: int = Field(alias="collapsed")
    caption_count: int = Field(alias="captions")
    diversity: float = Field(alias="variety")


class RealScores(StoredModel):
    """The scores of the real images."""

    inception_score: float = Field(alias="is_mean")
    r_precision: float | None = Field(alias="caption_match")


class Scores(StoredModel):
    """Means and standard deviations over `trials`. A single trial has no standard deviation."""

    trial_type: Literal["noise draws", "separate trainings"] = Field(alias="trials_are")
    fid: float
    fid_sd: float | None
    fd_dinov2: float
    fd_dinov2_sd: float | None
    r_precision: float | None = Field(alias="caption_match")
    r_precision_sd: float | None = Field(alias="caption_match_sd")
    inception_score: float = Field(alias="is_mean")
    inception_score_sd: float | None = Field(alias="is_sd")
    kid: float | None = None
    kid_sd: float | None = None
    manifold_precision: float | None = None
    manifold_precision_sd: float | None = None
    manifold_recall: float | None = None
    manifold_recall_sd: float | None = None
    collapse: CollapseScores | None
    latent_collapse: CollapseScores | None = Field(None, alias="collapse_z_alone")
    trials: list[TrialScores]
    real: RealScores
    dtype: str | None = Field(None, alias="precision")  # of the feature extractors
    reference: ReferenceInfo | None = None  # absent before format 4
    is_cub: bool = False  # measured on CUB, and from no model that was trained on other data

    @property
    def real_label(self) -> str:
        """The name of the real images in tables and figures."""
        if self.reference:
            return REAL_LABELS[self.reference.split]
        return REAL_LABELS["test" if self.is_cub else "all"]
