"""Inception v3 and DINOv2 features for the metrics. Neither network is in any training loss."""

from collections.abc import Iterable
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from stackgan.image_ops import normalize_images
from stackgan.networks.backbones import InputNormalization, load_pretrained
from stackgan.runtime import get_default_device, supports_bfloat16

INCEPTION, INCEPTION_SIZE = "inception_v3.tv_in1k", 299
DINOV2, DINOV2_SIZE = "vit_small_patch14_dinov2.lvd142m", 224
BATCH_SIZES = {"cpu": 4, "cuda": 100}


class ImageFeatures(NamedTuple):
    """The features of N images. The field names are the keys of the real images' cache file."""

    logits: Tensor  # Inception's, (N, 1000)
    pooled: Tensor  # Inception's, (N, 2048)
    dino: Tensor  # DINOv2's class token, for the first images only


class FeatureExtractor:
    """Runs both networks on the default device: in bfloat16 on a CPU that has it, else float32."""

    def __init__(self) -> None:
        self.device = get_default_device()
        use_bfloat16 = self.device.type == "cpu" and supports_bfloat16(self.device)
        self.dtype = torch.bfloat16 if use_bfloat16 else torch.float32
        options = {"device": self.device, "dtype": self.dtype, "memory_format": torch.channels_last}
        self.inception = load_pretrained(INCEPTION).to(**options)
        self.dino = load_pretrained(DINOV2, img_size=DINOV2_SIZE).to(**options)

    def _preprocess(self, images: Tensor, network: nn.Module, size: int) -> Tensor:
        antialias = size < images.shape[-1]
        images = F.interpolate(images, size=size, mode="bilinear", antialias=antialias)
        return InputNormalization(network).to(self.device)(images).to(self.dtype)

    @torch.no_grad()
    def extract_features(self, images: Iterable[Image.Image], dino_count: int) -> ImageFeatures:
        """Return Inception's features of `images`, and DINOv2's of the first `dino_count`."""
        logits, pooled, dino = [], [], [torch.empty(0, self.dino.num_features)]
        for chunk in batched(images, BATCH_SIZES[self.device.type], strict=False):
            pixels = torch.from_numpy(np.array(chunk)).to(self.device)
            batch = normalize_images(pixels).permute(0, 3, 1, 2)
            inputs = self._preprocess(batch, self.inception, INCEPTION_SIZE)
            feature_map = self.inception.forward_features(inputs)
            logits.append(self.inception.forward_head(feature_map).float().cpu())
            pooled.append(feature_map.float().mean((2, 3)).cpu())
            if dino_count > 0:
                inputs = self._preprocess(batch[:dino_count], self.dino, DINOV2_SIZE)
                dino.append(self.dino(inputs).float().cpu())
            dino_count -= len(chunk)
        return ImageFeatures(torch.cat(logits), torch.cat(pooled), torch.cat(dino))
