"""Inception Score, Frechet distance, KID, precision and recall, mode collapse and R-precision."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from stackgan.scores import CollapseScores
from stackgan.tokenizer import tokenize

COLLAPSE_THRESHOLD = 0.25  # of the diversity of real images
MAX_SPLIT_COUNT = 10
MIN_SPLIT_SIZE = 100  # a split's Inception Score cannot exceed its size
DISTRACTOR_COUNT = 99
NEIGHBOR_COUNT = 3
CHUNK_SIZE = 2000  # rows of a pairwise matrix, to bound memory
MAX_NGRAM_COUNT = 1500


def compute_inception_score(logits: Tensor) -> float:
    """Eq. 17, averaged over splits of `logits`, which are shuffled because CUB is sorted."""
    split_count = min(max(len(logits) // MIN_SPLIT_SIZE, 1), MAX_SPLIT_COUNT)
    order = torch.randperm(len(logits), generator=torch.Generator().manual_seed(0))
    probabilities = logits[order].double().softmax(1)
    scores = []
    for split in probabilities.tensor_split(split_count):
        divergences = torch.xlogy(split, split) - torch.xlogy(split, split.mean(0))
        scores.append(divergences.sum(1).mean().exp())
    return float(torch.stack(scores).mean())


def _factor_covariance(features: Tensor) -> Tensor:
    """Return R such that R'R is the covariance of `features`."""
    return torch.linalg.qr((features - features.mean(0)) / (len(features) - 1) ** 0.5, mode="r").R


def compute_frechet_distance(features_a: Tensor, features_b: Tensor) -> float:
    """Return the Frechet distance between Gaussians fitted to `features_a` and `features_b`."""
    features_a, features_b = features_a.double(), features_b.double()
    factor_a, factor_b = _factor_covariance(features_a), _factor_covariance(features_b)
    # The trace of the square root of the covariances' product is the nuclear norm of Ra Rb'.
    cross_trace = torch.linalg.svdvals(factor_a @ factor_b.T).sum()
    mean_distance = (features_a.mean(0) - features_b.mean(0)).square().sum()
    traces = factor_a.square().sum() + factor_b.square().sum()
    return float(mean_distance + traces - 2 * cross_trace)


def _compute_kernel(dot_products: Tensor, dimension: int) -> Tensor:
    return (dot_products / dimension + 1) ** 3


def _sum_kernel(features_a: Tensor, features_b: Tensor) -> Tensor:
    """Return the sum of the kernel over every row of `features_a` and of `features_b`."""
    total = torch.zeros((), dtype=torch.double)
    for chunk in features_a.split(CHUNK_SIZE):
        total += _compute_kernel(chunk @ features_b.T, features_a.shape[1]).sum()
    return total


def _compute_within_kernel_mean(features: Tensor) -> Tensor:
    """Return the mean kernel over pairs of distinct rows of `features`."""
    count, dimension = features.shape
    diagonal = _compute_kernel(features.square().sum(1), dimension)
    return (_sum_kernel(features, features) - diagonal.sum()) / (count * (count - 1))


def compute_kid(fake_features: Tensor, real_features: Tensor) -> float:
    """Return the unbiased MMD^2 of Binkowski et al. (2018), over all rows of both arguments."""
    fake, real = fake_features.double(), real_features.double()
    within = _compute_within_kernel_mean(fake) + _compute_within_kernel_mean(real)
    between = _sum_kernel(fake, real) / (len(fake) * len(real))
    return float(within - 2 * between)


def compute_manifold_coverage(queries: Tensor, support: Tensor) -> float | None:
    """Return the fraction of `queries` inside any k-nearest-neighbour ball of `support`.

    That is precision for generated `queries`, and recall for real ones (Kynkaanniemi et al.,
    2019). Return None if `support` has no more than k rows.
    """
    if len(support) <= NEIGHBOR_COUNT:
        return None
    is_covered = torch.zeros(len(queries), dtype=torch.bool)
    for centers in support.split(CHUNK_SIZE):
        radii, _ = torch.cdist(centers, support).kthvalue(NEIGHBOR_COUNT + 1)  # itself is first
        is_covered |= (torch.cdist(queries, centers) < radii).any(1)
    return float(is_covered.double().mean())


def compute_diversity(images: Sequence[Image.Image]) -> float:
    """Return the mean RMS difference between pairs of `images` at 32 px, ignoring flips."""
    arrays = [np.asarray(image.resize((32, 32), Image.Resampling.BOX), float) for image in images]
    differences = []
    for first, second in combinations(arrays, 2):
        mse = min(np.mean((first - second) ** 2), np.mean((first - second[:, ::-1]) ** 2))
        differences.append(mse**0.5)
    return float(np.mean(differences))


def detect_mode_collapse(
    groups: Sequence[Sequence[Image.Image]], real_diversity: float
) -> CollapseScores:
    """Count the `groups`, each of one caption's images, far less diverse than `real_diversity`."""
    ratios = np.array([compute_diversity(group) for group in groups]) / real_diversity
    return CollapseScores(
        collapsed_count=int((ratios < COLLAPSE_THRESHOLD).sum()),
        caption_count=len(groups),
        diversity=float(ratios.mean()),
    )


def _extract_ngrams(caption: str) -> set[str]:
    words = tokenize(caption)
    return {*words, *map(" ".join, pairwise(words))}


class CaptionRetriever:
    """A ridge regression from image `features` to the TF-IDF vector of each one's `captions`."""

    def __init__(self, features: Tensor, captions: Sequence[Sequence[str]]) -> None:
        counts = Counter(ngram for group in captions for ngram in _extract_ngrams(" ".join(group)))
        most_frequent = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        most_frequent = most_frequent[:MAX_NGRAM_COUNT]
        self.columns = {ngram: column for column, (ngram, _) in enumerate(most_frequent)}
        self.idf = torch.tensor([len(captions) / count for _, count in most_frequent]).log1p()
        targets = torch.stack([self._vectorize(group).mean(0) for group in captions])
        self.feature_mean = features.mean(0)
        self.target_mean = targets.mean(0)
        inputs = F.normalize(features - self.feature_mean, dim=1)
        gram = inputs @ inputs.T + 0.5 * torch.eye(len(inputs))
        self.weight = inputs.T @ torch.linalg.solve(gram, targets - self.target_mean)

    def _vectorize(self, captions: Sequence[str]) -> Tensor:
        vectors = torch.zeros(len(captions), len(self.columns))
        for vector, caption in zip(vectors, captions, strict=True):
            ngrams = _extract_ngrams(caption) & self.columns.keys()
            vector[[self.columns[ngram] for ngram in ngrams]] = 1
        return F.normalize(vectors * self.idf, dim=1)

    def compute_r_precision(self, features: Tensor, captions: Sequence[str]) -> float:
        """Return the probability that an image's own caption outranks 99 random others.

        Row n of `features` belongs to `captions[n]`.
        """
        predictions = F.normalize(features - self.feature_mean, dim=1) @ self.weight
        targets = F.normalize(self._vectorize(captions) - self.target_mean, dim=1)
        similarities = predictions @ targets.T
        outranked_counts = (similarities < similarities.diagonal()[:, None]).sum(1)
        rank_fractions = outranked_counts / (len(captions) - 1)
        return float((rank_fractions.double() ** DISTRACTOR_COUNT).mean())
