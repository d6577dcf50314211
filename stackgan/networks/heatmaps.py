"""Keypoint conditioning for convolutional layers."""

import torch
from torch import Tensor, nn

from stackgan.keypoints import KEYPOINT_SIGMAS

MIN_SIGMA_CELLS = 1.4  # over the map's size: a narrower Gaussian could fall between cells
PEAK_VALUE = 3


class KeypointHeatmaps(nn.Module):
    """Appends one Gaussian heatmap channel per keypoint to a feature map."""

    sigmas: Tensor

    def __init__(self) -> None:
        super().__init__()
        sigmas = torch.tensor(list(KEYPOINT_SIGMAS.values()))
        self.register_buffer("sigmas", sigmas, persistent=False)

    def render(self, keypoints: Tensor, size: int) -> Tensor:
        """Return heatmaps (B, K, size, size) of `keypoints` (B, K, 2)."""
        cell_centers = torch.linspace(1 / size - 1, 1 - 1 / size, size, device=keypoints.device)
        sigmas = self.sigmas.clamp(min=MIN_SIGMA_CELLS / size)
        offsets = (cell_centers.view(-1, 1, 1) - keypoints.mT.unsqueeze(1)) / sigmas
        x_profiles, y_profiles = torch.exp(-0.5 * offsets * offsets).unbind(2)  # (B, size, K)
        heatmaps = PEAK_VALUE * y_profiles.unsqueeze(2) * x_profiles.unsqueeze(1)
        return heatmaps.permute(0, 3, 1, 2)

    def forward(self, x: Tensor, keypoints: Tensor) -> Tensor:
        return torch.cat([x, self.render(keypoints, x.shape[-1]).to(x.dtype)], 1)
