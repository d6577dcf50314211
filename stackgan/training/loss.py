"""The generator and discriminator losses of one step, from a single forward pass.

D's terms see detached images, and G's terms see detached discriminator weights. One backward
pass through their sum therefore gives each network the gradient of its own loss, and DDP needs
no special handling. The equations are in `stackgan.regularisers`.
"""

from collections.abc import Callable, Sequence, Set
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from stackgan import regularisers
from stackgan.config import TrainingConfig
from stackgan.data.augmentation import Augmentation
from stackgan.data.loader import Batch
from stackgan.networks.backbones import MobileNetBackbone, MobileNetV1
from stackgan.networks.conditioning import Noise
from stackgan.networks.generators import GeneratorOutput, run_generators
from stackgan.training.distributed import DistributedContext
from stackgan.training.stage_networks import StageNetworks
from stackgan.training.views import (
    FAKE_VIEWS,
    REAL_VIEWS,
    STAGE1_OUTPUT_VIEWS,
    EvaluatedView,
    ViewInput,
)

PAIRED_BATCH_DIVISOR = 4  # the consistency terms use the first quarter of the batch
TRANSFORM_STRENGTH = 0.5  # of the paper's T

type FeatureMaps = list[Tensor]


class LossOutput(NamedTuple):
    """Scalars keyed by "D/name" or "G/name", after the network that the term trains."""

    losses: dict[str, Tensor]  # weighted
    clipped_fractions: dict[str, Tensor]  # of the terms that clip


def call_frozen(module: nn.Module, *inputs: Any) -> Tensor:
    """Call `module` with detached weights, so that the gradient flows to `inputs` only."""
    weights = {name: value.detach() for name, value in module.named_parameters()}
    return torch.func.functional_call(module, weights, inputs)


class GANLoss(nn.Module):
    """Computes the losses of `config` and the regulariser's `terms` for `networks`, on `context`.

    `real_images` is a sample of the dataset, which sets the scale of clipped terms.
    With `use_compile`, the networks run through `torch.compile`.
    """

    def __init__(
        self,
        config: TrainingConfig,
        terms: Sequence[regularisers.Term],
        networks: StageNetworks,
        real_images: Tensor,
        context: DistributedContext,
        use_compile: bool = False,
    ) -> None:
        super().__init__()
        self.config = config
        self.networks = networks
        self.context = context
        self.terms = [term for term in terms if networks.stage in term.stages]
        self.required_views = {name for term in self.terms for name in term.view_names}
        generator_terms = [term for term in self.terms if term.network == "G"]
        generator_views = {name for term in generator_terms for name in term.view_names}
        self.views_with_grad = {"fake"} | (generator_views & FAKE_VIEWS)
        real_distances = regularisers.pixel_distance(real_images, real_images.roll(1, 0))
        self.mean_real_distance = real_distances.mean().item()

        # Compiling bound methods keeps wrapper modules out of the state dicts.
        maybe_compile = partial(torch.compile, dynamic=False, disable=not use_compile)
        self.run_generator = maybe_compile(networks.generator.forward)
        self.run_discriminator = maybe_compile(networks.discriminator.forward)
        self.run_frozen_discriminator = maybe_compile(self._run_frozen_discriminator)
        if use_compile and networks.feature_pyramid is not None:
            networks.feature_pyramid.compile_backbones()

    def _run_frozen_discriminator(self, *inputs: Any) -> Tensor:
        return call_frozen(self.networks.discriminator, *inputs)

    @cached_property
    def run_mobilenet_v1(self) -> Callable[[Tensor], Tensor]:
        """The paper's M, which is downloaded only if a term needs it."""
        return MobileNetV1().to(self.context.device).forward

    def _generate(
        self, batch: Batch, noise: Noise, latent_perturbation: Tensor
    ) -> tuple[Tensor, GeneratorOutput]:
        """Return G's input and output for `batch`, followed by a twin for each perturbation.

        Twins share the batch, so that BatchNorm treats both images of a pair alike.
        """
        batch_size, twin_count = len(noise.z), len(latent_perturbation)

        def append_twins(tensor: Tensor) -> Tensor:
            return torch.cat([tensor, tensor[:twin_count]])

        keypoints = append_twins(self.networks.get_generator_keypoints(batch, noise))
        text_embedding = append_twins(batch.text_embedding)
        noise = Noise(*map(append_twins, noise))
        noise.z[batch_size:] += regularisers.LATENT_NOISE_STD * latent_perturbation
        with torch.no_grad():
            earlier_stages = self.networks.frozen_generators
            source = run_generators(earlier_stages, text_embedding, keypoints, noise)[-1]
        return source, self.run_generator(source, text_embedding, keypoints, noise)

    def _build_views(
        self, batch: Batch, rng: torch.Generator
    ) -> tuple[dict[str, ViewInput], GeneratorOutput]:
        """Return the views that the terms need. Every regulariser consumes `rng` identically."""
        networks, strength = self.networks, self.config.augmentation
        batch_size = len(batch.real_images)
        pair_count = batch_size // PAIRED_BATCH_DIVISOR
        noise = networks.generator.sample_noise(batch_size, rng)
        perturbation = torch.randn(pair_count, noise.z.shape[1], generator=rng, device=rng.device)
        augment_real = Augmentation.sample(batch_size, strength, False, rng)
        augment_fake = Augmentation.sample(batch_size, strength, networks.flips_fakes, rng)
        transform = Augmentation.sample(pair_count, TRANSFORM_STRENGTH, networks.random_flip, rng)

        twin_count = pair_count if self.required_views & {"twin", "t_twin"} else 0
        source, output = self._generate(batch, noise, perturbation[:twin_count])

        def make_view(images: Tensor, augment: Augmentation) -> ViewInput:
            return ViewInput(images, *augment(images, batch.keypoints[: len(images)]))

        views = {
            "real": make_view(batch.real_images, augment_real),
            "fake": make_view(output.images[:batch_size], augment_fake),
        }
        if twin_count:
            views["twin"] = make_view(output.images[batch_size:], augment_fake)
        if self.required_views & STAGE1_OUTPUT_VIEWS:
            views["s0"] = make_view(source[:pair_count], augment_fake)
        for name, view in list(views.items()):
            if f"t_{name}" in self.required_views:
                images, keypoints = transform(
                    view.augmented_images[:pair_count], view.keypoints[:pair_count]
                )
                views[f"t_{name}"] = ViewInput(images, images, keypoints)
        return views, GeneratorOutput(*(tensor[:batch_size] for tensor in output))

    def _extract_features(
        self, views: dict[str, ViewInput], names: Set[str]
    ) -> dict[str, FeatureMaps]:
        """Run the frozen backbones once, on the concatenation of the `views` in `names`."""
        group = {name: view for name, view in views.items() if name in names}
        if not group:
            return {}
        images = torch.cat([view.augmented_images for view in group.values()])
        if names.isdisjoint(self.views_with_grad):
            images = images.detach()
        pyramid = self.networks.feature_pyramid
        if pyramid is None:
            feature_maps = [images]
        elif names <= STAGE1_OUTPUT_VIEWS:
            feature_maps = pyramid.extract_mobilenet_features(images)
        else:
            feature_maps = pyramid(images, torch.cat([view.keypoints for view in group.values()]))
        sizes = [len(view.images) for view in group.values()]
        maps_by_view = zip(*(x.split(sizes) for x in feature_maps), strict=True)
        return dict(zip(group, map(list, maps_by_view), strict=True))

    def _compute_logits(
        self, views: dict[str, ViewInput], features: dict[str, FeatureMaps], batch: Batch
    ) -> dict[str, Tensor]:
        """Return each view's matched and mismatched logits (2, B, P), from detached features."""
        text_embeddings = torch.stack([batch.text_embedding, batch.mismatched_embedding])
        # The pixel discriminator's BatchNorm must not mix real images with generated ones.
        has_batch_norm = self.networks.feature_pyramid is None
        logits_by_view: dict[str, Tensor] = {}
        for group in [REAL_VIEWS, FAKE_VIEWS] if has_batch_norm else [REAL_VIEWS | FAKE_VIEWS]:
            names = [name for name in views if name in group]
            sizes = [len(views[name].images) for name in names]
            levels = zip(*(features[name] for name in names), strict=True)
            logits = self.run_discriminator(
                [torch.cat([x.detach() for x in level]) for level in levels],
                torch.cat([views[name].keypoints for name in names]),
                torch.cat([text_embeddings[:, :size] for size in sizes], 1),
            )
            logits_by_view.update(zip(names, logits.split(sizes, 1), strict=True))
        return logits_by_view

    def _evaluate_view(
        self, view: ViewInput, feature_maps: FeatureMaps, logits: Tensor | None, pair_count: int
    ) -> EvaluatedView:
        def compute_features() -> Tensor:
            if self.networks.feature_pyramid is None:
                return self.run_mobilenet_v1(view.augmented_images[:pair_count])
            return MobileNetBackbone.pool_features([x[:pair_count] for x in feature_maps])

        pooled = None if logits is None else self.networks.discriminator.pool_logits(logits[0])
        return EvaluatedView(view.images, pooled, compute_features)

    def _compute_auxiliary_losses(
        self, views: dict[str, ViewInput], features: dict[str, FeatureMaps], batch: Batch
    ) -> dict[str, Tensor]:
        """Train each auxiliary head on real images, and G through it on generated ones."""
        losses = {}
        if (detector := self.networks.keypoint_detector) is not None:
            losses["D/parts"] = detector(features["real"], views["real"].keypoints)
            keypoint_loss = call_frozen(detector, features["fake"], views["fake"].keypoints)
            losses["G/parts"] = self.config.keypoint_weight * keypoint_loss
        if (head := self.networks.contrastive_head) is not None:
            losses["D/contrastive"] = head(features["real"], batch.text_embedding)
            contrastive_loss = call_frozen(head, features["fake"], batch.text_embedding)
            losses["G/contrastive"] = self.config.contrastive_weight * contrastive_loss
        return losses

    def forward(self, batch: Batch, rng: torch.Generator) -> LossOutput:
        """Return the loss terms for `batch`, with noise and augmentations sampled from `rng`."""
        with self.context.autocast():
            views, output = self._build_views(batch, rng)
            detached_views = (REAL_VIEWS | FAKE_VIEWS) - self.views_with_grad
            features: dict[str, FeatureMaps] = {}
            for names in self.views_with_grad, detached_views, STAGE1_OUTPUT_VIEWS:
                features |= self._extract_features(views, names)
            logits = self._compute_logits(views, features, batch)
            real_logits, mismatched_logits = logits["real"]
            generator_logits = self.run_frozen_discriminator(
                features["fake"], views["fake"].keypoints, batch.text_embedding[None]
            )
            kl_divergence = regularisers.kl_divergence(output.mu, output.log_variance)
            losses = {
                "D/adversarial": regularisers.discriminator_loss(
                    real_logits, mismatched_logits, logits["fake"][0], self.config.fake_weight
                ),
                "G/adversarial": regularisers.generator_loss(generator_logits),
                "G/kl": self.config.kl_weight * kl_divergence,
                **self._compute_auxiliary_losses(views, features, batch),
            }

            pair_count = len(batch.real_images) // PAIRED_BATCH_DIVISOR
            evaluated_views = {
                name: self._evaluate_view(view, features[name], logits.get(name), pair_count)
                for name, view in views.items()
            }
            clipped_fractions = {}
            for term in self.terms:
                losses[term.key], clipped_fraction = term(evaluated_views, self.mean_real_distance)
                if clipped_fraction is not None:
                    clipped_fractions[term.key] = clipped_fraction
        return LossOutput(losses, clipped_fractions)
