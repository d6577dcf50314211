"""Differentiable image augmentation that transforms keypoints along with the pixels."""

from typing import NamedTuple

import torch
from torch import Tensor

from stackgan.image_ops import crop_images, crop_keypoints


class Augmentation(NamedTuple):
    """Per-image parameters of translation, brightness, contrast and horizontal flip."""

    shift: Tensor  # (B, 2), as a fraction of the image size
    brightness: Tensor  # (B, 1, 1, 1)
    contrast: Tensor  # (B, 1, 1, 1)
    flip: Tensor  # (B,)

    @classmethod
    def sample(
        cls, batch_size: int, strength: float, random_flip: bool, rng: torch.Generator
    ) -> Augmentation:
        """Sample parameters for `batch_size` images from `rng`.

        A `strength` of 1 shifts by up to 1/8, and changes brightness and contrast by up to 0.3.
        """
        uniform = torch.rand(batch_size, 5, generator=rng, device=rng.device) * 2 - 1
        color = strength * uniform[:, 2:4, None, None]
        return cls(
            shift=uniform[:, :2] * strength / 8,
            brightness=0.3 * color[:, :1],
            contrast=1 + 0.3 * color[:, 1:],
            flip=(uniform[:, 4] > 0) & random_flip,
        )

    def __call__(self, images: Tensor, keypoints: Tensor) -> tuple[Tensor, Tensor]:
        """Augment `images` and `keypoints`. A smaller batch uses the first parameters."""
        shift, brightness, contrast, flip = (values[: len(images)] for values in self)
        size = images.shape[-1]
        top_left = (shift * size).round().long()
        mean = images.mean((1, 2, 3), keepdim=True)
        images = images * contrast + (mean * (1 - contrast) + brightness)
        images = crop_images(images, top_left, size, flip)
        return images, crop_keypoints(keypoints, top_left, size, size, flip)
