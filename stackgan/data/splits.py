"""The held-out split of a dataset that has none of its own."""

from typing import NamedTuple

from stackgan.data.records import ImageRecord
from stackgan.manifest import hash_file

MIN_SPLIT_SIZE = 2  # a covariance needs two images, and so does a mismatched caption


class Split(NamedTuple):
    """A partition of a dataset. Each list keeps the dataset's order."""

    training: list[ImageRecord]
    held_out: list[ImageRecord]


def split_records(records: list[ImageRecord], holdout_fraction: float) -> Split:
    """Hold out `holdout_fraction` of the distinct image files in `records`, chosen by their hash.

    Copies of a file stay together, and a smaller fraction holds out a subset of a larger one's
    images. Nothing is held out if either side would have fewer than `MIN_SPLIT_SIZE` files.
    """
    digests = [hash_file(record.path) for record in records]
    distinct_digests = sorted(set(digests))
    count = round(holdout_fraction * len(distinct_digests))
    if min(count, len(distinct_digests) - count) < MIN_SPLIT_SIZE:
        return Split(records, [])
    held_out_digests = set(distinct_digests[:count])
    split = Split([], [])
    for record, digest in zip(records, digests, strict=True):
        (split.held_out if digest in held_out_digests else split.training).append(record)
    return split
