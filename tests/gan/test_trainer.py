"""One training step: schedules, the EMA, warm starts and BatchNorm statistics."""

import numpy as np
import pytest
import torch

import stackgan
from stackgan.config import PRESETS
from stackgan.data.dataset import read_dataset
from stackgan.data.loader import BatchLoader
from stackgan.training import ema_sampling, schedules
from stackgan.training.run_config import RunConfig
from stackgan.training.trainer import Trainer
from tests.gan.support import CPU, build_cache, make_config


def build_trainer(data_directory, run_directory, config, init_model=None):
    records = read_dataset(data_directory)
    caption_count = sum(len(record.captions) for record in records)
    embeddings = torch.randn(caption_count, 128, generator=torch.Generator().manual_seed(0))
    loader = BatchLoader(records, build_cache(records), embeddings, stage=1)
    return Trainer(RunConfig(config, (), CPU, run_directory, init_model=init_model), loader, [])


def flatten_weights(module):
    return torch.cat([parameter.detach().flatten() for parameter in module.parameters()])


@pytest.mark.parametrize(
    ("images_seen", "half_life"), [(10_000, 1000), (100_000, 8000), (1_000_000, 40_000)]
)
def test_ema_half_life_is_clamped_to_images_seen(images_seen, half_life):
    decay = schedules.compute_ema_decay(16, images_seen, base_half_life=8000)
    assert decay ** (half_life / 16) == pytest.approx(0.5)


def test_ema_is_disabled_by_zero_half_life():
    assert schedules.compute_ema_decay(16, 1000, base_half_life=0) == 0


@pytest.mark.parametrize(
    ("preset", "stage", "epoch", "expected"),
    [
        ("paper", 1, 49, 2e-4),
        ("paper", 1, 100, 5e-5),
        ("paper", 2, 100, 1e-4),
        ("fast", 1, 999, 1e-3),
    ],
)
def test_learning_rate_halves_on_schedule(preset, stage, epoch, expected):
    assert schedules.compute_learning_rate(PRESETS[preset], stage, epoch) == expected


def test_step_applies_learning_rate_decay_and_ema(cub, tmp_path):
    trainer = build_trainer(cub, tmp_path, make_config(lr_decay_epochs=(10, 10)))
    trainer.state.step = 99  # 396 images, or 33 epochs of 12
    before = flatten_weights(trainer.state.generator_ema)
    trainer.train_step()
    assert [group["lr"] for group in trainer.state.optimizer.param_groups] == [1e-3 / 8] * 2
    update = flatten_weights(trainer.networks.generator) - before
    expected = (1 - 0.5 ** (4 / 40)) * update
    ema_update = flatten_weights(trainer.state.generator_ema) - before
    assert (ema_update - expected).norm() < 0.01 * expected.norm()


def test_warm_start_trains_discriminator_alone_at_first(cub, tmp_path):
    init_model = stackgan.load("none")
    trainer = build_trainer(
        cub, tmp_path, make_config(init_model.manifest.config.preset), init_model
    )
    initial_generator = flatten_weights(init_model.generators[0])
    initial_discriminator = flatten_weights(trainer.networks.discriminator)
    trainer.train_step()
    assert torch.equal(flatten_weights(trainer.networks.generator), initial_generator)
    assert not torch.equal(flatten_weights(trainer.networks.discriminator), initial_discriminator)
    trainer.state.step = schedules.WARM_START_FROZEN_STEPS + schedules.WARM_START_RAMP_STEPS
    trainer.train_step()
    assert [group["lr"] for group in trainer.state.optimizer.param_groups] == [5e-4, 1e-3]
    assert not torch.equal(flatten_weights(trainer.networks.generator), initial_generator)


def test_batch_norm_statistics_reproduce_training_mode_output(cub, tmp_path):
    trainer = build_trainer(cub, tmp_path, make_config())
    batch_size = ema_sampling.CALIBRATION_BATCH_SIZE
    batch = trainer.loader.sample_batch(batch_size, np.random.default_rng(0))
    noise = ema_sampling.sample_noise(trainer, batch_size, 0)
    inputs = trainer, batch.text_embedding, batch.keypoints, noise
    expected = ema_sampling.generate_with_ema(*inputs)
    trainer.state.generator_ema.eval()
    assert (ema_sampling.generate_with_ema(*inputs) - expected).abs().mean() > 0.1
    ema_sampling.update_batch_norm_statistics(trainer, batch_count=1)
    assert not trainer.state.generator_ema.training
    assert (ema_sampling.generate_with_ema(*inputs) - expected).abs().mean() < 0.005
