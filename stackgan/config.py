"""Training hyperparameters and their presets."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

type Preset = Literal["fast", "gpu", "wide", "paper"]

IMAGE_SIZES = (64, 256)  # of Stage I and Stage II


class StoredModel(BaseModel):
    """An immutable record that is stored as JSON. A field's alias is its stored key."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)


class TrainingConfig(StoredModel):
    """The hyperparameters of a run. Pairs are (Stage I, Stage II)."""

    preset: Preset  # selects the generator architecture
    reg: str = "none"
    seed: int = 0
    holdout_fraction: float = 0.1  # of a dataset other than CUB, which has its own split
    crop_margin: float = Field(1.25, alias="margin")  # crop side / bounding box's longer side
    cache_sizes: tuple[int, int] = Field((72, 288), alias="sizes")  # before the random crop
    use_keypoints: bool = Field(True, alias="use_parts")  # if the dataset has them
    keypoint_weight: float = Field(1.0, alias="parts_weight")
    use_face_crop: bool = Field(True, alias="close_up")  # in Stage II, with keypoints
    discriminator: Literal["features", "ensemble", "pixels"] = "features"
    contrastive_weight: float = 0.0  # of the generator's image-text contrastive loss
    augmentation: float = 1.0  # strength, for every discriminator input
    fake_weight: float = 1.0
    kl_weight: float = 1.0
    blend_captions: bool = True
    batch_sizes: tuple[int, int] = Field((16, 8), alias="batch")  # per process
    learning_rate: float = 1e-3
    betas: tuple[float, float] = (0.0, 0.99)
    lr_decay_epochs: tuple[int, int] | None = Field(None, alias="halving_epochs")
    ema_half_lives: tuple[int, int] = Field((8000, 3000), alias="average_half_life")  # in images


GPU_CONFIG = TrainingConfig(
    preset="gpu", discriminator="ensemble", contrastive_weight=0.2, batch_sizes=(64, 32)
)
PRESETS: dict[Preset, TrainingConfig] = {
    "fast": TrainingConfig(preset="fast"),
    "gpu": GPU_CONFIG,
    "wide": GPU_CONFIG.model_copy(update={"preset": "wide"}),
    "paper": TrainingConfig(
        preset="paper",
        crop_margin=1.5,
        cache_sizes=(76, 304),
        use_keypoints=False,
        use_face_crop=False,
        discriminator="pixels",
        augmentation=0.0,
        fake_weight=0.5,
        blend_captions=False,
        batch_sizes=(64, 64),
        learning_rate=2e-4,
        betas=(0.5, 0.999),
        lr_decay_epochs=(50, 100),
        ema_half_lives=(0, 0),
    ),
}


def get_default_kimg(preset: Preset, image_count: int) -> tuple[float, float]:
    """Return each stage's training length for `preset`, in thousands of images.

    For `paper` it is 600 epochs of a dataset of `image_count` images.
    """
    if preset == "paper":
        return 0.6 * image_count, 0.6 * image_count
    return (200, 60) if preset == "fast" else (800, 400)
