"""Selecting a run's loss terms and weights from `--reg` and `--weight`."""

import runpy
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from stackgan.config import TrainingConfig
from stackgan.errors import InputError
from stackgan.regularisers import REGULARISERS, Term
from stackgan.training.views import validate_view_names

# The `TrainingConfig` field that holds the weight of each term outside the regulariser.
CONFIG_WEIGHT_FIELDS = {
    "G/kl": "kl_weight",
    "G/parts": "keypoint_weight",
    "G/contrastive": "contrastive_weight",
}
RESERVED_TERM_NAMES = {"adversarial", "kl", "parts", "contrastive"}


def get_regulariser_name(reg: str) -> str:
    """Return NAME for a `reg` of the form FILE.py:NAME, and otherwise `reg`."""
    return reg.rpartition(":")[2]


def _validate_terms(terms: Sequence[Term], reg: str) -> None:
    for term in terms:
        if term.network not in ("D", "G") or not term.stages or not set(term.stages) <= {1, 2}:
            raise InputError(
                f"The term {term.name} of {reg} has network={term.network!r} and "
                f'stages={term.stages}. Use "D" or "G", and stages from (1, 2).'
            )
        if term.name in RESERVED_TERM_NAMES:
            raise InputError(f"{reg} has a term named {term.name}, which is reserved. Rename it.")
    for stage in 1, 2:
        stage_terms = [term for term in terms if stage in term.stages]
        for key, count in Counter(term.key for term in stage_terms).items():
            if count > 1:
                raise InputError(f"{reg} has {count} terms named {key} in stage {stage}.")
        validate_view_names({name for term in stage_terms for name in term.view_names}, stage)


def _load_terms_from_file(path: Path, name: str) -> tuple[Term, ...]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if name in REGULARISERS:
        raise InputError(f"{name} is a built-in regulariser's name. Rename it in {path}.")
    value = runpy.run_path(str(path)).get(name)
    terms = tuple(value) if isinstance(value, tuple | list) else (value,)
    if not all(isinstance(term, Term) for term in terms):
        raise InputError(f"{path} must set {name} to a Term or a tuple of Terms, not {value!r}.")
    return terms


def load_terms(reg: str) -> tuple[Term, ...]:
    """Return the validated terms of `reg`: a key of `REGULARISERS`, or FILE.py:NAME."""
    filename, _, name = reg.rpartition(":")
    if filename:
        terms = _load_terms_from_file(Path(filename), name)
    elif reg in REGULARISERS:
        terms = REGULARISERS[reg]
    else:
        raise InputError(f"--reg must be {', '.join(REGULARISERS)} or FILE.py:NAME, not {reg}.")
    _validate_terms(terms, reg)
    return terms


def apply_weights(
    config: TrainingConfig, terms: Sequence[Term], weights: Mapping[str, float]
) -> tuple[TrainingConfig, tuple[Term, ...]]:
    """Return `config` and `terms` with `weights`, which are keyed like "G/gen"."""
    fields = {"G/kl": "kl_weight"} if config.discriminator == "pixels" else CONFIG_WEIGHT_FIELDS
    available = dict.fromkeys([*(term.key for term in terms), *fields])
    for key in weights.keys() - available:
        raise InputError(f"--weight {key} is not one of this run's terms: {', '.join(available)}.")
    update = {fields[key]: weight for key, weight in weights.items() if key in fields}
    weighted_terms = (replace(term, weight=weights.get(term.key, term.weight)) for term in terms)
    return config.model_copy(update=update), tuple(weighted_terms)
