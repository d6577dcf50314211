"""Each equation, on inputs small enough to compute manually."""

import math
from types import SimpleNamespace

import pytest
import torch

from stackgan import regularisers


def make_view(**attributes):
    return SimpleNamespace(
        **{name: torch.tensor(value, dtype=torch.float) for name, value in attributes.items()}
    )


# A batch of two, whose first image is paired. Images have two values.
VIEWS = {
    "real": make_view(logits=[[1, 2], [9, 9]]),
    "t_real": make_view(logits=[[2, 5]]),  # (1 + 9) / 2 = 5
    "fake": make_view(logits=[[0, 1], [9, 9]], pixels=[[0, 0], [9, 9]], features=[[1, 1]]),
    "t_fake": make_view(logits=[[2, 1]], features=[[4, 1]]),  # logits (4 + 0) / 2 = 2; features 9
    "twin": make_view(logits=[[1, 0]], pixels=[[0.03, 0.04]], features=[[2, 3]]),  # 1; 0.0025; 5
    "s0": make_view(features=[[0, 0]]),
    "t_s0": make_view(features=[[1, 1]]),  # 2
}
PIXEL_DISTANCE = 0.0025 * 12288 / 2


@pytest.mark.parametrize(
    ("equation", "reg", "stage", "network", "expected"),
    [
        ("none", "none", 1, "D", 0),
        ("6", "cr", 1, "D", 0.1 * 5),
        ("7-9", "bcr", 1, "D", 0.1 * 5 + 0.1 * 2),
        ("7-9", "bcr", 1, "G", 0),
        ("10-11", "zcr", 1, "D", 0.5 * 1),
        ("12-13", "zcr", 1, "G", -0.001 * PIXEL_DISTANCE),
        ("9+11", "icr", 2, "D", 0.5 + 0.2 + 0.5),
        ("13", "icr", 2, "G", -0.001 * PIXEL_DISTANCE),
        ("14", "iccr", 1, "D", 0.5 + 0.2 + 0.5),
        ("15", "iccr", 1, "G", -0.001 * 5),
        ("14 mirrored", "iccr", 2, "D", 0.5 + 0.2 + 0.5 * 2),
        ("16", "iccr", 2, "G", 0.001 * (2 - 9)),
    ],
)
def test_terms_match_equation(equation, reg, stage, network, expected):
    terms = [
        t for t in regularisers.REGULARISERS[reg] if stage in t.stages and t.network == network
    ]
    assert sum(float(term(VIEWS, 1e6)[0]) for term in terms) == pytest.approx(expected, rel=1e-5)


def test_clipped_pair_is_counted_and_has_no_gradient():
    twin = torch.tensor([[0.03, 0.04], [0.003, 0.004]], requires_grad=True)
    views = {"fake": make_view(pixels=[[0, 0], [0, 0]]), "twin": SimpleNamespace(pixels=twin)}
    loss, clipped_fraction = regularisers.ZCR[1](views, mean_real_distance=100)  # the limit is 5
    loss.backward()
    assert loss.item() == pytest.approx(-0.001 * (5 + PIXEL_DISTANCE / 100) / 2)
    assert clipped_fraction == 0.5
    assert not twin.grad[0].any() and twin.grad[1].all()


def test_pixel_distance_is_independent_of_image_size():
    for size in 64, 256:
        assert (
            regularisers.pixel_distance(torch.ones(1, 3, size, size), torch.zeros(1, 3, size, size))
            == 12288
        )


def test_adversarial_and_kl_losses_match_equations():
    logit = torch.tensor([math.log(3)])  # D = 0.75
    expected = -math.log(0.75) - math.log(0.5) / 2 - math.log(0.25)
    assert float(regularisers.discriminator_loss(logit, 0 * logit, logit, 1.0)) == pytest.approx(
        expected
    )
    assert float(regularisers.generator_loss(logit)) == pytest.approx(-math.log(0.75))
    kl = regularisers.kl_divergence(torch.tensor([2.0, 0]), torch.tensor([0, 1.0]))
    assert float(kl) == pytest.approx((2 + (math.e - 2) / 2) / 2)
