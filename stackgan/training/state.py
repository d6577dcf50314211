"""The resume checkpoint of one stage: weights, EMA weights, optimizer state and log."""

import copy
import pickle
from pathlib import Path
from typing import Any

import torch
from torch.optim.swa_utils import get_ema_multi_avg_fn

from stackgan.checkpoint import migrate_state_dict
from stackgan.config import TrainingConfig
from stackgan.errors import InputError
from stackgan.files import atomic_write
from stackgan.training.stage_networks import StageNetworks

STATE_FORMAT_VERSION = 2
LOAD_ERRORS = (OSError, RuntimeError, KeyError, EOFError, pickle.UnpicklingError)

type LogRow = dict[str, float]


def get_state_path(run_directory: Path, stage: int) -> Path:
    """Return the path of the resume checkpoint of `stage` in `run_directory`."""
    return run_directory / f"stage{stage}-state.pt"


def _migrate_state(saved: dict[str, Any], generator_parameter_count: int) -> None:
    """Upgrade `saved` from format 1, which has older keys and one optimizer parameter group."""
    for key in "generator", "discriminator", "average":
        saved[key] = migrate_state_dict(saved[key])
    (group,) = saved["optimiser"]["param_groups"]
    saved["optimiser"]["param_groups"] = [
        group | {"params": group["params"][:generator_parameter_count]},
        group | {"params": group["params"][generator_parameter_count:]},
    ]


class TrainingState:
    """The mutable state of training `networks` under `config`, loaded from `path` if it exists."""

    def __init__(self, networks: StageNetworks, config: TrainingConfig, path: Path) -> None:
        self.networks = networks
        self.path = path
        self.generator_ema = copy.deepcopy(networks.generator).requires_grad_(False)
        self.ema_parameters = list(self.generator_ema.parameters())
        self.generator_parameters = list(networks.generator.parameters())
        self.discriminator_parameters = list(networks.discriminator_modules.parameters())
        self.parameters = self.generator_parameters + self.discriminator_parameters
        groups = [{"params": self.generator_parameters}, {"params": self.discriminator_parameters}]
        self.optimizer = torch.optim.Adam(groups, config.learning_rate, config.betas, fused=True)
        self.step = 0
        self.log: list[LogRow] = []
        if path.exists():
            self._load()

    def _get_components(self) -> dict[str, Any]:
        return {
            "generator": self.networks.generator,
            "discriminator": self.networks.discriminator_modules,
            "average": self.generator_ema,
            "optimiser": self.optimizer,
        }

    def _load(self) -> None:
        try:
            saved = torch.load(self.path, self.parameters[0].device, weights_only=True)
            if saved["format"] > STATE_FORMAT_VERSION:
                raise InputError(f"{self.path} was saved by a newer release. Upgrade to resume it.")
            if saved["format"] == 1:
                _migrate_state(saved, len(self.generator_parameters))
            for key, component in self._get_components().items():
                component.load_state_dict(saved[key])
        except LOAD_ERRORS as error:
            raise InputError(
                f"{self.path} is corrupt. Delete it to train that stage again."
            ) from error
        self.step = saved["step"]
        self.log = saved["log"]

    def save(self) -> None:
        """Write the state to `path`, atomically."""
        content = {key: value.state_dict() for key, value in self._get_components().items()}
        content |= {"format": STATE_FORMAT_VERSION, "step": self.step, "log": self.log}
        with atomic_write(self.path) as temp_path:
            torch.save(content, temp_path)

    def is_finite(self) -> bool:
        """Return whether all trained weights are finite."""
        return bool(torch.nn.utils.get_total_norm(self.parameters).isfinite())

    def set_learning_rates(self, generator_lr: float, discriminator_lr: float) -> None:
        """Set each network's learning rate for the next optimizer step."""
        generator_group, discriminator_group = self.optimizer.param_groups
        generator_group["lr"] = generator_lr
        discriminator_group["lr"] = discriminator_lr

    def update_ema(self, decay: float) -> None:
        """Update the exponential moving average (EMA) of the generator's weights with `decay`."""
        parameters: list[torch.Tensor] = list(self.generator_parameters)
        get_ema_multi_avg_fn(decay)(self.ema_parameters, parameters, None)
