"""Construction of the networks that train one stage."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from stackgan.config import IMAGE_SIZES, TrainingConfig
from stackgan.data.loader import Batch
from stackgan.networks.auxiliary_heads import ContrastiveHead, KeypointDetector
from stackgan.networks.conditioning import Noise
from stackgan.networks.discriminators import (
    Discriminator,
    EnsembleDiscriminator,
    PixelDiscriminator,
    ProjectedDiscriminator,
)
from stackgan.networks.factory import create_generator
from stackgan.networks.feature_pyramid import FeaturePyramid
from stackgan.networks.generators import Generator
from stackgan.networks.keypoint_prior import KeypointPrior
from stackgan.training.distributed import DistributedContext


class StageNetworks(nn.Module):
    """The untrained generator and discriminator of `config`, on the device of `context`.

    Args:
        frozen_generators: Empty for Stage I. For Stage II, the trained Stage I generator.
        real_images: A sample of the dataset, on which the backbones' features are standardised.
        has_keypoints: Whether the dataset has keypoints, and thus only right-facing birds.
        inherited_prior: For a dataset without keypoints, the keypoint prior of a model that is
            being fine-tuned. The generators keep their pose input, and sample it from this.
    """

    def __init__(
        self,
        config: TrainingConfig,
        context: DistributedContext,
        frozen_generators: Sequence[Generator],
        real_images: Tensor,
        has_keypoints: bool,
        inherited_prior: KeypointPrior | None = None,
    ) -> None:
        super().__init__()
        self.stage = len(frozen_generators) + 1
        self.frozen_generators = tuple(frozen_generators)
        self.inherited_prior = inherited_prior
        self.random_flip = not has_keypoints
        self.flips_fakes = inherited_prior is not None  # as generation does
        use_face_crop = config.use_face_crop and self.stage == 2
        use_face_refiner = use_face_crop and (has_keypoints or inherited_prior is not None)
        self.generator = create_generator(config.preset, self.stage, use_face_refiner)

        self.discriminator: Discriminator
        self.feature_pyramid = None
        self.keypoint_detector = None
        self.contrastive_head = None
        if config.discriminator == "pixels":
            self.discriminator = PixelDiscriminator(self.stage)
        else:
            use_ensemble = config.discriminator == "ensemble"
            pyramid = FeaturePyramid(
                IMAGE_SIZES[self.stage - 1], use_face_crop and has_keypoints, use_ensemble
            )
            pyramid.to(context.device).fit_feature_statistics(real_images)
            self.feature_pyramid = pyramid.to(context.dtype)
            discriminator_class = EnsembleDiscriminator if use_ensemble else ProjectedDiscriminator
            self.discriminator = discriminator_class(pyramid.specs)
            if has_keypoints:
                self.keypoint_detector = KeypointDetector()
            if config.contrastive_weight:
                self.contrastive_head = ContrastiveHead(pyramid.specs)
        # Everything that the "D/..." terms train, in the order of the saved state.
        self.discriminator_modules = nn.ModuleList(
            filter(None, [self.discriminator, self.keypoint_detector, self.contrastive_head])
        )
        self.to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def get_generator_keypoints(self, batch: Batch, noise: Noise) -> Tensor:
        """Return the keypoints that condition the generators for `batch` and `noise`."""
        if self.inherited_prior is None:
            return batch.keypoints
        with torch.autocast(batch.keypoints.device.type, enabled=False):
            return self.inherited_prior(batch.text_embedding, noise.pose)
