"""Running the EMA generator during training: BatchNorm statistics, and sample grids."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from stackgan.files import atomic_write
from stackgan.image_ops import make_image_grid, tensor_to_pil
from stackgan.networks.conditioning import Noise
from stackgan.networks.generators import run_generators
from stackgan.networks.keypoint_prior import KeypointPrior
from stackgan.training.trainer import Trainer

CALIBRATION_BATCH_SIZE = 16
GRID_SHAPES = ((6, 12), (3, 6))  # rows and columns, by stage


def sample_noise(trainer: Trainer, batch_size: int, seed: int) -> Noise:
    """Return the noise of `seed` for `batch_size` images, on the device of `trainer`."""
    rng = torch.Generator(trainer.loader.device).manual_seed(seed)
    return trainer.state.generator_ema.sample_noise(batch_size, rng)


@torch.no_grad()
def generate_with_ema(
    trainer: Trainer, text_embedding: Tensor, keypoints: Tensor, noise: Noise
) -> Tensor:
    """Return the images of the EMA generator of `trainer`, after any earlier stage."""
    generators = [*trainer.networks.frozen_generators, trainer.state.generator_ema]
    return run_generators(generators, text_embedding, keypoints, noise)[-1]


def update_batch_norm_statistics(trainer: Trainer, batch_count: int) -> None:
    """Recompute the EMA generator's BatchNorm statistics over `batch_count` training batches."""
    generator = trainer.state.generator_ema
    for module in generator.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.reset_running_stats()
            module.momentum = None  # a cumulative average
    generator.train()
    for seed in range(batch_count):
        batch = trainer.loader.sample_batch(CALIBRATION_BATCH_SIZE, np.random.default_rng(seed))
        noise = sample_noise(trainer, CALIBRATION_BATCH_SIZE, seed)
        keypoints = trainer.networks.get_generator_keypoints(batch, noise)
        generate_with_ema(trainer, batch.text_embedding, keypoints, noise)
    generator.eval()


def save_sample_grid(trainer: Trainer, prior: KeypointPrior, path: Path) -> None:
    """Write a grid to `path`: a column per caption, a row per noise, and poses from `prior`."""
    row_count, column_count = GRID_SHAPES[trainer.stage - 1]
    batch = trainer.loader.sample_batch(column_count, np.random.default_rng(0))
    images = []
    for seed in range(row_count):
        row_noise = sample_noise(trainer, 1, seed)
        noise = Noise(*(tensor.repeat_interleave(column_count, 0) for tensor in row_noise))
        keypoints = prior(batch.text_embedding, noise.pose)
        images += tensor_to_pil(generate_with_ema(trainer, batch.text_embedding, keypoints, noise))
    with atomic_write(path) as temp_path:
        make_image_grid(images, column_count).save(temp_path)
