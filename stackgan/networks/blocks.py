"""The style-modulated convolution blocks of the keypoint-conditioned generators."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stackgan.keypoints import KEYPOINT_COUNT

STYLE_DIM = 128


class StyleBlock(nn.Module):
    """`conv`, style-modulated BatchNorm, per-pixel noise if `use_noise`, and LeakyReLU."""

    def __init__(self, conv: nn.Conv2d | nn.ConvTranspose2d, use_noise: bool = False) -> None:
        super().__init__()
        channels = conv.out_channels
        self.conv = conv
        self.norm = nn.BatchNorm2d(channels, affine=False)
        self.modulation = nn.Linear(STYLE_DIM, 2 * channels)
        nn.init.normal_(self.modulation.weight, std=0.01)
        nn.init.zeros_(self.modulation.bias)
        self.noise_strength = nn.Parameter(0.1 * torch.randn(channels, 1, 1)) if use_noise else None

    def forward(self, x: Tensor, style: Tensor, pixel_noise: Tensor) -> Tensor:
        if len(x) == 1 and not self.training:
            return self._forward_single_image(x, style, pixel_noise)
        x = self.norm(self.conv(x))
        gain, bias = self.modulation(style)[:, :, None, None].chunk(2, 1)
        x = x * (1 + gain) + bias
        if self.noise_strength is not None:
            size = x.shape[-1]
            noise = pixel_noise[..., :size, :size]
            x = x.addcmul(noise.to(x.dtype), self.noise_strength.to(x.dtype))
        return F.leaky_relu(x, 0.2)

    def _forward_single_image(self, x: Tensor, style: Tensor, pixel_noise: Tensor) -> Tensor:
        """Use the modulation as BatchNorm's affine transform, which halves the memory traffic."""
        gain, bias = self.modulation(style)[0].chunk(2)
        x = self.conv(x)
        x = F.batch_norm(x, self.norm.running_mean, self.norm.running_var, 1 + gain, bias)
        if self.noise_strength is not None:
            size = x.shape[-1]
            x = x.contiguous(memory_format=torch.channels_last)
            pixels = x.permute(0, 2, 3, 1).view(size * size, -1)
            noise = pixel_noise[..., :size, :size].reshape(-1, 1)
            pixels.addmm_(noise, self.noise_strength.view(1, -1))
        return F.leaky_relu_(x, 0.2)


def make_conv_block(in_channels: int, out_channels: int, stride: int = 1) -> StyleBlock:
    """Return a block with a 3x3 convolution from `in_channels` to `out_channels`."""
    return StyleBlock(nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False))


def make_upsample_block(in_channels: int, out_channels: int, use_noise: bool = True) -> StyleBlock:
    """Return a block that doubles the size of a map of `in_channels` plus keypoint heatmaps.

    Its transposed convolution is initialised to equal nearest-neighbour upsampling followed by
    a 3x3 convolution, so it starts without checkerboard artifacts, at 4/9 of that cost.
    """
    in_channels += KEYPOINT_COUNT
    conv = nn.ConvTranspose2d(in_channels, out_channels, 4, stride=2, padding=1, bias=False)
    kernel = torch.randn(in_channels, out_channels, 3, 3) / (27 * in_channels) ** 0.5
    conv.weight.data = 4 * F.avg_pool2d(F.pad(kernel, (1, 1, 1, 1)), 2, stride=1)
    return StyleBlock(conv, use_noise)


class SubpixelConv(nn.Conv2d):
    """A zero-initialised 3x3 convolution and a 2x pixel shuffle, to `image_channels` channels."""

    def __init__(self, in_channels: int, image_channels: int) -> None:
        super().__init__(in_channels, 4 * image_channels, 3, padding=1, bias=False)
        nn.init.zeros_(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        # With the filters ordered by subpixel first, the shuffle copies contiguous runs, which is
        # three times as fast as `F.pixel_shuffle` in the channels-last format.
        weight = self.weight.unflatten(0, (-1, 4)).transpose(0, 1).flatten(0, 1)
        subpixels = F.conv2d(x, weight, padding=1).permute(0, 2, 3, 1).unflatten(3, (2, -1))
        size = 2 * x.shape[-1]
        return subpixels.transpose(2, 3).reshape(len(x), size, size, -1).permute(0, 3, 1, 2)


class ResidualBlocks(nn.ModuleList):
    """`block_count` residual 3x3 blocks of `channels`. With none, it is the identity."""

    def __init__(self, channels: int, block_count: int) -> None:
        super().__init__(make_conv_block(channels, channels) for _ in range(block_count))

    def forward(self, x: Tensor, style: Tensor, pixel_noise: Tensor) -> Tensor:
        for block in self:
            x = x + block(x, style, pixel_noise)
        return x
