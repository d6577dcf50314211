"""The batches of real, generated and augmented images that loss terms are functions of."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from stackgan.errors import InputError

REAL_VIEWS = frozenset({"real", "t_real"})
FAKE_VIEWS = frozenset({"fake", "t_fake", "twin", "t_twin"})
STAGE1_OUTPUT_VIEWS = frozenset({"s0", "t_s0"})


def validate_view_names(names: Collection[str], stage: int) -> None:
    """Raise an `InputError` if any of `names` is not a view in `stage`."""
    available = REAL_VIEWS | FAKE_VIEWS | (STAGE1_OUTPUT_VIEWS if stage == 2 else set())
    if unknown := set(names) - available:
        raise InputError(
            f"A loss term requests {', '.join(sorted(unknown))}, but the views of stage {stage} "
            f"are {', '.join(sorted(available))}."
        )


class ViewInput(NamedTuple):
    """A view before the discriminator has run on it."""

    images: Tensor
    augmented_images: Tensor  # the discriminator's input
    keypoints: Tensor  # of `augmented_images`


@dataclass(frozen=True)
class EvaluatedView:
    """Implements `regularisers.View`. M is computed only if a term reads `features`."""

    pixels: Tensor
    pooled_logits: Tensor | None
    compute_features: Callable[[], Tensor]

    @property
    def logits(self) -> Tensor:
        if self.pooled_logits is None:
            raise InputError("s0 and t_s0 have no logits: Stage II's D takes 256 px images.")
        return self.pooled_logits

    @property
    def features(self) -> Tensor:
        return self.compute_features()
