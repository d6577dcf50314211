"""Operations on image tensors: differentiable crops, conversion to PIL, and grids."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from stackgan.config import IMAGE_SIZES
from stackgan.keypoints import EYE

# The eye's position in a face crop, as a fraction of its size. The beak is on the right.
EYE_X, EYE_Y = 0.42, 0.46
GRID_GAP = 2  # in pixels


def normalize_images(images: Tensor) -> Tensor:
    """Convert `images` from uint8 to floats in [-1, 1]."""
    return images.float() / 127.5 - 1


def tensor_to_pil(images: Tensor) -> list[Image.Image]:
    """Convert `images` (B, 3, H, W), in [-1, 1], to PIL images."""
    pixels = (images * 127.5).add_(128).clamp_(0, 255).to(torch.uint8)
    arrays = pixels.permute(0, 2, 3, 1).contiguous().cpu().numpy()
    return [Image.fromarray(array) for array in arrays]


def make_image_grid(
    images: Sequence[Image.Image], column_count: int, size: int | None = None
) -> Image.Image:
    """Tile square `images` in rows of `column_count`, each resized to `size` pixels if given."""
    size = size or images[0].width
    row_count = math.ceil(len(images) / column_count)
    stride = size + GRID_GAP
    grid_size = (column_count * stride - GRID_GAP, row_count * stride - GRID_GAP)
    grid = Image.new("RGB", grid_size, "white")
    for index, image in enumerate(images):
        row, column = divmod(index, column_count)
        grid.paste(image.resize((size, size)), (column * stride, row * stride))
    return grid


def _get_crop_indices(
    images: Tensor, top_left: Tensor, size: int, flip: Tensor | None = None
) -> Tensor:
    """Return the crop's indices (B, size * size, C) into `images` flattened to (B, H * W, C)."""
    batch_size, channels, height, width = images.shape
    offsets = torch.arange(size, device=images.device)
    x_offsets = offsets if flip is None else torch.where(flip[:, None], size - 1 - offsets, offsets)
    columns = (top_left[:, :1] + x_offsets).clamp(0, width - 1)
    rows = (top_left[:, 1:] + offsets).clamp(0, height - 1)
    indices = rows[:, :, None] * width + columns[:, None, :]
    return indices.view(batch_size, -1, 1).expand(-1, -1, channels)


def crop_images(images: Tensor, top_left: Tensor, size: int, flip: Tensor | None = None) -> Tensor:
    """Crop a square of `size` from each of `images` (B, C, H, W), with replicate padding.

    `top_left` (B, 2) is each crop's (x, y) in pixels. `flip` (B,) selects crops to mirror.
    """
    batch_size, channels, _, _ = images.shape
    pixels = images.permute(0, 2, 3, 1).reshape(batch_size, -1, channels)
    cropped = pixels.gather(1, _get_crop_indices(images, top_left, size, flip))
    return cropped.view(batch_size, size, size, channels).permute(0, 3, 1, 2)


def crop_keypoints(
    keypoints: Tensor, top_left: Tensor, image_size: int, size: int, flip: Tensor | None = None
) -> Tensor:
    """Map `keypoints` (B, K, 2) from images of `image_size` into the crops of `crop_images`."""
    cropped = ((keypoints + 1) * image_size - 2 * top_left[:, None]) / size - 1
    x, y = cropped.unbind(2)
    if flip is not None:
        x = torch.where(flip[:, None], -x, x)
    return torch.stack([x, y], 2)


class FaceCrop(NamedTuple):
    """A square around the eye in each Stage II image. Aligned heads are quicker to learn."""

    top_left: Tensor  # (B, 2), in pixels
    size: int
    keypoints: Tensor  # (B, K, 2), in the crop's coordinates

    @classmethod
    def from_keypoints(cls, keypoints: Tensor, size: int) -> FaceCrop:
        """Position a crop of `size` pixels by the eye in `keypoints` (B, K, 2)."""
        image_size = IMAGE_SIZES[1]
        x, y = ((keypoints[:, EYE] + 1) * image_size / 2).unbind(1)
        top_left = torch.stack([x - EYE_X * size, y - EYE_Y * size], 1).round().long()
        return cls(top_left, size, crop_keypoints(keypoints, top_left, image_size, size))

    def crop(self, images: Tensor) -> Tensor:
        """Return this region of `images`."""
        return crop_images(images, self.top_left, self.size)

    def add_residual(self, images: Tensor, residual: Tensor) -> Tensor:
        """Add `residual` (B, C, size, size) to this region of `images`, clipped to their bounds."""
        batch_size, channels, image_size, _ = images.shape
        coordinates = self.top_left[:, :, None] + torch.arange(self.size, device=images.device)
        x_valid, y_valid = ((coordinates >= 0) & (coordinates < image_size)).unbind(1)
        mask = y_valid[:, :, None] & x_valid[:, None]
        residual = residual.permute(0, 2, 3, 1) * mask[..., None]
        indices = _get_crop_indices(images, self.top_left, self.size)
        pixels = images.permute(0, 2, 3, 1).reshape(batch_size, -1, channels)
        pixels = pixels.scatter_add(1, indices, residual.reshape(batch_size, -1, channels))
        return pixels.view(batch_size, image_size, image_size, channels).permute(0, 3, 1, 2)
