"""Resolving a bundled name, a directory or a Hugging Face Hub id to models."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path

lazy from huggingface_hub import snapshot_download

from stackgan.errors import InputError
from stackgan.manifest import MANIFEST_FILENAME, MODEL_FILENAMES
from stackgan.model import Model
from stackgan.names import DISPLAY_NAMES
lazy from stackgan.hub_requests import run_with_retries

HUB_ID_PATTERN = re.compile(r"(?P<repo_id>\w[\w.-]*/\w[\w.-]*)(?:/(?P<subdirectory>\w[\w.-]*))?")


def get_bundled_checkpoint_directory() -> Path:
    """Return `checkpoints`, which is inside an installed package and beside a checked-out one."""
    package_directory = Path(__file__).parent
    if (package_directory / "checkpoints").is_dir():
        return package_directory / "checkpoints"
    return package_directory.parent / "checkpoints"


def _has_manifest(directory: Path) -> bool:
    return (directory / MANIFEST_FILENAME).exists()


def resolve_checkpoint(source: str | Path) -> Path:
    """Return the local directory `source`, or download the Hub id `owner/repo[/directory]`."""
    path = Path(source).expanduser()
    if path.is_dir():
        return path
    hub_id = HUB_ID_PATTERN.fullmatch(source) if isinstance(source, str) else None
    if hub_id is None or Path(path.parts[0]).is_dir():
        raise InputError(f"There is no directory {path}. Name a checkpoint directory or a Hub id.")
    subdirectory = hub_id["subdirectory"] or ""
    patterns = [f"{subdirectory}*{name}" for name in (MANIFEST_FILENAME, *MODEL_FILENAMES)]
    download = partial(snapshot_download, hub_id["repo_id"], allow_patterns=patterns)
    failure_message = f"{source} is neither a directory nor a reachable Hub model."
    return Path(run_with_retries(download, failure_message, "read"), subdirectory)


def load(source: str | Path = "iccr", device: str = "cpu") -> Model:
    """Load a model onto `device`.

    `source` is "none", "icr" or "iccr" for a bundled model, a directory, or a Hub id. If it
    contains a set of models, its `iccr` is loaded.
    """
    if source in DISPLAY_NAMES:
        directory = get_bundled_checkpoint_directory() / source
        if _has_manifest(Path(source)) and not directory.samefile(source):
            raise InputError(
                f"{source} names both a bundled model and a local one. Write ./{source} for the "
                f"local model, or {directory} for the bundled one."
            )
    else:
        directory = resolve_checkpoint(source)
    if not _has_manifest(directory) and _has_manifest(directory / "iccr"):
        directory /= "iccr"
    return Model(directory, device)


def load_models(
    source: str | Path | None = None, names: Collection[str] | None = None
) -> dict[str, Model]:
    """Load each finished model in the directory or Hub id `source`, keyed by its directory's name.

    Without `source`, load the bundled models. With `names`, load only those that it lists.
    none, icr and iccr come first, and the others follow in alphabetical order.
    """
    directory = get_bundled_checkpoint_directory() if source is None else resolve_checkpoint(source)
    if _has_manifest(directory):
        raise InputError(f"{directory} is one model. Name the directory that holds it.")
    candidates = names or [*DISPLAY_NAMES, *sorted(path.name for path in directory.iterdir())]
    models = {
        name: Model(directory / name)
        for name in dict.fromkeys(candidates)
        if _has_manifest(directory / name)
    }
    if not models:
        raise InputError(
            f"There is no finished model in {directory}/{', '.join(names or ['*'])}. "
            "Train one with `python train.py --reg iccr`, or name another directory."
        )
    return models
