"""A study design over an experiment's trainings, for `python -m survey create`."""

import json
from collections import defaultdict
from pathlib import Path

from stackgan.errors import InputError
from stackgan.evaluation.reference import Reference
from stackgan.experiment.grid import Training
from stackgan.model import Model
from stackgan.names import CUB_NAME

DESIGN_FILENAME = "study.toml"
MAX_CAPTION_COUNT = 100
MAX_PAIR_COUNT = 20


def _select_captions(reference: Reference, model: Model) -> list[str]:
    """Return captions of `reference` that `model` accepts, and that are distinct to it."""
    captions_by_tokens: dict[tuple[int, ...], str] = {}
    for record in reference.records:
        try:
            (reading,) = model.read_captions(record.captions[0])
        except InputError:
            continue
        tokens = tuple(model.vocabulary.encode(reading.text))
        captions_by_tokens.setdefault(tokens, " ".join(record.captions[0].split()))
        if len(captions_by_tokens) == MAX_CAPTION_COUNT:
            break
    return list(captions_by_tokens.values())


def _format_toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON's strings and arrays are also TOML's


def format_study_design(
    trainings: list[Training], reference: Reference, model: Model, directory: Path
) -> str:
    """Return a design for `directory`, with an arm for each method in `trainings`.

    On CUB it uses the survey's built-in captions. On other data, it lists those of `reference`
    that `model` accepts.
    """
    lines = [f"name = {_format_toml(directory.resolve().name)}", "attention_checks = 2"]
    if reference.info.name != CUB_NAME:
        captions = _select_captions(reference, model)
        lines.append(f"pairs = {min(len(captions), MAX_PAIR_COUNT)}")
        lines += ["captions = [", *(f"  {_format_toml(caption)}," for caption in captions), "]"]
    paths_by_method = defaultdict(list)
    for training in trainings:
        path = training.run_directory.relative_to(directory).as_posix()
        paths_by_method[training.method].append(path)
    lines += ["", "[arms]"]
    for method, paths in paths_by_method.items():
        lines.append(f"{_format_toml(method)} = {{ checkpoint = {_format_toml(paths)} }}")
    return "\n".join(lines) + "\n"
