"""Builders that the GAN's tests share."""

import torch

from stackgan.config import PRESETS
from stackgan.data.cache import compute_fingerprint, get_image_cache
from stackgan.data.loader import Batch
from stackgan.networks.factory import create_generator
from stackgan.training.distributed import DistributedContext
from stackgan.training.loss import GANLoss
from stackgan.training.objective import load_terms
from stackgan.training.stage_networks import StageNetworks
from tests.gan.synthetic import make_batch_tensors

CPU = DistributedContext(torch.device("cpu"))


def make_config(preset="fast", reg="iccr", **overrides):
    return PRESETS[preset].model_copy(update={"reg": reg, "batch_sizes": (4, 4)} | overrides)


def build_cache(records):
    return get_image_cache(records, compute_fingerprint(records), PRESETS["fast"])


def build_loss(preset, reg, stage, frozen_generators=None, **overrides):
    """Return a `GANLoss` with untrained networks, and a batch for it."""
    torch.manual_seed(0)
    config, batch = make_config(preset, reg, **overrides), Batch(*make_batch_tensors(stage))
    if frozen_generators is None:
        frozen_generators = [create_generator(preset, 1).requires_grad_(False)][: stage - 1]
    networks = StageNetworks(
        config, CPU, frozen_generators, batch.real_images, has_keypoints=config.use_keypoints
    )
    return GANLoss(config, load_terms(reg), networks, batch.real_images, CPU), batch


def get_train_arguments(data_directory, run_directory, *options, kimg=(0.008, 0.004), reg="iccr"):
    """Return train.py's arguments for a run of a few steps."""
    arguments = ["--reg", reg, "--data", data_directory, "--out", run_directory]
    return list(map(str, [*arguments, "--batch", 4, 4, "--kimg", *kimg, *options]))
