"""Frozen pretrained networks: the discriminators' feature extractors, and the paper's M."""

from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stackgan.errors import InputError
from stackgan.hub_requests import set_request_timeout
from stackgan.networks.fused_ops import fuse_batch_norms

MOBILENET_V3 = "mobilenetv3_large_100.ra_in1k"
MOBILENET_V1 = "mobilenetv1_100.ra4_e3600_r224_in1k"
DINO = "vit_small_patch16_224.dino"
MIN_INPUT_SIZE = 128  # smaller images are upsampled


def load_pretrained(name: str, **options: Any) -> Any:
    """Return the timm network `name`, pretrained and frozen. `options` go to `create_model`."""
    set_request_timeout()
    try:
        network = timm.create_model(name, pretrained=True, **options)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Could not download the pretrained network timm/{name} from huggingface.co. "
            f"It is needed once and then cached: connect and run again. ({error})"
        ) from error
    return network.eval().requires_grad_(False)


class InputNormalization(nn.Module):
    """Maps images in [-1, 1] to the input distribution of the timm `network`."""

    scale: Tensor
    shift: Tensor

    def __init__(self, network: Any) -> None:
        super().__init__()
        mean = torch.tensor(network.pretrained_cfg["mean"]).view(3, 1, 1)
        std = torch.tensor(network.pretrained_cfg["std"]).view(3, 1, 1)
        self.register_buffer("scale", 0.5 / std)
        self.register_buffer("shift", (0.5 - mean) / std)

    def forward(self, images: Tensor) -> Tensor:
        return (images * self.scale + self.shift).contiguous(memory_format=torch.channels_last)


class Backbone(nn.Module):
    """Returns feature maps of `CHANNELS` from the timm `network`, standardised per channel."""

    CHANNELS: tuple[int, ...]
    mean: Tensor
    std: Tensor

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.normalize = InputNormalization(network)
        self.register_buffer("mean", torch.zeros(sum(self.CHANNELS), 1, 1))
        self.register_buffer("std", torch.ones(sum(self.CHANNELS), 1, 1))

    @staticmethod
    def get_input_size(image_size: int) -> int:
        """Return the size that images of `image_size` are resized to."""
        return max(image_size, MIN_INPUT_SIZE)

    def _extract_features(self, images: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def fit_feature_statistics(self, real_images: Tensor) -> None:
        """Set each channel's mean and standard deviation from `real_images`. Call this once."""
        levels = zip(*(self(batch) for batch in real_images.split(16)), strict=True)
        moments = [torch.std_mean(torch.cat(level), (0, 2, 3)) for level in levels]
        self.std.copy_(torch.cat([std for std, _ in moments]).view(-1, 1, 1) + 1e-4)
        self.mean.copy_(torch.cat([mean for _, mean in moments]).view(-1, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        input_size = self.get_input_size(images.shape[-1])
        if input_size != images.shape[-1]:
            images = F.interpolate(images, size=input_size, mode="bilinear")
        feature_maps = self._extract_features(self.normalize(images))
        means, stds = self.mean.split(self.CHANNELS), self.std.split(self.CHANNELS)
        return [(x - mean) / std for x, mean, std in zip(feature_maps, means, stds, strict=True)]


class MobileNetBackbone(Backbone):
    """Four feature maps of MobileNet v3."""

    CHANNELS = (24, 40, 112, 160)
    STRIDES = (4, 8, 16, 32)
    OUT_INDICES = (1, 2, 4, 5)

    def __init__(self) -> None:
        network = load_pretrained(MOBILENET_V3)
        super().__init__(network)
        fuse_batch_norms(network)
        self.stem = nn.Sequential(network.conv_stem, network.bn1)
        self.blocks = network.blocks[: self.OUT_INDICES[-1] + 1]

    @classmethod
    def pool_features(cls, feature_maps: list[Tensor]) -> Tensor:
        """Return M: the mean of this backbone's last map, scaled to MobileNet v1's 1,024 channels.

        Other backbones' maps may follow this one's in `feature_maps`.
        """
        last_map = feature_maps[len(cls.CHANNELS) - 1]
        return last_map.mean((2, 3), dtype=torch.float) * (1024 / cls.CHANNELS[-1]) ** 0.5

    def _extract_features(self, images: Tensor) -> list[Tensor]:
        x = self.stem(images)
        feature_maps = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self.OUT_INDICES:
                feature_maps.append(x)
        return feature_maps


class DinoBackbone(Backbone):
    """The patch tokens of three blocks of DINO ViT-S/16, each with the class token added."""

    CHANNELS = (384, 384, 384)
    PATCH_SIZE = 16
    OUT_INDICES = (3, 7, 11)
    MAX_INPUT_SIZE = 224

    def __init__(self) -> None:
        network = load_pretrained(DINO, dynamic_img_size=True)
        super().__init__(network)
        self.network = network

    @staticmethod
    def get_input_size(image_size: int) -> int:
        return min(max(image_size, MIN_INPUT_SIZE), DinoBackbone.MAX_INPUT_SIZE)

    def _extract_features(self, images: Tensor) -> list[Tensor]:
        size = images.shape[-1] // self.PATCH_SIZE
        outputs = self.network.forward_intermediates(
            images,
            list(self.OUT_INDICES),
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        return [
            (patch_tokens + class_token).unflatten(1, (size, size)).permute(0, 3, 1, 2)
            for patch_tokens, class_token in outputs
        ]


class MobileNetV1(nn.Module):
    """The paper's M: the pooled features of MobileNet v1."""

    def __init__(self) -> None:
        super().__init__()
        self.network = load_pretrained(MOBILENET_V1, num_classes=0)
        self.normalize = InputNormalization(self.network)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(self.normalize(F.interpolate(images, size=224, mode="bilinear")))
