"""`GANLoss`: which network each term's gradient reaches."""

import pytest
import timm
import torch

from stackgan import InputError
from stackgan.networks import backbones
from stackgan.regularisers import REGULARISERS, Term, distance, logit_mse
from tests.gan.support import build_loss


def compute_losses(preset, reg, stage):
    loss, batch = build_loss(preset, reg, stage)
    return loss.networks, loss(batch, torch.Generator().manual_seed(1)).losses


def assert_terms_train_only_their_network(networks, losses):
    modules = {"G": networks.generator, "D": networks.discriminator_modules}
    for name, loss in losses.items():
        for network, module in modules.items():
            parameters = list(module.parameters())
            grads = torch.autograd.grad(loss, parameters, retain_graph=True, allow_unused=True)
            norm = torch.nn.utils.get_total_norm([grad for grad in grads if grad is not None])
            assert norm > 1e-7 if name[0] == network else norm == 0, (name, network, norm)


@pytest.mark.parametrize(
    ("preset", "reg", "stage"),
    [
        *(("fast", reg, 1) for reg in REGULARISERS),
        ("fast", "icr", 2),
        ("fast", "iccr", 2),
        ("wide", "iccr", 1),
        ("paper", "icr", 1),
    ],
)
def test_each_term_trains_only_its_network(preset, reg, stage):
    networks, losses = compute_losses(preset, reg, stage)
    assert {f"{term.network}/{term.name}" for term in REGULARISERS[reg]} <= set(losses)
    assert ("G/contrastive" in losses) == (preset == "wide")
    assert_terms_train_only_their_network(networks, losses)


@pytest.mark.parametrize(("preset", "head_count"), [("fast", 8), ("wide", 15)])
def test_stage2_trains_face_refiner_and_every_head(preset, head_count):
    networks, losses = compute_losses(preset, "none", 2)
    sum(losses.values()).backward()
    assert networks.generator.face.rgba.weight.grad.any()
    assert len(networks.discriminator.heads) == head_count
    for name, parameter in networks.discriminator_modules.named_parameters():
        assert parameter.grad.any(), name


def test_ensemble_pools_logits_to_head_quadrants():
    discriminator = build_loss("wide", "none", 1)[0].networks.discriminator
    logits = torch.zeros(1, 2, 16, 16)
    logits[0, 1, :8, 8:12] = 6
    assert discriminator.pool_logits(logits.flatten(1)).tolist() == [[0, 0, 0, 0, 0, 3, 0, 0]]


@pytest.mark.parametrize("stage", [1, 2])
def test_paper_preset_uses_mobilenet_v1_features(monkeypatch, stage):
    requested_names, create_model = [], timm.create_model

    def create_untrained_model(name, pretrained, **options):
        requested_names.append(name)
        network = create_model(name, **options)
        for module in network.modules():  # batch statistics keep random features from vanishing
            if isinstance(module, torch.nn.BatchNorm2d):
                module.running_mean = module.running_var = None
        return network

    monkeypatch.setattr(timm, "create_model", create_untrained_model)
    networks, losses = compute_losses("paper", "iccr", stage)
    assert requested_names == [backbones.MOBILENET_V1]
    assert_terms_train_only_their_network(
        networks, {name: losses[name] for name in ("G/gen", "D/dis")}
    )


def test_custom_term_can_use_transformed_twin(monkeypatch):
    terms = (
        Term("twin", "D", 1.0, lambda twin, t_twin: logit_mse(twin, t_twin)),
        Term("shift", "G", 1.0, lambda twin, t_twin: distance(twin.features, t_twin.features)),
    )
    monkeypatch.setitem(REGULARISERS, "custom", terms)
    assert_terms_train_only_their_network(*compute_losses("fast", "custom", 1))


@pytest.mark.parametrize(
    ("loss_fn", "stage", "message"),
    [
        (lambda s0: s0.features, 1, "requests s0, but the views of stage 1"),
        (lambda faek: faek.logits, 2, "requests faek"),
        (lambda s0: s0.logits, 2, "no logits"),
    ],
)
def test_unavailable_view_is_refused(monkeypatch, loss_fn, stage, message):
    monkeypatch.setitem(REGULARISERS, "custom", (Term("custom", "G", 1.0, loss_fn, (stage,)),))
    with pytest.raises(InputError, match=message):
        compute_losses("fast", "custom", stage)
