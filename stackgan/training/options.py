"""Resolution of train.py's options against a saved run, a warm start and the device."""

from dataclasses import dataclass, field
from pathlib import Path

from stackgan.config import PRESETS, Preset
from stackgan.errors import InputError
from stackgan.loading import load
from stackgan.networks.factory import have_same_generators
from stackgan.training.distributed import DistributedContext
from stackgan.training.objective import apply_weights, get_regulariser_name, load_terms
from stackgan.training.run_config import RunConfig
from stackgan.training.run_directory import read_run_manifest

DEFAULT_PRESETS: dict[str, Preset] = {"cpu": "fast", "cuda": "gpu"}


@dataclass(frozen=True)
class TrainingOptions:
    """The user's choices. None selects the default."""

    reg: str  # a built-in name, or FILE.py:NAME
    run_directory: Path
    seed: int = 0
    preset: Preset | None = None
    batch_sizes: tuple[int, int] | None = None
    holdout_fraction: float | None = None
    init_source: str | None = None
    weights: dict[str, float] = field(default_factory=dict)
    save_interval_seconds: float = 180
    use_compile: bool | None = None


def resolve_options(options: TrainingOptions, context: DistributedContext) -> RunConfig:
    """Fill in the defaults of `options` for the device of `context`.

    A saved run supplies its own preset, batch sizes and split, so that it resumes on any device.
    Otherwise the preset is the device's default, unless the warm start has other generators.
    """
    saved = read_run_manifest(options.run_directory)
    saved_preset = saved.config.preset if saved else None
    preset = options.preset or saved_preset or DEFAULT_PRESETS[context.device.type]
    init_model = load(options.init_source, str(context.device)) if options.init_source else None
    if init_model and not have_same_generators(preset, init_model.manifest.config.preset):
        preset = init_model.manifest.config.preset
        if options.preset:
            raise InputError(
                f"--init {options.init_source} has the `{preset}` generators, "
                f"which do not fit --preset {options.preset}. Leave --preset out."
            )

    overrides: dict[str, object] = {"reg": get_regulariser_name(options.reg), "seed": options.seed}
    if saved and saved_preset == preset:
        overrides["batch_sizes"] = saved.config.batch_sizes
        overrides["use_face_crop"] = saved.config.use_face_crop  # False in format 1
        overrides["holdout_fraction"] = saved.config.holdout_fraction
    if options.holdout_fraction is not None:
        overrides["holdout_fraction"] = options.holdout_fraction
    if options.batch_sizes:
        overrides["batch_sizes"] = options.batch_sizes
    config = PRESETS[preset].model_copy(update=overrides)
    config, terms = apply_weights(config, load_terms(options.reg), options.weights)
    return RunConfig(
        config,
        terms,
        context,
        options.run_directory,
        options.save_interval_seconds,
        options.use_compile,
        init_model,
        options.init_source or "",
    )
