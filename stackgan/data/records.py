"""One captioned image of a dataset, and its decoding and cropping."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from stackgan.errors import InputError
from stackgan.keypoints import KEYPOINT_COUNT

IMAGE_SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".avif",
    ".gif",
    ".bmp",
    ".tif",
    ".tiff",
}
DECODE_ERRORS = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
MAX_HEAD_DISTANCE = 0.36  # from the crop's centre, as a fraction of its side


@dataclass(frozen=True)
class ImageRecord:
    """An image file and its annotations."""

    path: Path
    captions: list[str]
    group: str  # images of one group (a species) never supply each other's mismatched caption
    box: tuple[float, ...] | None = None  # x, y, width, height
    keypoints: np.ndarray | None = None  # (KEYPOINT_COUNT, 2) in pixels; NaN if occluded


@contextmanager
def _translate_decode_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except DECODE_ERRORS as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def open_rgb(path: Path) -> Image.Image:
    """Decode `path` to 8-bit RGB, with its EXIF orientation applied and transparency on white.

    Raise an `InputError` if it is not a readable image.
    """
    with _translate_decode_errors(path), Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I;16"):  # convert() would clip 16-bit values to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            background = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(background, image.convert("RGBA"))
        return image.convert("RGB")


def _find_head(keypoints: np.ndarray) -> np.ndarray | None:
    """Return the first visible one of the beak, the eye and the nape in `keypoints`."""
    return next((point for point in keypoints[:3] if not np.isnan(point).any()), None)


def crop_to_box(
    record: ImageRecord, margin: float, size: int, use_keypoints: bool
) -> tuple[Image.Image, np.ndarray]:
    """Crop a square of `margin` times the bounding box's longer side, resized to `size`.

    Return the crop and its keypoints, in [-1, 1]. With `use_keypoints`, the crop is shifted to
    contain the head and flipped so that the bird faces right. Otherwise the keypoints are zero.
    """
    image = open_rgb(record.path)
    box = np.array(record.box or (0, 0, *image.size))
    center = box[:2] + box[2:] / 2
    side = min(margin * max(box[2:]), *image.size)
    keypoints = record.keypoints if use_keypoints else None
    head = None if keypoints is None else _find_head(keypoints)
    if head is None:
        head = center
    crop_center = center.clip(head - MAX_HEAD_DISTANCE * side, head + MAX_HEAD_DISTANCE * side)
    top_left = (crop_center - side / 2).clip(0, np.subtract(image.size, side))
    bottom_right = np.minimum(top_left + side, image.size)
    with _translate_decode_errors(record.path):
        image = image.resize((size, size), Image.Resampling.BICUBIC, (*top_left, *bottom_right))
    if keypoints is None:
        return image, np.zeros((KEYPOINT_COUNT, 2))
    keypoints = (keypoints - top_left) / side * 2 - 1
    if head[0] < center[0]:
        return ImageOps.mirror(image), keypoints * (-1, 1)
    return image, keypoints
