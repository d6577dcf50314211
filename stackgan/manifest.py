"""The manifests of a run (run.json) and of a finished model (model.json)."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import Field

from stackgan.config import StoredModel, TrainingConfig
from stackgan.errors import InputError
from stackgan.files import atomic_write
from stackgan.names import CUB_NAME
from stackgan.scores import Scores

FORMAT_VERSION = 4
MANIFEST_FILENAME = "model.json"
RUN_MANIFEST_FILENAME = "run.json"
VOCABULARY_FILENAME = "vocabulary.txt"
TEXT_WEIGHTS_FILENAME = "text.safetensors"
GENERATOR_FILENAMES = {1: "stage1.safetensors", 2: "stage2.safetensors"}
MODEL_FILENAMES = (VOCABULARY_FILENAME, TEXT_WEIGHTS_FILENAME, *GENERATOR_FILENAMES.values())
RECOVERY_HINT = "Restore it from the project's repository, or run the training command again."


class ResumeConfig(TrainingConfig):
    """Everything that must be equal for a command to resume a run."""

    world_size: int = Field(alias="processes")
    dataset_fingerprint: str = Field(alias="data")


class TermSpec(StoredModel):
    """The definition of one of the regulariser's terms. See `regularisers.Term`."""

    key: str
    loss_fn: str
    weight: float
    stages: tuple[int, ...]
    clip_fraction: float | None

    def __str__(self) -> str:
        clipping = "" if self.clip_fraction is None else f", clipped at {self.clip_fraction:g}"
        return f"{self.key}={self.weight} ({self.loss_fn} in stages {self.stages}{clipping})"


class InitialModel(StoredModel):
    """The model that a warm-started run took its weights from."""

    source: str  # the value of --init
    fingerprint: str
    reg: str
    total_images_seen: tuple[int, int]


class RunManifest(StoredModel):
    """A run's configuration and progress. Pairs are (Stage I, Stage II)."""

    format_version: int = Field(FORMAT_VERSION, alias="format")
    config: ResumeConfig = Field(alias="settings")
    dataset_name: str | None = None
    loss_terms: list[TermSpec] | None = None  # absent before format 4
    init: InitialModel | None = None
    target_kimg: tuple[float, float] | None = None  # absent before format 4
    images_seen: tuple[int, int] = Field((0, 0), alias="photos_shown")  # in finished stages
    term_statistics: tuple[dict[str, float], dict[str, float]] = Field(({}, {}), alias="terms")


class ModelManifest(RunManifest):
    """A finished model's configuration, provenance, file hashes and scores."""

    total_images_seen: tuple[int, int]  # including those of `init`
    device: str
    has_keypoints: bool = Field(alias="mirror")
    sha256: dict[str, str]
    scores: Scores | None = None

    @property
    def has_face_refiner(self) -> bool:
        return self.config.use_face_crop and self.has_keypoints


def _migrate_manifest(content: dict[str, Any]) -> dict[str, Any]:
    """Upgrade the parsed JSON `content` of a manifest to `FORMAT_VERSION`."""
    if content["format"] < 2:
        content["settings"]["close_up"] = False
    if content["format"] < 4:
        content["total_images_seen"] = content["photos_shown"]
        content["settings"]["holdout_fraction"] = 0
        if content.get("mirror"):  # only CUB had keypoints
            content["dataset_name"] = CUB_NAME
            if content.get("scores"):
                content["scores"]["is_cub"] = True
    return content | {"format": FORMAT_VERSION}


def parse_manifest[T: RunManifest](path: Path, manifest_class: type[T], hint: str) -> T:
    """Read the file `path`, of any released format, as a `manifest_class`.

    If it is corrupt, raise an `InputError` whose message ends with `hint`.
    """
    try:
        content = json.loads(path.read_text())
        if content["format"] <= FORMAT_VERSION:
            return manifest_class.model_validate(_migrate_manifest(content))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is corrupt. {hint}") from error
    raise InputError(
        f"{path} has format {content['format']}, from a newer release; this one reads up to "
        f"format {FORMAT_VERSION}. Upgrade to open it."
    )


def write_manifest(directory: Path, manifest: RunManifest) -> None:
    """Write `manifest` to model.json or run.json in `directory`, according to its class."""
    is_model = isinstance(manifest, ModelManifest)
    filename = MANIFEST_FILENAME if is_model else RUN_MANIFEST_FILENAME
    with atomic_write(directory / filename) as path:
        path.write_text(manifest.model_dump_json(indent=1) + "\n")


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the file `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(directory: Path) -> ModelManifest:
    """Read model.json in `directory`, and verify the hash of each model file."""
    if not (directory / MANIFEST_FILENAME).is_file():
        raise InputError(
            f"There is no finished model in {directory}: it has no {MANIFEST_FILENAME}. "
            "Train one with `python train.py`, or name another directory."
        )
    manifest = parse_manifest(directory / MANIFEST_FILENAME, ModelManifest, RECOVERY_HINT)
    for filename in MODEL_FILENAMES:
        path = directory / filename
        if not path.is_file() or hash_file(path) != manifest.sha256.get(filename):
            raise InputError(f"{path} is missing or corrupt. {RECOVERY_HINT}")
    return manifest
