"""The crop around the eye, and the refiner that works in it."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from stackgan.image_ops import FaceCrop
from stackgan.keypoints import EYE
from stackgan.networks.blocks import STYLE_DIM
from stackgan.networks.fast_generators import ARCHITECTURES, FaceRefiner


def make_keypoints(eye_x, eye_y):
    keypoints = torch.zeros(1, 8, 2)
    keypoints[0, EYE] = (2 * torch.tensor([eye_x, eye_y]) + 1) / 256 - 1
    return keypoints


@given(st.integers(1, 254), st.integers(1, 254))
def test_crop_moves_keypoints_with_pixels(x, y):
    images = torch.zeros(1, 3, 256, 256)
    images[:, :, y, x] = 1
    face_crop = FaceCrop.from_keypoints(make_keypoints(x, y), 80)
    row, column = face_crop.crop(images)[0, 0].nonzero()[0]
    expected = (2 * torch.stack([column, row]) + 1) / 80 - 1
    assert torch.allclose(face_crop.keypoints[0, EYE], expected, atol=1e-4)


@given(st.integers(-40, 300), st.integers(-40, 300))
def test_add_residual_is_clipped_to_image_bounds(x, y):
    face_crop = FaceCrop.from_keypoints(make_keypoints(x, y), 96)
    residual = torch.rand(1, 3, 96, 96)
    left, top = (face_crop.top_left[0] + 128).tolist()
    padded = torch.zeros(1, 3, 512, 512)
    padded[..., top : top + 96, left : left + 96] = residual
    actual = face_crop.add_residual(torch.zeros(1, 3, 256, 256), residual)
    assert torch.equal(actual, padded[..., 128:384, 128:384])


def test_refiner_starts_as_identity_and_changes_only_its_crop():
    torch.manual_seed(0)
    refiner = FaceRefiner(ARCHITECTURES["wide"]).eval()
    images, keypoints = torch.rand(1, 3, 256, 256), make_keypoints(150, 70)
    inputs = images, torch.randn(1, STYLE_DIM), keypoints, torch.randn(1, 1, 128, 128)
    assert torch.equal(refiner(*inputs), images)
    torch.nn.init.normal_(refiner.rgba.weight)
    is_changed = (refiner(*inputs) != images).any(1, keepdim=True)
    face_crop = FaceCrop.from_keypoints(keypoints, FaceRefiner.CROP_SIZE)
    interior = face_crop.crop(is_changed)[..., 1:-1, 1:-1]
    assert interior.all()
    assert interior.sum() == is_changed.sum()
