"""Dataset format detection."""

from pathlib import Path

from stackgan.data.cub import CUB_DIRECTORY_NAME, find_caption_directory, read_cub
from stackgan.data.download import download_missing, format_expected_layout
from stackgan.data.image_directory import read_image_directory
from stackgan.data.records import ImageRecord
from stackgan.errors import InputError
from stackgan.names import CUB_NAME

DEFAULT_DATA_DIRECTORY = Path("data")


def _has_cub_images(root: Path) -> bool:
    return (root / CUB_DIRECTORY_NAME).is_dir()


def _is_cub(root: Path) -> bool:
    """Return whether `root` has CUB's images, or captions in its per-species directories."""
    if _has_cub_images(root):
        return True
    caption_directory = find_caption_directory(root)
    return caption_directory is not None and any(caption_directory.glob("[0-9][0-9][0-9].*"))


def _read_records(root: Path, test_split: bool) -> list[ImageRecord]:
    if not _is_cub(root):
        return read_image_directory(root)
    caption_directory = find_caption_directory(root)
    if caption_directory is None or not _has_cub_images(root):
        missing = "captions" if caption_directory is None else "images"
        raise InputError(
            f"{root} holds part of CUB, but not its {missing}.\n{format_expected_layout(root)}"
        )
    return read_cub(root, caption_directory, test_split)


def _find_root(directory: Path) -> Path:
    """Return the parent of CUB's images if they are at or near `directory`, or else `directory`."""
    if directory.name == CUB_DIRECTORY_NAME:
        return directory.parent
    if _has_cub_images(directory / "birds") and not _has_cub_images(directory):
        return directory / "birds"  # as AttnGAN's README arranges it
    return directory


def get_dataset_name(root: Path) -> str:
    """Return `CUB_NAME` if CUB is under `root`, and otherwise the directory's name and a slash."""
    return CUB_NAME if _is_cub(_find_root(root)) else f"{root.resolve().name}/"


def read_dataset(root: Path, test_split: bool = False) -> list[ImageRecord]:
    """Return the records under `root`, sorted by group. `test_split` applies to CUB only.

    Only the default directory is downloaded: any other that is missing is probably a typo.
    """
    root = _find_root(root)
    if root == DEFAULT_DATA_DIRECTORY and (_is_cub(root) or not any(root.glob("[!.]*"))):
        download_missing(root)
    records = _read_records(root, test_split)
    if len({record.group for record in records}) < 2:
        problem = "too few images (the minimum is two)" if records else "no images"
        raise InputError(f"Found {problem} in {root}.\n{format_expected_layout(root)}")
    return sorted(records, key=lambda record: record.group)
