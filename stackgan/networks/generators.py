"""The interface of every preset's generators, and the two-stage forward pass."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stackgan.networks.conditioning import ConditioningAugmentation, Noise


class GeneratorOutput(NamedTuple):
    """Generated images, with the conditioning moments that the KL term needs."""

    images: Tensor  # (B, 3, size, size), approximately in [-1, 1]
    mu: Tensor
    log_variance: Tensor


class Generator(nn.Module):
    """The generator of `stage`. Its `source` input is z in Stage I, and s0 in Stage II."""

    z_dim: int
    condition_dim: int

    def __init__(self, stage: int) -> None:
        super().__init__()
        self.stage = stage
        self.conditioning = ConditioningAugmentation(self.condition_dim)

    def sample_noise(self, batch_size: int, rng: torch.Generator) -> Noise:
        """Sample both stages' noise for `batch_size` images from `rng`."""
        return Noise.sample(batch_size, self.z_dim, self.condition_dim, rng)

    def synthesize(
        self, source: Tensor, condition: Tensor, keypoints: Tensor, pixel_noise: Tensor
    ) -> Tensor:
        """Return images for `source`, given the augmented text `condition` and `keypoints`."""
        raise NotImplementedError

    def forward(
        self, source: Tensor, text_embedding: Tensor, keypoints: Tensor, noise: Noise
    ) -> GeneratorOutput:
        condition_noise = noise.condition[:, self.stage - 1]
        condition, mu, log_variance = self.conditioning(text_embedding, condition_noise)
        images = self.synthesize(source, condition, keypoints, noise.pixel_noise)
        return GeneratorOutput(images, mu, log_variance)


def run_generators(
    generators: Sequence[Generator], text_embedding: Tensor, keypoints: Tensor, noise: Noise
) -> list[Tensor]:
    """Feed z through `generators` in turn. Return z, followed by each stage's images."""
    outputs = [noise.z]
    for generator in generators:
        outputs.append(generator(outputs[-1], text_embedding, keypoints, noise).images)
    return outputs
