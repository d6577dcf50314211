"""Fitting and sampling the keypoint prior."""

import pytest
import torch

from stackgan.keypoints import BEAK, EYE, KEYPOINT_COUNT
from stackgan.networks.conditioning import TEXT_DIM
from stackgan.networks.keypoint_prior import MAX_HEAD_OFFSET, POSE_DIM, KeypointPrior
from stackgan.training.keypoint_prior import TEMPERATURE, fit_keypoint_prior

TAIL = 6
SAMPLE_COUNT = 2000


@pytest.fixture(scope="module")
def prior():
    """Fitted to poses whose tail is up for a positive first text dimension, and else down.

    A quarter of the birds look backward.
    """
    torch.manual_seed(0)
    text_embeddings = torch.randn(SAMPLE_COUNT, TEXT_DIM)
    text_embeddings[:, 0] = 2 * text_embeddings[:, 0].sign()
    keypoints = 0.01 * torch.randn(SAMPLE_COUNT, KEYPOINT_COUNT, 2)
    keypoints[:, :, 0] += 0.4 * torch.randn(SAMPLE_COUNT, 1)
    keypoints[:, TAIL, 1] -= 0.3 * text_embeddings[:, 0]
    keypoints[:, BEAK, 0] += torch.where(torch.arange(SAMPLE_COUNT) % 4 == 0, -0.25, 0.25)
    return fit_keypoint_prior(text_embeddings, keypoints)


def sample_keypoints(prior, first_dimension, truncation=1.0):
    torch.manual_seed(1)
    text_embeddings = torch.zeros(SAMPLE_COUNT, TEXT_DIM)
    text_embeddings[:, 0] = first_dimension
    return prior(text_embeddings, truncation * torch.randn(SAMPLE_COUNT, POSE_DIM))


def test_sampled_head_is_in_profile_and_inside_image(prior):
    keypoints = sample_keypoints(prior, 2)
    assert (keypoints[:, BEAK, 0] - keypoints[:, EYE, 0]).min() > 0.15
    assert keypoints[:, [BEAK, EYE]].abs().max() < MAX_HEAD_OFFSET + 1e-6
    assert keypoints[:, EYE, 0].std() > 0.8 * TEMPERATURE * 0.4


def test_text_selects_mode(prior):
    assert sample_keypoints(prior, 2)[:, TAIL, 1].max() < -0.5
    assert sample_keypoints(prior, -2)[:, TAIL, 1].min() > 0.5


def test_ambiguous_text_samples_both_modes_and_nothing_between(prior):
    tail_heights = sample_keypoints(prior, 0)[:, TAIL, 1]
    assert tail_heights.abs().min() > 0.5
    assert (tail_heights > 0).float().mean() == pytest.approx(0.5, abs=0.15)


def test_zero_truncation_gives_one_pose_that_fits_text(prior):
    for first_dimension in 2, -2:
        keypoints = sample_keypoints(prior, first_dimension, truncation=0)
        assert keypoints.std(0).max() < 1e-5
        assert keypoints[0, TAIL, 1] == pytest.approx(-0.3 * first_dimension, abs=0.05)


def test_rare_pose_is_never_sampled():
    torch.manual_seed(0)
    keypoints = 0.01 * torch.randn(400, KEYPOINT_COUNT, 2)
    keypoints[:20, TAIL, 1] = 0.9
    prior = fit_keypoint_prior(torch.randn(400, TEXT_DIM), keypoints)
    assert sample_keypoints(prior, 0)[:, TAIL, 1].max() < 0.1


def test_unfitted_prior_returns_zero_keypoints():
    assert not KeypointPrior()(torch.randn(3, TEXT_DIM), torch.randn(3, POSE_DIM)).any()
