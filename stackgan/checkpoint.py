"""Saving and loading weights, including those of earlier formats."""

import re
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from stackgan.config import Preset
from stackgan.errors import InputError
from stackgan.files import atomic_write
from stackgan.manifest import (
    GENERATOR_FILENAMES,
    RECOVERY_HINT,
    TEXT_WEIGHTS_FILENAME,
    VOCABULARY_FILENAME,
)
from stackgan.networks.conditioning import TEXT_DIM
from stackgan.networks.factory import create_generator
from stackgan.networks.generators import Generator
from stackgan.networks.text_encoder import TextConditioner
from stackgan.tokenizer import Vocabulary

type StateDict = dict[str, Tensor]

# Components of state-dict keys up to format 3, and their current names.
RENAMED_KEY_COMPONENTS = {
    "start": "projection",
    "at16": "res16.0",
    "at24": "stem",
    "at64": "stem",
    "grain": "noise_strength",
    "place": "position_embedding",
    "grow": "decoder",
    "encode": "encoder",
    "patches": "patch_weight",
    "score": "logit_weight",
    "project": "text_projection",
}


def _rename_key(key: str) -> str:
    return re.sub(r"\w+", lambda match: RENAMED_KEY_COMPONENTS.get(match[0], match[0]), key)


def migrate_state_dict(state_dict: StateDict) -> StateDict:
    """Upgrade any network's `state_dict` from format 1, 2 or 3. A current one is unchanged."""
    migrated = {_rename_key(key): value for key, value in state_dict.items()}
    if "layout.mean" in migrated:  # a single Gaussian becomes a mixture of one component
        prior = {
            "gate_weight": torch.zeros(TEXT_DIM, 1),
            "gate_bias": torch.zeros(1),
            "weight": migrated.pop("layout.slope"),
            "means": migrated.pop("layout.mean")[None],
            "covariance_factors": migrated.pop("layout.spread")[None],
            "temperature": torch.tensor(0.75),
            "max_head_offset": migrated.pop("layout.reach", torch.tensor(torch.inf)),
        }
        migrated |= {f"keypoint_prior.{key}": value for key, value in prior.items()}
    return migrated


def save_weights(module: nn.Module, path: Path) -> None:
    """Write the state dict of `module` to `path`, with matrices and kernels in float16."""
    tensors = {
        name: (value.half() if value.dim() > 1 else value).cpu().contiguous()
        for name, value in module.state_dict().items()
    }
    with atomic_write(path) as temp_path:
        temp_path.write_bytes(save(tensors))  # save_file would set the mode to 0600


def _read_state_dict(path: Path) -> StateDict:
    try:
        return migrate_state_dict(load_file(path))
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is missing or corrupt. {RECOVERY_HINT}") from error


def _load_frozen[T: nn.Module](module: T, state_dict: StateDict, path: Path) -> T:
    try:
        module.load_state_dict(state_dict)
    except RuntimeError as error:
        raise InputError(f"{path} does not match its manifest. {RECOVERY_HINT}") from error
    return module.eval().requires_grad_(False)


def load_generator(
    directory: Path, preset: Preset, stage: int, use_face_refiner: bool = False
) -> Generator:
    """Load the frozen generator of `stage` from `directory`. See `create_generator`."""
    path = directory / GENERATOR_FILENAMES[stage]
    generator = create_generator(preset, stage, use_face_refiner)
    return _load_frozen(generator, _read_state_dict(path), path)


def save_text_conditioner(conditioner: TextConditioner, directory: Path) -> None:
    """Write the vocabulary and the weights of `conditioner` to `directory`."""
    with atomic_write(directory / VOCABULARY_FILENAME) as path:
        path.write_bytes(" ".join(conditioner.vocabulary.words).encode())
    save_weights(conditioner, directory / TEXT_WEIGHTS_FILENAME)


def load_text_conditioner(directory: Path) -> TextConditioner:
    """Load the frozen vocabulary, caption encoder and keypoint prior from `directory`."""
    path = directory / TEXT_WEIGHTS_FILENAME
    state_dict = _read_state_dict(path)
    vocabulary = Vocabulary((directory / VOCABULARY_FILENAME).read_text().split())
    conditioner = TextConditioner(vocabulary, len(state_dict["keypoint_prior.means"]))
    return _load_frozen(conditioner, state_dict, path)
