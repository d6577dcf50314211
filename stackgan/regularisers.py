"""The whole objective: equations 2 to 16 of Tominaga and Seo (2023).

To add a regulariser, write its terms as functions of `View`s. List them in `REGULARISERS`, or in
your own file for `train.py --reg FILE.py:NAME`.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import torch.nn.functional as F
from torch import Tensor

LATENT_NOISE_STD = 0.1  # T(z) = z + LATENT_NOISE_STD * N(0, I)
STAGE1_VALUE_COUNT = 3 * 64 * 64


class View(Protocol):
    """A batch of images. A term requests one by the name of a parameter:

    real, fake      the step's real images, and G(z) or G1(s0)
    t_real, t_fake  the augmentation T of the first quarter of each
    twin, t_twin    G(T(z)) for that quarter, with its other noise unchanged, and T of that
    s0, t_s0        in Stage II, that quarter's Stage I images, and T of them; these have no logits
    """

    @property
    def pixels(self) -> Tensor:
        """The images, (B, 3, H, W). The gradient flows to G."""

    @property
    def logits(self) -> Tensor:
        """D(images, captions), (B, patches). The gradient flows to D only."""

    @property
    def features(self) -> Tensor:
        """M of the first quarter of the batch, (B, features). The gradient flows to G."""


def distance(batch: Tensor, paired: Tensor) -> Tensor:
    """Return the squared L2 distance from each row of `paired` to the same row of `batch`."""
    return (batch[: len(paired)].float() - paired.float()).square().flatten(1).sum(1)


def pixel_distance(batch: Tensor, paired: Tensor) -> Tensor:
    """Return `distance`, scaled to 64 px images: a sum over 256 px is 16 times larger."""
    return distance(batch, paired) * STAGE1_VALUE_COUNT / paired[0].numel()


def logit_mse(batch: View, paired: View) -> Tensor:
    """Return ||D(batch) - D(paired)||^2 for each pair, as a mean over D's patches."""
    return distance(batch.logits, paired.logits) / paired.logits.shape[1]


# The losses of the plain GAN.


def discriminator_loss(
    real_logits: Tensor, mismatched_logits: Tensor, fake_logits: Tensor, fake_weight: float
) -> Tensor:
    """Eqs. 2 and 4, plus the loss for a real image with a mismatched caption, at half weight."""
    real_loss = F.softplus(-real_logits).mean()
    mismatched_loss = F.softplus(mismatched_logits).mean()
    fake_loss = F.softplus(fake_logits).mean()
    return real_loss + (mismatched_loss / 2 + fake_weight * fake_loss)


def generator_loss(fake_logits: Tensor) -> Tensor:
    """Eqs. 3 and 5, first term, in its non-saturating form."""
    return F.softplus(-fake_logits).mean()


def kl_divergence(mu: Tensor, log_variance: Tensor) -> Tensor:
    """Eqs. 3 and 5, second term, as a mean over dimensions."""
    return (mu.square() + log_variance.exp() - 1 - log_variance).mean() / 2


# The consistency terms. Each returns one value per pair.


def real_consistency(real: View, t_real: View) -> Tensor:
    """Eqs. 6 and 7: ||D(x) - D(T(x))||^2."""
    return logit_mse(real, t_real)


def fake_consistency(fake: View, t_fake: View) -> Tensor:
    """Eq. 8: ||D(G(z)) - D(T(G(z)))||^2."""
    return logit_mse(fake, t_fake)


def latent_consistency(fake: View, twin: View) -> Tensor:
    """Eq. 10, and eq. 14's last term: ||D(G(z)) - D(G(T(z)))||^2."""
    return logit_mse(fake, twin)


def pixel_diversity(fake: View, twin: View) -> Tensor:
    """Eq. 12: -||G(z) - G(T(z))||^2."""
    return -pixel_distance(fake.pixels, twin.pixels)


def feature_diversity(fake: View, twin: View) -> Tensor:
    """Eq. 15's last term: -||M(G0(z)) - M(G0(T(z)))||^2."""
    return -distance(fake.features, twin.features)


def feature_retention(s0: View, t_s0: View, fake: View, t_fake: View) -> Tensor:
    """Eq. 16's last term: ||M(s0) - M(T(s0))||^2 - ||M(G1(s0)) - M(T(G1(s0)))||^2."""
    return distance(s0.features, t_s0.features) - distance(fake.features, t_fake.features)


@dataclass(frozen=True)
class Term:
    """A loss term that trains `network` in `stages`, logged under `key`.

    `loss_fn` maps the views that its parameters name to one value per pair. The term is `weight`
    times their mean. With `clip_fraction`, each value is first clipped to that fraction of the
    mean `pixel_distance` between unrelated real images.
    """

    name: str
    network: Literal["D", "G"]
    weight: float
    loss_fn: Callable[..., Tensor]
    stages: tuple[int, ...] = (1, 2)
    clip_fraction: float | None = None

    @property
    def key(self) -> str:
        return f"{self.network}/{self.name}"

    @cached_property
    def view_names(self) -> list[str]:
        return list(inspect.signature(self.loss_fn).parameters)

    def __call__(
        self, views: Mapping[str, View], mean_real_distance: float
    ) -> tuple[Tensor, Tensor | None]:
        """Return the weighted loss, and the fraction of pairs clipped if the term clips."""
        values = self.loss_fn(*(views[name] for name in self.view_names))
        if self.clip_fraction is None:
            return self.weight * values.mean(), None
        limit = self.clip_fraction * mean_real_distance
        clipped_fraction = (values.abs() > limit).float().mean()
        return self.weight * values.clamp(-limit, limit).mean(), clipped_fraction


# The weights are those of the paper's section 4.1.2.
CR = (Term("real", "D", 0.1, real_consistency),)  # eq. 6
BCR = (*CR, Term("fake", "D", 0.1, fake_consistency))  # eq. 9
ZCR = (
    Term("dis", "D", 0.5, latent_consistency),  # eq. 11
    # Eq. 13. Unclipped, this term diverges and every image becomes a flat colour.
    Term("gen", "G", 0.001, pixel_diversity, clip_fraction=0.05),
)
ICCR = (
    *BCR,  # eq. 14, alpha
    Term("dis", "D", 0.5, latent_consistency, stages=(1,)),  # eq. 14, beta
    Term("gen", "G", 0.001, feature_diversity, stages=(1,)),  # eq. 15, gamma
    Term("dis", "D", 0.5, fake_consistency, stages=(2,)),  # eq. 14's analogue for Stage II
    Term("gen", "G", 0.001, feature_retention, stages=(2,)),  # eq. 16, gamma
)

REGULARISERS: dict[str, tuple[Term, ...]] = {
    "none": (),
    "cr": CR,
    "bcr": BCR,
    "zcr": ZCR,
    "icr": BCR + ZCR,
    "iccr": ICCR,
}
