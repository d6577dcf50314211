"""The frozen part of a projected discriminator: every feature map that its heads read."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stackgan.image_ops import FaceCrop
from stackgan.networks.backbones import Backbone, DinoBackbone, MobileNetBackbone

FACE_CROP_SIZE = 80  # in pixels
PIXEL_PATCH_SIZE = 4


class FeatureSpec(NamedTuple):
    """The shape and origin of one feature map."""

    channels: int
    size: int
    is_face: bool  # extracted from the face crop, not from the whole image
    is_dense: bool = False  # its head returns a logit for each local patch


class FeaturePyramid(nn.Module):
    """Extracts feature maps, in the order of `specs`, from images of `image_size`.

    MobileNet's maps come first. With `use_ensemble`, DINO's maps and the raw pixels follow.
    With `use_face_crop`, each backbone also runs on the crop around the eye.
    """

    def __init__(self, image_size: int, use_face_crop: bool, use_ensemble: bool) -> None:
        super().__init__()
        self.use_face_crop = use_face_crop
        self.mobilenet = MobileNetBackbone()
        self.dino = DinoBackbone() if use_ensemble else None
        self.specs: list[FeatureSpec] = []
        regions = [(image_size, False)] + [(FACE_CROP_SIZE, True)] * use_face_crop
        for region_size, is_face in regions:
            input_size = MobileNetBackbone.get_input_size(region_size)
            levels = zip(MobileNetBackbone.CHANNELS, MobileNetBackbone.STRIDES, strict=True)
            for channels, stride in levels:
                self.specs.append(FeatureSpec(channels, input_size // stride, is_face))
        if not use_ensemble:
            return
        for region_size, is_face in regions:
            size = DinoBackbone.get_input_size(region_size) // DinoBackbone.PATCH_SIZE
            for channels in DinoBackbone.CHANNELS:
                self.specs.append(FeatureSpec(channels, size, is_face, is_dense=True))
        pixel_map_size = image_size // PIXEL_PATCH_SIZE
        self.specs.append(FeatureSpec(3 * PIXEL_PATCH_SIZE**2, pixel_map_size, False, True))

    def fit_feature_statistics(self, real_images: Tensor) -> None:
        """Standardise every backbone's channels on `real_images`."""
        for backbone in filter(None, [self.mobilenet, self.dino]):
            backbone.fit_feature_statistics(real_images)

    def compile_backbones(self) -> None:
        """Compile in place. DINO's blocks are identical, so they share one compiled graph."""
        self.mobilenet.compile(dynamic=False)
        if self.dino is not None:
            for block in self.dino.network.blocks:
                block.compile(dynamic=False)

    def _run_backbone(self, backbone: Backbone, regions: list[Tensor]) -> list[Tensor]:
        # The backbones' weights are already in the training precision.
        with torch.autocast(regions[0].device.type, enabled=False):
            return [x for images in regions for x in backbone(images.to(backbone.mean.dtype))]

    def extract_mobilenet_features(self, images: Tensor) -> list[Tensor]:
        """Return only the first four maps, which M needs, for `images` of any size."""
        return self._run_backbone(self.mobilenet, [images])

    def forward(self, images: Tensor, keypoints: Tensor) -> list[Tensor]:
        regions = [images.to(self.mobilenet.mean.dtype)]
        if self.use_face_crop:
            regions.append(FaceCrop.from_keypoints(keypoints, FACE_CROP_SIZE).crop(regions[0]))
        feature_maps = self._run_backbone(self.mobilenet, regions)
        if self.dino is not None:
            feature_maps += self._run_backbone(self.dino, regions)
            feature_maps.append(F.pixel_unshuffle(regions[0], PIXEL_PATCH_SIZE))
        return feature_maps
