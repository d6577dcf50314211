"""The generators' random inputs, and conditioning augmentation."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from stackgan.keypoints import KEYPOINT_COUNT

TEXT_DIM = 128
PIXEL_NOISE_SIZE = 128


class Noise(NamedTuple):
    """All standard normal inputs for a batch of images."""

    z: Tensor  # (B, z_dim)
    condition: Tensor  # (B, 2, condition_dim): conditioning augmentation, for each stage
    pose: Tensor  # (B, 2 * KEYPOINT_COUNT): for the keypoint prior
    pixel_noise: Tensor  # (B, 1, 128, 128): a smaller layer uses the top left corner

    @classmethod
    def sample(cls, batch_size: int, z_dim: int, condition_dim: int, rng: torch.Generator) -> Noise:
        """Sample noise for `batch_size` images from `rng`, on its device."""
        shapes = [
            (z_dim,),
            (2, condition_dim),
            (2 * KEYPOINT_COUNT,),
            (1, PIXEL_NOISE_SIZE, PIXEL_NOISE_SIZE),
        ]
        return cls(
            *(torch.randn(batch_size, *shape, generator=rng, device=rng.device) for shape in shapes)
        )

    def truncate(self, truncation: float) -> Noise:
        """Scale all but the per-pixel noise by `truncation`."""
        return self._replace(
            z=self.z * truncation,
            condition=self.condition * truncation,
            pose=self.pose * truncation,
        )


class ConditioningAugmentation(nn.Module):
    """Section 2.2.1: c ~ N(mu(text), sigma(text)), with `condition_dim` dimensions."""

    def __init__(self, condition_dim: int) -> None:
        super().__init__()
        self.moments = nn.Linear(TEXT_DIM, 2 * condition_dim)

    def forward(self, text_embedding: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return c, mu and the log variance."""
        mu, log_variance = self.moments(text_embedding).float().chunk(2, 1)
        return mu + noise * (log_variance / 2).exp(), mu, log_variance
