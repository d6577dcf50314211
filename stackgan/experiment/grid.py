"""The trainings of an experiment, and their command lines."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from stackgan.errors import InputError
from stackgan.training.__main__ import parse_arguments
from stackgan.training.objective import CONFIG_WEIGHT_FIELDS, get_regulariser_name, load_terms

MAX_TRAINING_COUNT = 400


@dataclass(frozen=True)
class Training:
    """One run of the regulariser `method` with `seed`. `arguments` are train.py's."""

    method: str
    seed: int
    run_directory: Path
    data_directory: Path
    arguments: list[str]

    @property
    def name(self) -> str:
        return self.run_directory.name


def _validate_grid(methods: list[str], seeds: list[int]) -> None:
    for option, values in ("--regs", methods), ("--seeds", seeds):
        value, count = Counter(values).most_common(1)[0]
        if count > 1:
            raise InputError(f"{option} lists {value} {count} times.")
    if len(methods) * len(seeds) > MAX_TRAINING_COUNT:
        raise InputError(
            f"The grid has {len(methods) * len(seeds)} trainings; the limit is "
            f"{MAX_TRAINING_COUNT}."
        )


def _select_weights(regs: list[str], weights: dict[str, float]) -> dict[str, list[str]]:
    """Return, for each of `regs`, the arguments for those `weights` that it has a term for."""
    keys_by_reg = {
        reg: {*CONFIG_WEIGHT_FIELDS, *(term.key for term in load_terms(reg))} for reg in regs
    }
    for key in weights.keys() - set().union(*keys_by_reg.values()):
        raise InputError(f"--weight {key} is not a term of {' or '.join(regs)}.")
    return {
        reg: [f"--weight={key}={weight}" for key, weight in weights.items() if key in keys]
        for reg, keys in keys_by_reg.items()
    }


def build_grid(
    regs: list[str],
    seeds: list[int],
    weights: dict[str, float],
    train_options: list[str],
    runs_directory: Path,
) -> list[Training]:
    """Return a validated training in `runs_directory` for each of `seeds` and `regs`.

    Every one gets `train_options`, and those of `weights` that apply to it. The order is by seed,
    so that an interrupted experiment has trained every method equally often.
    """
    _validate_grid(list(map(get_regulariser_name, regs)), seeds)
    weight_arguments = _select_weights(regs, weights)
    trainings = []
    for seed in seeds:
        for reg in regs:
            method = get_regulariser_name(reg)
            run_directory = runs_directory / f"{method}-seed{seed}"
            arguments = [*train_options, *weight_arguments[reg]]
            arguments += [f"--reg={reg}", f"--seed={seed}", f"--out={run_directory}"]
            data_directory = parse_arguments(arguments).data
            trainings.append(Training(method, seed, run_directory, data_directory, arguments))
    return trainings
