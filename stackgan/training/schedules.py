"""Learning rate and EMA schedules."""

from stackgan.config import TrainingConfig

# A warm-started generator faces an untrained discriminator, whose first gradients are noise.
WARM_START_FROZEN_STEPS = 50
WARM_START_RAMP_STEPS = 200
WARM_START_LR_SCALE = 0.5


def compute_learning_rate(config: TrainingConfig, stage: int, epoch: int) -> float:
    """Return the learning rate in `epoch` of `stage`. It halves every `lr_decay_epochs`."""
    if config.lr_decay_epochs is None:
        return config.learning_rate
    return config.learning_rate / 2 ** (epoch // config.lr_decay_epochs[stage - 1])


def compute_warm_start_scale(step: int) -> float:
    """Return the factor on a warm-started generator's learning rate at `step`."""
    progress = (step - WARM_START_FROZEN_STEPS) / WARM_START_RAMP_STEPS
    return WARM_START_LR_SCALE * min(max(progress, 0), 1)


def compute_ema_decay(batch_size: int, images_seen: int, base_half_life: int) -> float:
    """Return the EMA decay for a step of `batch_size`. A `base_half_life` of 0 disables the EMA.

    The half-life, in images, is `base_half_life` clamped to 4-10% of `images_seen`.
    """
    if base_half_life == 0:
        return 0.0
    half_life = min(max(base_half_life, images_seen / 25), images_seen / 10)
    return 0.5 ** (batch_size / half_life)
