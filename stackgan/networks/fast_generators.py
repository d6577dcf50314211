"""The keypoint-conditioned generators of the `fast`, `gpu` and `wide` presets.

A number in an attribute's name is the layer's output size in pixels. A saved optimizer state is
indexed by parameter order, so the order of the attributes must not change.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stackgan.image_ops import FaceCrop
from stackgan.keypoints import KEYPOINT_COUNT
from stackgan.networks.blocks import (
    STYLE_DIM,
    ResidualBlocks,
    StyleBlock,
    SubpixelConv,
    make_conv_block,
    make_upsample_block,
)
from stackgan.networks.generators import Generator
from stackgan.networks.heatmaps import KeypointHeatmaps


@dataclass(frozen=True)
class Architecture:
    """Each network's channel counts by feature map size, and their depth."""

    stage1_channels: dict[int, int]
    stage2_channels: dict[int, int]
    face_channels: dict[int, int]
    extra_block_count: int  # in each `res*` stack


DEFAULT_ARCHITECTURE = Architecture(
    stage1_channels={4: 256, 8: 192, 16: 96, 32: 48, 64: 32},
    stage2_channels={16: 128, 32: 64, 64: 32, 128: 16},
    face_channels={6: 128, 12: 96, 24: 32, 48: 32},
    extra_block_count=0,
)
ARCHITECTURES = {
    "fast": DEFAULT_ARCHITECTURE,
    "gpu": DEFAULT_ARCHITECTURE,
    "wide": Architecture(
        stage1_channels={4: 256, 8: 192, 16: 128, 32: 64, 64: 32},
        stage2_channels={16: 144, 32: 72, 64: 48, 128: 24},
        face_channels={6: 128, 12: 96, 24: 64, 48: 32},
        extra_block_count=1,
    ),
}


class FastGenerator(Generator):
    """The input dimensions that both stages share."""

    z_dim = 64
    condition_dim = 64


class Stage1Generator(FastGenerator):
    """G0: maps z, the text condition and keypoints to a 64 px image, with `architecture`."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(stage=1)
        channels = architecture.stage1_channels
        latent_dim = self.z_dim + self.condition_dim + 2 * KEYPOINT_COUNT
        self.mapping = nn.Sequential(nn.Linear(latent_dim, STYLE_DIM), nn.LeakyReLU(0.2))
        self.projection = nn.Linear(latent_dim, 4 * 4 * channels[4])
        self.heatmaps = KeypointHeatmaps()
        self.up8 = make_upsample_block(channels[4], channels[8], use_noise=False)
        self.res8 = ResidualBlocks(channels[8], architecture.extra_block_count)
        self.up16 = make_upsample_block(channels[8], channels[16])
        self.res16 = ResidualBlocks(channels[16], 1 + architecture.extra_block_count)
        self.up32 = make_upsample_block(channels[16], channels[32])
        self.res32 = ResidualBlocks(channels[32], architecture.extra_block_count)
        self.up64 = make_upsample_block(channels[32], channels[64])
        self.rgb = nn.Conv2d(channels[64], 3, 3, padding=1)

    def synthesize(
        self, source: Tensor, condition: Tensor, keypoints: Tensor, pixel_noise: Tensor
    ) -> Tensor:
        latent = torch.cat([source, condition, 2 * keypoints.flatten(1)], 1)
        style = self.mapping(latent)
        x = F.leaky_relu(self.projection(latent), 0.2)
        x = x.view(len(x), 4, 4, -1).permute(0, 3, 1, 2)
        x = self.up8(self.heatmaps(x, keypoints), style, pixel_noise)
        x = self.res8(x, style, pixel_noise)
        x = self.up16(self.heatmaps(x, keypoints), style, pixel_noise)
        x = self.res16(x, style, pixel_noise)
        x = self.up32(self.heatmaps(x, keypoints), style, pixel_noise)
        x = self.res32(x, style, pixel_noise)
        x = self.up64(self.heatmaps(x, keypoints), style, pixel_noise)
        return self.rgb(x).float().tanh()


class FaceRefiner(nn.Module):
    """A U-Net with `architecture` that adds a residual to the crop around the eye."""

    CROP_SIZE = 96
    BLEND_WIDTH = 14  # pixels from the crop's edge over which the residual fades in
    blend_mask: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        channels = architecture.face_channels
        self.heatmaps = KeypointHeatmaps()
        self.stem = StyleBlock(nn.Conv2d(3, channels[24], 4, stride=4, bias=False))
        self.position_embedding = nn.Parameter(0.5 * torch.randn(channels[24], 24, 24))
        self.down12 = make_conv_block(channels[24] + KEYPOINT_COUNT, channels[12], stride=2)
        self.down6 = make_conv_block(channels[12], channels[6], stride=2)
        self.up12 = make_upsample_block(channels[6], channels[12], use_noise=False)
        self.up24 = make_upsample_block(channels[12], channels[24], use_noise=False)
        self.res24 = ResidualBlocks(channels[24], architecture.extra_block_count)
        self.up48 = make_upsample_block(channels[24], channels[48])
        self.rgba = SubpixelConv(channels[48], 4)
        indices = torch.arange(self.CROP_SIZE)
        edge_distances = torch.minimum(indices, indices.flip(0))
        ramp = (edge_distances / self.BLEND_WIDTH).clamp(max=1)
        self.register_buffer("blend_mask", ramp[:, None] * ramp, persistent=False)

    def forward(
        self, images: Tensor, style: Tensor, keypoints: Tensor, pixel_noise: Tensor
    ) -> Tensor:
        face_crop = FaceCrop.from_keypoints(keypoints, self.CROP_SIZE)
        faces = face_crop.crop(images)
        keypoints = face_crop.keypoints
        skip24 = self.stem(faces, style, pixel_noise)
        skip24 = skip24 + self.position_embedding.to(skip24.dtype)
        skip12 = self.down12(self.heatmaps(skip24, keypoints), style, pixel_noise)
        x = self.down6(skip12, style, pixel_noise)
        x = self.up12(self.heatmaps(x, keypoints), style, pixel_noise) + skip12
        x = self.up24(self.heatmaps(x, keypoints), style, pixel_noise) + skip24
        x = self.res24(x, style, pixel_noise)
        x = self.up48(self.heatmaps(x, keypoints), style, pixel_noise)
        rgb, alpha = self.rgba(x).float().split(3, 1)
        return face_crop.add_residual(images, self.blend_mask * (rgb - alpha * faces))


class Stage2Generator(FastGenerator):
    """G1: a U-Net with `architecture` that adds a residual to s0, upsampled to 256 px.

    With `use_face_refiner`, a `FaceRefiner` follows it.
    """

    def __init__(self, architecture: Architecture, use_face_refiner: bool) -> None:
        super().__init__(stage=2)
        channels = architecture.stage2_channels
        self.mapping = nn.Sequential(nn.Linear(self.condition_dim, STYLE_DIM), nn.LeakyReLU(0.2))
        self.heatmaps = KeypointHeatmaps()
        self.stem = make_conv_block(3, channels[64])
        self.down32 = make_conv_block(channels[64], channels[32], stride=2)
        self.down16 = make_conv_block(channels[32], channels[16], stride=2)
        self.middle = ResidualBlocks(channels[16], 2)
        self.up32 = make_upsample_block(channels[16], channels[32])
        self.res32 = ResidualBlocks(channels[32], architecture.extra_block_count)
        self.up64 = make_upsample_block(channels[32], channels[64])
        self.res64 = ResidualBlocks(channels[64], architecture.extra_block_count)
        self.up128 = make_upsample_block(channels[64], channels[128])
        self.rgb = SubpixelConv(channels[128], 3)
        self.face = FaceRefiner(architecture) if use_face_refiner else None

    def synthesize(
        self, source: Tensor, condition: Tensor, keypoints: Tensor, pixel_noise: Tensor
    ) -> Tensor:
        style = self.mapping(condition)
        skip64 = self.stem(source, style, pixel_noise)
        skip32 = self.down32(skip64, style, pixel_noise)
        x = self.down16(skip32, style, pixel_noise)
        x = self.middle(x, style, pixel_noise)
        x = self.up32(self.heatmaps(x, keypoints), style, pixel_noise) + skip32
        x = self.res32(x, style, pixel_noise)
        x = self.up64(self.heatmaps(x, keypoints), style, pixel_noise) + skip64
        x = self.res64(x, style, pixel_noise)
        x = self.up128(self.heatmaps(x, keypoints), style, pixel_noise)
        images = F.interpolate(source, scale_factor=4, mode="bilinear").add_(self.rgb(x))
        return images if self.face is None else self.face(images, style, keypoints, pixel_noise)
