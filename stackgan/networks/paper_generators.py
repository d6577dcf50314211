"""The `paper` preset's generators, as published by Zhang et al. (2017)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stackgan.networks.generators import Generator


def _make_conv_bn_relu(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1
) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, 1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels), nn.ReLU())


def _make_decoder(channels: int) -> nn.Sequential:
    """Return four upsampling blocks that each halve `channels`, followed by an RGB layer."""
    layers: list[nn.Module] = []
    for _ in range(4):
        layers += [nn.Upsample(scale_factor=2), _make_conv_bn_relu(channels, channels // 2)]
        channels //= 2
    return nn.Sequential(*layers, nn.Conv2d(channels, 3, 3, padding=1, bias=False), nn.Tanh())


class PaperGenerator(Generator):
    """The input dimensions that both stages share. They ignore keypoints and pixel noise."""

    z_dim = 100
    condition_dim = 128


class Stage1Generator(PaperGenerator):
    """G0: maps z and the text condition to a 64 px image."""

    def __init__(self) -> None:
        super().__init__(stage=1)
        linear = nn.Linear(self.z_dim + self.condition_dim, 4 * 4 * 1024, bias=False)
        self.projection = nn.Sequential(linear, nn.BatchNorm1d(linear.out_features), nn.ReLU())
        self.decoder = _make_decoder(1024)

    def synthesize(
        self, source: Tensor, condition: Tensor, keypoints: Tensor, pixel_noise: Tensor
    ) -> Tensor:
        x = self.projection(torch.cat([source, condition], 1))
        return self.decoder(x.view(-1, 1024, 4, 4)).float()


class Stage2Generator(PaperGenerator):
    """G1: encodes s0, appends the text condition, and decodes a 256 px image."""

    def __init__(self) -> None:
        super().__init__(stage=2)
        self.encoder = nn.Sequential(
            nn.Conv2d(3, 128, 3, padding=1, bias=False),
            nn.ReLU(),
            _make_conv_bn_relu(128, 256, 4, 2),
            _make_conv_bn_relu(256, 512, 4, 2),
        )
        self.joint = _make_conv_bn_relu(512 + self.condition_dim, 512)
        self.residuals = nn.ModuleList(
            nn.Sequential(_make_conv_bn_relu(512, 512), _make_conv_bn_relu(512, 512)[:2])
            for _ in range(4)
        )
        self.decoder = _make_decoder(512)

    def synthesize(
        self, source: Tensor, condition: Tensor, keypoints: Tensor, pixel_noise: Tensor
    ) -> Tensor:
        condition_map = condition[..., None, None].expand(-1, -1, 16, 16)
        x = self.joint(torch.cat([self.encoder(source), condition_map], 1))
        for residual in self.residuals:
            x = F.relu(x + residual(x))
        return self.decoder(x).float()
