"""Finds the image files that a directory has for each caption."""

from collections import defaultdict
from pathlib import Path

from natsort import natsorted, ns

from stackgan.data.image_directory import METADATA_FILENAMES, read_image_directory
from stackgan.data.records import IMAGE_SUFFIXES, ImageRecord
from stackgan.errors import InputError, raise_if_any
from survey.design import normalize_label


def _list_uncaptioned_images(directory: Path) -> list[Path]:
    """Return the images directly in `directory`, in natural order, if none has a caption."""
    paths = [path for path in directory.glob("*") if not path.name.startswith(".")]
    image_paths = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    sidecar_stems = {path.stem for path in paths if path.suffix.lower() == ".txt"}
    has_sidecar = any(path.stem in sidecar_stems for path in image_paths)
    if has_sidecar or any(path.name.lower() in METADATA_FILENAMES for path in paths):
        return []
    return natsorted(image_paths, key=lambda path: path.stem, alg=ns.IGNORECASE)


def _index_directory(directory: Path) -> dict[str, list[ImageRecord]]:
    """Return the captioned images under `directory`, by the comparison key of their caption."""
    records = read_image_directory(directory)
    if not records:
        raise InputError(f"There are no images in {directory}.")
    index = defaultdict(list)
    for record in records:
        index[normalize_label(record.captions[0])].append(record)
    return index


def list_captions(directory: Path) -> list[str]:
    """Return the distinct captions of the images under `directory`."""
    if _list_uncaptioned_images(directory):
        raise InputError(
            f"The images in {directory} have no captions. If they are numbered, set "
            '`captions = "prompts.txt"` in the design: a file with a line for each image, in order.'
        )
    return [records[0].captions[0] for records in _index_directory(directory).values()]


def _validate_numbering(directory: Path, paths: list[Path], caption_count: int) -> None:
    unnumbered_names = [path.name for path in paths if not any(map(str.isdecimal, path.stem))]
    raise_if_any(f"{directory} has images with neither a caption nor a number", unnumbered_names)
    if len(paths) != caption_count:
        raise InputError(
            f"{directory} has {len(paths):,} numbered images ({paths[0].name} to {paths[-1].name})"
            f", but the design has {caption_count:,} captions. They need one caption each."
        )


def _select_paths(records: list[ImageRecord], caption: str) -> list[Path]:
    """Return the paths of `records`. If some have the very symbols of `caption`, only those."""
    key = normalize_label(caption, "NFC")  # unlike the index's key, it separates x2 from x²
    closest = [record for record in records if normalize_label(record.captions[0], "NFC") == key]
    return natsorted((record.path for record in closest or records), key=str)


def find_image_files(directory: Path, captions: list[str]) -> list[list[Path]]:
    """Return the images that `directory` has for each of `captions`, at least one for each."""
    if numbered_paths := _list_uncaptioned_images(directory):
        _validate_numbering(directory, numbered_paths, len(captions))
        return [[path] for path in numbered_paths]
    index = _index_directory(directory)
    missing_captions = [caption for caption in captions if normalize_label(caption) not in index]
    raise_if_any(f"{directory} has no image for", missing_captions)
    return [_select_paths(index[normalize_label(caption)], caption) for caption in captions]
