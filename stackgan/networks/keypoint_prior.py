"""The distribution of keypoints given a caption, which generation samples poses from."""

import math

import torch
from torch import Tensor, nn

from stackgan.keypoints import BEAK, EYE, KEYPOINT_COUNT
from stackgan.networks.conditioning import TEXT_DIM

POSE_DIM = 2 * KEYPOINT_COUNT
MAX_HEAD_OFFSET = 0.8  # the largest coordinate of a beak or an eye in the training crops
MAX_COORDINATE = 0.95


class KeypointPrior(nn.Module):
    """A mixture of `component_count` Gaussians over poses, conditioned on the text embedding.

    The embedding sets the mixture weights, and shifts every mean by a shared linear map.
    Until it is fitted, every keypoint is zero.
    """

    gate_weight: Tensor
    gate_bias: Tensor
    weight: Tensor
    means: Tensor
    covariance_factors: Tensor
    temperature: Tensor
    max_head_offset: Tensor

    def __init__(self, component_count: int = 1) -> None:
        super().__init__()
        factors = torch.zeros(component_count, POSE_DIM, POSE_DIM)
        self.register_buffer("gate_weight", torch.zeros(TEXT_DIM, component_count))
        self.register_buffer("gate_bias", torch.zeros(component_count))
        self.register_buffer("weight", torch.zeros(TEXT_DIM, POSE_DIM))
        self.register_buffer("means", torch.zeros(component_count, POSE_DIM))
        self.register_buffer("covariance_factors", factors)
        self.register_buffer("temperature", torch.ones(()))
        self.register_buffer("max_head_offset", torch.tensor(MAX_HEAD_OFFSET))

    def _select_components(self, text_embedding: Tensor, noise: Tensor) -> Tensor:
        """Sample by inverse CDF from normal `noise` (B,).

        The most probable components come first, so truncation favours typical poses.
        """
        probabilities = (text_embedding @ self.gate_weight + self.gate_bias).softmax(1)
        probabilities, components = probabilities.sort(dim=1, descending=True, stable=True)
        quantiles = torch.erf(noise.abs() / math.sqrt(2))
        ranks = (probabilities.cumsum(1)[:, :-1] < quantiles[:, None]).sum(1, keepdim=True)
        return components.gather(1, ranks)[:, 0]

    def forward(self, text_embedding: Tensor, noise: Tensor) -> Tensor:
        """Sample keypoints (B, K, 2) from standard normal `noise` (B, POSE_DIM).

        The first noise dimension selects the component. In a mixture, the first row of each
        covariance factor is zero, so that this dimension has no other effect.
        """
        components = self._select_components(text_embedding, noise[:, 0])
        means = self.means[components] + text_embedding @ self.weight
        deviations = (self.temperature * noise)[:, None] @ self.covariance_factors[components]
        keypoints = (means + deviations[:, 0]).view(-1, KEYPOINT_COUNT, 2)
        for index in BEAK, EYE:  # translate the whole pose until the head is inside the image
            position = keypoints[:, index : index + 1]
            overshoot = position - position.clamp(-self.max_head_offset, self.max_head_offset)
            keypoints = keypoints - overshoot
        return keypoints.clamp(-MAX_COORDINATE, MAX_COORDINATE)
