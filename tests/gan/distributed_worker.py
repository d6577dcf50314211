"""Runs train.py under torchrun, and saves each rank's weights and next batch after every step.

Rank 1 sends itself SIGINT at the step that the variable STOP_AT_STEP names.
"""

import os
import signal

import torch

import train
from stackgan.training.trainer import Trainer

train_step = Trainer.train_step


def train_step_and_save(trainer):
    metrics = train_step(trainer)
    weights = [parameter.detach() for parameter in trainer.state.parameters]
    batch, _ = trainer.sample_inputs()
    filename = f"stage{trainer.stage}-rank{trainer.run.context.rank}.pt"
    torch.save((weights, batch.real_images), trainer.run.run_directory.with_name(filename))
    if trainer.run.context.rank == 1 and os.environ.get("STOP_AT_STEP") == str(trainer.state.step):
        signal.raise_signal(signal.SIGINT)
    return metrics


if __name__ == "__main__":
    Trainer.train_step = train_step_and_save
    train.main()
