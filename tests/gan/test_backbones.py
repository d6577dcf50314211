"""The frozen networks, against timm's own forward passes and preprocessing."""

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torchvision.transforms import functional as transforms

from stackgan import InputError
from stackgan.evaluation.features import FeatureExtractor
from stackgan.networks import backbones


def make_images(size):
    return torch.randn(2, 3, size, size, generator=torch.Generator().manual_seed(0)).tanh()


def test_failed_download_names_network(monkeypatch):
    def fail_download(*args, **options):
        raise OSError("no network")

    monkeypatch.setattr(timm, "create_model", fail_download)
    with pytest.raises(InputError, match="mobilenetv1_100"):
        backbones.MobileNetV1()


@pytest.mark.parametrize("use_compile", [False, True])
def test_fused_mobilenet_matches_timm_in_value_and_gradient(use_compile):
    backbone = backbones.MobileNetBackbone()
    reference = backbones.load_pretrained(backbones.MOBILENET_V3)
    images = make_images(128).requires_grad_()
    expected = reference.blocks[:6](reference.bn1(reference.conv_stem(backbone.normalize(images))))
    forward = torch.compile(backbone.forward, backend="aot_eager", disable=not use_compile)
    actual = forward(images)[-1]
    assert torch.allclose(actual, expected, atol=1e-2)
    (actual_grad,) = torch.autograd.grad(actual.square().sum(), images)
    (expected_grad,) = torch.autograd.grad(expected.square().sum(), images)
    assert (actual_grad - expected_grad).norm() < 0.01 * expected_grad.norm()


def test_dino_map_is_timm_patch_tokens_plus_class_token():
    backbone, images = backbones.DinoBackbone(), make_images(224)
    tokens = backbones.load_pretrained(backbones.DINO).forward_features(backbone.normalize(images))
    row, column = 2, 9
    expected = tokens[:, 1 + 14 * row + column] + tokens[:, 0]
    assert torch.allclose(backbone(images)[-1][:, :, row, column], expected, atol=1e-3)


def test_evaluation_features_match_torchvision_preprocessing():
    pixels = np.random.default_rng(0).integers(0, 255, (16, 16, 3), dtype=np.uint8)
    image = Image.fromarray(pixels).resize((256, 256), Image.Resampling.BICUBIC)
    extractor = FeatureExtractor()
    features = extractor.extract_features([image] * 5, dino_count=1)
    assert (len(features.logits), len(features.dino)) == (5, 1)
    cases = (extractor.inception, 299, features.logits), (extractor.dino, 224, features.dino)
    for network, size, actual in cases:
        config = network.pretrained_cfg
        inputs = transforms.resize(transforms.to_tensor(image), [size, size])
        inputs = transforms.normalize(inputs, config["mean"], config["std"])
        expected = network(inputs[None].to(extractor.device, extractor.dtype)).float().cpu()
        tolerance = 0.005 if extractor.dtype == torch.float32 else 0.1
        assert (actual[0] - expected[0]).norm() < tolerance * expected.norm()
