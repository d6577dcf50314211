"""A run's directory: its lock, its manifest, and the checks that make resuming safe."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from stackgan.config import TrainingConfig
from stackgan.errors import InputError
from stackgan.manifest import (
    MANIFEST_FILENAME,
    MODEL_FILENAMES,
    RUN_MANIFEST_FILENAME,
    InitialModel,
    ModelManifest,
    ResumeConfig,
    RunManifest,
    TermSpec,
    hash_file,
    parse_manifest,
    write_manifest,
)
from stackgan.training.run_config import RunConfig

OTHER_DIRECTORY_HINT = "Name another directory with --out."


def read_run_manifest(run_directory: Path) -> RunManifest | None:
    """Return the manifest in `run_directory`, or None if the directory is missing or empty."""
    path = run_directory / RUN_MANIFEST_FILENAME
    if path.exists():
        return parse_manifest(path, RunManifest, OTHER_DIRECTORY_HINT)
    if any(run_directory.glob("[!.]*")):
        raise InputError(
            f"{run_directory} holds files that are not a run's. {OTHER_DIRECTORY_HINT}"
        )
    return None


@contextmanager
def lock_run_directory(run: RunConfig) -> Iterator[None]:
    """Hold this rank's lock on the directory of `run`, or raise an `InputError` at once."""
    lock = FileLock(run.run_directory / f".lock-{run.context.rank}", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(f"Another process is training in {run.run_directory}.") from error
    try:
        yield
    finally:
        lock.release()


def describe_init_model(run: RunConfig) -> InitialModel | None:
    """Return the provenance of the warm start of `run`, if it has one."""
    if run.init_model is None:
        return None
    manifest = run.init_model.manifest
    return InitialModel(
        source=run.init_source,
        fingerprint=run.init_model.fingerprint,
        reg=manifest.config.reg,
        total_images_seen=manifest.total_images_seen,
    )


def describe_terms(run: RunConfig) -> list[TermSpec]:
    """Return the definitions of the regulariser's terms in `run`."""
    return [
        TermSpec(
            key=term.key,
            loss_fn=getattr(term.loss_fn, "__name__", type(term.loss_fn).__name__),
            weight=term.weight,
            stages=term.stages,
            clip_fraction=term.clip_fraction,
        )
        for term in run.terms
    ]


def validate_resume(run: RunConfig, manifest: RunManifest, dataset_fingerprint: str | None) -> None:
    """Raise an `InputError` unless `run` continues the run that `manifest` describes.

    A `dataset_fingerprint` of None is not compared.
    """
    fingerprint = dataset_fingerprint or manifest.config.dataset_fingerprint
    saved = manifest.config.model_dump()
    requested = make_resume_config(run, fingerprint).model_dump()
    saved["init"] = manifest.init and manifest.init.fingerprint[:12]
    requested["init"] = run.init_model and run.init_model.fingerprint[:12]
    changes = [
        f"{key} was {saved[key]}, now {value}"
        for key, value in requested.items()
        if saved[key] != value
    ]
    if manifest.loss_terms is not None and saved["reg"] == requested["reg"]:
        terms = describe_terms(run)
        changes += [f"it had {term}" for term in manifest.loss_terms if term not in terms]
        changes += [f"now {term}" for term in terms if term not in manifest.loss_terms]
    if changes:
        raise InputError(
            f"{run.run_directory} holds a run with other settings ({'; '.join(changes)}). "
            "Name another directory with --out, or delete that one."
        )


def make_resume_config(run: RunConfig, dataset_fingerprint: str) -> ResumeConfig:
    """Return the settings of `run` that its manifest records."""
    fields = {name: getattr(run.config, name) for name in TrainingConfig.model_fields}
    return ResumeConfig(
        **fields, world_size=run.context.world_size, dataset_fingerprint=dataset_fingerprint
    )


def is_finished(run_directory: Path, target_image_counts: tuple[int, int]) -> bool:
    """Return whether `run_directory` holds a finished model that saw `target_image_counts`."""
    paths = [run_directory / name for name in (MANIFEST_FILENAME, RUN_MANIFEST_FILENAME)]
    return all(
        path.exists()
        and parse_manifest(path, RunManifest, OTHER_DIRECTORY_HINT).images_seen
        == target_image_counts
        for path in paths
    )


def write_model_manifest(run: RunConfig, manifest: RunManifest, has_keypoints: bool) -> None:
    """Write model.json for the finished `run` with `manifest`, which makes it loadable."""
    initial_counts = manifest.init.total_images_seen if manifest.init else (0, 0)
    if run.init_model and manifest.images_seen[0] == 0:  # Stage I is the initial model's
        statistics = run.init_model.manifest.term_statistics[0], manifest.term_statistics[1]
        manifest = manifest.model_copy(update={"term_statistics": statistics})
    model_manifest = ModelManifest(
        **dict(manifest),
        total_images_seen=(
            initial_counts[0] + manifest.images_seen[0],
            initial_counts[1] + manifest.images_seen[1],
        ),
        device=run.context.device_description,
        has_keypoints=has_keypoints,
        sha256={name: hash_file(run.run_directory / name) for name in MODEL_FILENAMES},
    )
    write_manifest(run.run_directory, model_manifest)
