"""CUDA-only behaviour. These tests are skipped without a GPU."""

import numpy as np
import pytest
import torch

import stackgan
from stackgan.regularisers import ICCR
from stackgan.training.distributed import DistributedContext
from stackgan.training.pipeline import train
from stackgan.training.run_config import RunConfig
from stackgan.training.trainer import Trainer
from tests.gan.support import CPU, make_config

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

CONFIG = make_config("gpu")
GPU = DistributedContext(torch.device("cuda", 0))


@pytest.mark.parametrize("use_compile", [False, True])
def test_step_does_not_synchronize(cub, tmp_path, monkeypatch, use_compile):
    train_step = Trainer.train_step

    def train_step_without_sync(trainer):
        torch.cuda.set_sync_debug_mode("error" if trainer.state.step >= 2 else "default")
        try:
            return train_step(trainer)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Trainer, "train_step", train_step_without_sync)
    train(RunConfig(CONFIG, ICCR, GPU, tmp_path, use_compile=use_compile), cub, (0.02, 0.02))
    assert stackgan.load(tmp_path).manifest.images_seen == (20, 20)


def test_graph_replay_matches_eager_losses_and_gradients(cub, tmp_path, monkeypatch):
    train_step, relative_errors = Trainer.train_step, []

    def train_step_and_compare(trainer):
        parameters = trainer.state.parameters
        losses, _ = trainer.loss(*trainer.sample_inputs())
        expected_grads = torch.autograd.grad(sum(losses.values()), parameters)
        expected = {f"loss {name}": value.item() for name, value in losses.items()}
        del losses
        metrics = train_step(trainer)
        actual = {name: metrics[name].item() for name in expected}
        assert actual == pytest.approx(expected, rel=0.02, abs=1e-4)
        errors = [x.grad - grad for x, grad in zip(parameters, expected_grads, strict=True)]
        get_norm = torch.nn.utils.get_total_norm
        relative_errors.append(float(get_norm(errors) / get_norm(expected_grads)))
        return metrics

    monkeypatch.setattr(Trainer, "train_step", train_step_and_compare)
    train(RunConfig(CONFIG, ICCR, GPU, tmp_path), cub, (0.016, 0.016))
    assert len(relative_errors) == 8
    assert max(relative_errors) < 0.05


def test_run_resumes_across_devices(cub, tmp_path):
    for step_count, context in enumerate([GPU, CPU, GPU], 1):
        train(RunConfig(CONFIG, ICCR, context, tmp_path), cub, (0.008, 0.004 * step_count))
        assert stackgan.load(tmp_path).manifest.images_seen == (8, 4 * step_count)


def test_seed_gives_same_image_on_either_device(cub, tmp_path):
    train(RunConfig(CONFIG, ICCR, GPU, tmp_path), cub, (0.02, 0.02))
    cpu_image, gpu_image = (
        np.array(stackgan.load(tmp_path, device).generate("a red bird", seed=3)[0], float)
        for device in ("cpu", "cuda")
    )
    assert cpu_image.std() > 5
    assert np.abs(cpu_image - gpu_image).mean() < 1
