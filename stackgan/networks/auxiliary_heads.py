"""Heads that learn a task from real images' features, and give the generator a loss for it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stackgan.keypoints import KEYPOINT_COUNT
from stackgan.networks.backbones import MobileNetBackbone
from stackgan.networks.conditioning import TEXT_DIM
from stackgan.networks.feature_pyramid import FeatureSpec
from stackgan.networks.heatmaps import KeypointHeatmaps


class KeypointDetector(nn.Module):
    """Predicts keypoint heatmaps from MobileNet's maps. Without it, G ignores the keypoints."""

    def __init__(self) -> None:
        super().__init__()
        _, fine_channels, middle_channels, coarse_channels = MobileNetBackbone.CHANNELS
        self.coarse = nn.Conv2d(coarse_channels, 32, 3, padding=1)
        self.middle = nn.Conv2d(middle_channels, 32, 3, padding=1)
        self.fine = nn.Conv2d(fine_channels, 32, 1)
        self.out = nn.Conv2d(32, KEYPOINT_COUNT, 3, padding=1)
        self.heatmaps = KeypointHeatmaps()

    def forward(self, feature_maps: list[Tensor], keypoints: Tensor) -> Tensor:
        """Return the mean KL divergence from the heatmaps of `keypoints` to the predicted ones."""
        _, fine_map, middle_map, coarse_map, *_ = feature_maps
        x = self.middle(middle_map) + F.interpolate(self.coarse(coarse_map), scale_factor=2)
        x = self.fine(fine_map) + F.interpolate(F.leaky_relu(x, 0.2), scale_factor=2)
        logits = self.out(F.leaky_relu(x, 0.2)).float()
        heatmaps = self.heatmaps.render(keypoints.clamp(-1, 1), logits.shape[-1])
        targets = F.normalize(heatmaps.flatten(2) + 1e-8, p=1, dim=2)
        divergences = F.kl_div(logits.flatten(2).log_softmax(2), targets, reduction="none")
        return divergences.sum(2).mean()


def compute_contrastive_loss(logits: Tensor) -> Tensor:
    """Return the InfoNCE loss, summed over both directions, of `logits` (B, B).

    The matching image-text pairs are on the diagonal.
    """
    targets = torch.arange(len(logits), device=logits.device)
    return F.cross_entropy(logits, targets) + F.cross_entropy(logits.T, targets)


class ContrastiveHead(nn.Module):
    """Projects the pooled whole-image maps in `specs` into the text embedding space."""

    TEMPERATURE = 0.1

    def __init__(self, specs: list[FeatureSpec]) -> None:
        super().__init__()
        self.map_indices = [index for index, spec in enumerate(specs) if not spec.is_face]
        feature_count = sum(specs[index].channels for index in self.map_indices)
        self.projection = nn.Linear(feature_count, TEXT_DIM)

    def forward(self, feature_maps: list[Tensor], text_embedding: Tensor) -> Tensor:
        """Return the contrastive loss between a batch's `feature_maps` and `text_embedding`."""
        pooled = torch.cat([feature_maps[index].mean((2, 3)) for index in self.map_indices], 1)
        image_embedding = F.normalize(self.projection(pooled).float(), dim=1)
        similarities = image_embedding @ F.normalize(text_embedding, dim=1).T
        return compute_contrastive_loss(similarities.float() / self.TEMPERATURE) / 2
