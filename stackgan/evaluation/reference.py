"""Selecting the real images that generated ones are compared with."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stackgan.data.cache import compute_fingerprint
from stackgan.data.dataset import get_dataset_name, read_dataset
from stackgan.data.records import ImageRecord
from stackgan.data.splits import split_records
from stackgan.manifest import ModelManifest
from stackgan.names import CUB_NAME
from stackgan.scores import ReferenceInfo, SplitName


@dataclass(frozen=True)
class Reference:
    """Real `records`, and the `info` that scores store about them."""

    records: list[ImageRecord]
    info: ReferenceInfo


def _select_split(
    records: list[ImageRecord], manifests: Iterable[ModelManifest]
) -> tuple[list[ImageRecord], SplitName]:
    """Return the `records` that no model of `manifests` trained on, or else all of them."""
    trainings = {
        (item.config.holdout_fraction, item.config.dataset_fingerprint) for item in manifests
    }
    held_out_sets = []
    for holdout_fraction, fingerprint in trainings:
        split = split_records(records, holdout_fraction)
        if compute_fingerprint(split.training) == fingerprint:
            held_out_sets.append(split.held_out)
    if not held_out_sets:
        return records, "all"
    held_out = min(held_out_sets, key=len)
    return (held_out, "held-out") if held_out else (records, "training")


def load_reference(data_directory: Path, manifests: Iterable[ModelManifest]) -> Reference:
    """Return the real images in `data_directory` to score the models of `manifests` against."""
    records = read_dataset(data_directory, test_split=True)
    name = get_dataset_name(data_directory)
    split: SplitName = "test"
    if name != CUB_NAME:
        records, split = _select_split(records, manifests)
    info = ReferenceInfo(
        name=name, split=split, image_count=len(records), fingerprint=compute_fingerprint(records)
    )
    return Reference(records, info)
