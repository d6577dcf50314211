"""The trainable part of each preset's discriminator."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stackgan.image_ops import FaceCrop
from stackgan.keypoints import KEYPOINT_COUNT
from stackgan.networks.conditioning import TEXT_DIM
from stackgan.networks.feature_pyramid import FACE_CROP_SIZE, FeatureSpec
from stackgan.networks.heatmaps import KeypointHeatmaps


class Discriminator(nn.Module):
    """Maps feature maps and C text embeddings per image (C, B, TEXT_DIM) to logits (C, B, P).

    The matched and the mismatched caption thus share one pass. P is the number of patches.
    """

    def forward(
        self, feature_maps: list[Tensor], keypoints: Tensor, text_embeddings: Tensor
    ) -> Tensor:
        raise NotImplementedError

    def pool_logits(self, logits: Tensor) -> Tensor:
        """Reduce `logits` (B, P) to the values that the consistency terms compare."""
        return logits


class DiscriminatorHead(nn.Module):
    """A projection discriminator of `width` channels, on one feature map of shape `spec`.

    It downsamples to at most `max_size`, then applies a 3x3 convolution with `padding`.
    """

    def __init__(self, spec: FeatureSpec, width: int, max_size: int, padding: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        in_channels, size = spec.channels + KEYPOINT_COUNT, spec.size
        while size > max_size or not layers:
            stride = 2 if size > max_size else 1
            size //= stride
            out_channels = width if size <= max_size else width // 2
            layers += [
                nn.Conv2d(in_channels, out_channels, 3, stride, 1, bias=False),
                nn.GroupNorm(out_channels // 16, out_channels),
                nn.LeakyReLU(0.2),
            ]
            in_channels = out_channels
        self.padding = padding
        self.body = nn.Sequential(*layers)
        self.patch_weight = nn.Parameter(torch.randn(width, width, 3, 3) / 50)
        self.logit_weight = nn.Parameter(torch.randn(width) / 20)
        self.text_projection = nn.Linear(TEXT_DIM, width, bias=False)

    def forward(self, x: Tensor, text_embeddings: Tensor) -> Tensor:
        """Return a logit map (C, B, H, W) for `text_embeddings` (C, B, TEXT_DIM)."""
        # The last weights have a fixed norm and the others precede a GroupNorm. That bounds the
        # head's scale as spectral normalisation would, without any state.
        weight = 0.5 * F.normalize(self.patch_weight, dim=(1, 2, 3))
        patches = F.leaky_relu(F.conv2d(self.body(x), weight, padding=self.padding), 0.2).float()
        text_direction = self.text_projection(text_embeddings) / len(weight) ** 0.5
        direction = F.normalize(self.logit_weight, dim=0) + text_direction
        return (direction[..., None, None] * patches).sum(2)


class ProjectedDiscriminator(Discriminator):
    """One head for each frozen feature map in `specs`, as in Projected GAN (Sauer et al., 2021).

    Each head returns 2x2 logits.
    """

    def __init__(self, specs: list[FeatureSpec]) -> None:
        super().__init__()
        self.specs = specs
        self.heatmaps = KeypointHeatmaps()
        self.heads = nn.ModuleList(self._make_head(spec) for spec in specs)

    def _make_head(self, spec: FeatureSpec) -> DiscriminatorHead:
        return DiscriminatorHead(spec, width=128, max_size=4, padding=0)

    def _flatten_logits(self, logit_map: Tensor) -> Tensor:
        return logit_map.flatten(2)

    def forward(
        self, feature_maps: list[Tensor], keypoints: Tensor, text_embeddings: Tensor
    ) -> Tensor:
        face_keypoints = FaceCrop.from_keypoints(keypoints, FACE_CROP_SIZE).keypoints
        logits = []
        for head, spec, x in zip(self.heads, self.specs, feature_maps, strict=True):
            x = self.heatmaps(x, face_keypoints if spec.is_face else keypoints)
            logits.append(self._flatten_logits(head(x, text_embeddings)))
        return torch.cat(logits, 2)


class EnsembleDiscriminator(ProjectedDiscriminator):
    """Wider heads for the maps in `specs`, with a logit per patch for DINO and for the pixels.

    Every logit map is resized to one size, so that each head has equal weight in the loss.
    """

    LOGIT_MAP_SIZE = 16

    def _make_head(self, spec: FeatureSpec) -> DiscriminatorHead:
        max_size = self.LOGIT_MAP_SIZE if spec.is_dense else 4
        return DiscriminatorHead(spec, width=192, max_size=max_size, padding=1)

    def _flatten_logits(self, logit_map: Tensor) -> Tensor:
        return F.interpolate(logit_map, size=self.LOGIT_MAP_SIZE).flatten(2)

    def pool_logits(self, logits: Tensor) -> Tensor:
        """Average each head's quadrants, because T moves content between single patches."""
        size = self.LOGIT_MAP_SIZE
        return F.avg_pool2d(logits.unflatten(1, (-1, size, size)), size // 2).flatten(1)


def _make_conv_bn_leaky_relu(
    in_channels: int, out_channels: int, kernel_size: int, stride: int
) -> list[nn.Module]:
    return [
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, 1, bias=False),
        nn.BatchNorm2d(out_channels, track_running_stats=False),
        nn.LeakyReLU(0.2),
    ]


class PixelDiscriminator(Discriminator):
    """StackGAN's published discriminator for `stage`. Its only feature map is the image."""

    WIDTH = 64

    def __init__(self, stage: int) -> None:
        super().__init__()
        channels = self.WIDTH
        layers: list[nn.Module] = [nn.Conv2d(3, channels, 4, 2, 1, bias=False), nn.LeakyReLU(0.2)]
        for _ in range(3 if stage == 1 else 5):
            layers += _make_conv_bn_leaky_relu(channels, 2 * channels, 4, 2)
            channels *= 2
        while channels > 8 * self.WIDTH:
            layers += _make_conv_bn_leaky_relu(channels, channels // 2, 3, 1)
            channels //= 2
        self.body = nn.Sequential(*layers)
        self.joint = nn.Sequential(
            *_make_conv_bn_leaky_relu(channels + TEXT_DIM, channels, 3, 1),
            nn.Conv2d(channels, 1, 4),
        )

    def forward(
        self, feature_maps: list[Tensor], keypoints: Tensor, text_embeddings: Tensor
    ) -> Tensor:
        x = self.body(feature_maps[0])
        text_maps = text_embeddings[..., None, None].expand(-1, -1, -1, 4, 4).to(x.dtype)
        logits = [self.joint(torch.cat([x, text_map], 1)).flatten(1) for text_map in text_maps]
        return torch.stack(logits).float()
