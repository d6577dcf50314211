"""`evaluate --store`: writing scores to a model's manifest."""

from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from stackgan.errors import InputError
from stackgan.manifest import write_manifest
from stackgan.model import Model
from stackgan.scores import ReferenceInfo, Scores


def validate_store(model: Model, reference: ReferenceInfo) -> None:
    """Raise an `InputError` unless scores measured on `reference` may be stored in `model`."""
    if model.directory.resolve().is_relative_to(Path(HF_HUB_CACHE).resolve()):
        raise InputError(
            f"--store would write into the Hub's cache, at {model.directory}. "
            "Copy the model to a directory of your own with `hf download --local-dir`."
        )
    stored = model.manifest.scores
    if stored is None:
        return
    if stored.reference is None:  # before format 4
        is_same_data = stored.is_cub and reference.split == "test"
    else:  # copies of CUB differ in their JPEG encoding
        is_same_data = stored.reference.fingerprint == reference.fingerprint
        is_same_data |= stored.reference.split == reference.split == "test"
    if not is_same_data:
        raise InputError(
            f"{model.directory} has scores from {stored.reference or 'other data'}, which --store "
            f'would replace with scores from {reference}. Leave --store out, or set "scores" to '
            "null in its model.json."
        )


def store_scores(model: Model, scores: Scores) -> None:
    """Write `scores` to the manifest of `model`."""
    write_manifest(model.directory, model.manifest.model_copy(update={"scores": scores}))
