"""Fitting the keypoint prior to a dataset's poses."""

import torch
from scipy.cluster.vq import kmeans, vq
from torch import Tensor

from stackgan.keypoints import BEAK, EYE
from stackgan.networks.keypoint_prior import KeypointPrior

PROFILE_FRACTION = 0.6  # of poses kept: those whose beak is furthest ahead of the eye
POSES_PER_COMPONENT = 100
MAX_COMPONENT_COUNT = 64
MIN_CLUSTER_SIZE = 0.6  # over the mean size: the generators fail on the poses of rarer clusters
TEMPERATURE = 0.6  # scales each component's spread: a Gaussian's tails hold impossible poses
RIDGE_PENALTY = 0.1


def _cluster_poses(keypoints: Tensor) -> Tensor:
    """Return the k-means cluster of each pose in `keypoints` (N, K, 2).

    Poses are centred first, because one Gaussian already models their position well.
    """
    shapes = (keypoints - keypoints.mean(1, keepdim=True)).flatten(1).numpy()
    cluster_count = min(max(len(shapes) // POSES_PER_COMPONENT, 1), MAX_COMPONENT_COUNT)
    centroids, _ = kmeans(shapes, cluster_count, iter=3, rng=0)
    return torch.from_numpy(vq(shapes, centroids)[0]).long()


def _factor_covariance(deviations: Tensor) -> Tensor:
    """Return F with F'F = the covariance of `deviations`, without its smallest eigenvalue."""
    eigenvalues, eigenvectors = torch.linalg.eigh(deviations.T @ deviations / len(deviations))
    eigenvalues[0] = 0  # that noise dimension selects the component
    return (eigenvectors * eigenvalues.clamp(min=0).sqrt()).T


def fit_keypoint_prior(text_embeddings: Tensor, keypoints: Tensor) -> KeypointPrior:
    """Fit a prior to `keypoints` (N, K, 2) given `text_embeddings` (N, TEXT_DIM).

    Each component is a k-means cluster of poses. The mixture weights are a linear discriminant
    analysis of the embeddings, and the shift of the means is a ridge regression on them.
    """
    beak_offsets = keypoints[:, BEAK, 0] - keypoints[:, EYE, 0]
    is_profile = beak_offsets >= beak_offsets.quantile(1 - PROFILE_FRACTION)
    text_embeddings, keypoints = text_embeddings[is_profile], keypoints[is_profile]
    labels = _cluster_poses(keypoints)
    cluster_sizes = labels.bincount().float()
    is_common = cluster_sizes[labels] >= MIN_CLUSTER_SIZE * cluster_sizes.mean()
    text_embeddings, poses = text_embeddings[is_common], keypoints[is_common].flatten(1)
    _, labels, counts = labels[is_common].unique(return_inverse=True, return_counts=True)
    masks = [labels == label for label in range(len(counts))]

    text_means = torch.stack([text_embeddings[mask].mean(0) for mask in masks])
    pose_means = torch.stack([poses[mask].mean(0) for mask in masks])
    text_deviations = text_embeddings - text_means[labels]
    pose_deviations = poses - pose_means[labels]
    text_covariance = text_deviations.T @ text_deviations / len(poses)
    precision = torch.linalg.inv(text_covariance + RIDGE_PENALTY * torch.eye(len(text_covariance)))

    prior = KeypointPrior(len(counts))
    prior.gate_weight = precision @ text_means.T
    prior.gate_bias = counts.log() - (text_means * prior.gate_weight.T).sum(1) / 2
    prior.weight = precision @ text_deviations.T @ pose_deviations / len(poses)
    prior.means = pose_means - text_means @ prior.weight
    residuals = pose_deviations - text_deviations @ prior.weight
    prior.covariance_factors = torch.stack([_factor_covariance(residuals[mask]) for mask in masks])
    prior.temperature = torch.tensor(TEMPERATURE)
    return prior
