"""A whole run: the dataset, the caption encoder and keypoint prior, then both stages."""

import copy
from dataclasses import replace
from pathlib import Path

import torch

from stackgan.checkpoint import (
    load_generator,
    load_text_conditioner,
    save_text_conditioner,
    save_weights,
)
from stackgan.config import IMAGE_SIZES, get_default_kimg
from stackgan.data.cache import ImageCache, compute_fingerprint, get_image_cache
from stackgan.data.dataset import get_dataset_name, read_dataset
from stackgan.data.loader import BatchLoader
from stackgan.data.records import ImageRecord
from stackgan.data.splits import split_records
from stackgan.errors import InputError
from stackgan.manifest import (
    GENERATOR_FILENAMES,
    MANIFEST_FILENAME,
    TEXT_WEIGHTS_FILENAME,
    RunManifest,
    write_manifest,
)
from stackgan.names import CUB_NAME
from stackgan.networks.generators import Generator
from stackgan.networks.text_encoder import TextConditioner
from stackgan.tokenizer import tokenize
from stackgan.training.keypoint_prior import fit_keypoint_prior
from stackgan.training.loop import STAGE_NAMES, train_stage, validate_step_count
from stackgan.training.monitoring import summarize_terms
from stackgan.training.run_config import RunConfig
from stackgan.training.run_directory import (
    describe_init_model,
    describe_terms,
    is_finished,
    lock_run_directory,
    make_resume_config,
    read_run_manifest,
    validate_resume,
    write_model_manifest,
)
from stackgan.training.state import get_state_path
from stackgan.training.text_encoder import (
    encode_captions,
    list_captions,
    load_or_train_text_encoder,
)
from stackgan.training.trainer import Trainer


def _copy_init_conditioner(
    conditioner: TextConditioner, records: list[ImageRecord], run: RunConfig
) -> TextConditioner:
    """Return a CPU copy of `conditioner`, after checking its vocabulary against `records`."""
    words = [word for caption in list_captions(records) for word in tokenize(caption)]
    unknown_words = [word for word in words if word not in conditioner.vocabulary.ids]
    if len(unknown_words) == len(words):
        raise InputError(
            f"The vocabulary of --init {run.init_source} has none of the captions' words. "
            "Leave --init out to train a new caption encoder."
        )
    if unknown_words:
        run.context.log(
            f"{len(unknown_words):,} of the captions' {len(words):,} words are not in the "
            f"vocabulary of {run.init_source} and are ignored: "
            + conditioner.vocabulary.describe_unknown(" ".join(unknown_words))
        )
    return copy.deepcopy(conditioner).cpu()


def build_text_conditioner(
    run: RunConfig, records: list[ImageRecord], cache: ImageCache
) -> TextConditioner:
    """Return the caption encoder of a new `run`, with a prior for any keypoints in `cache`."""
    if run.init_model is None:
        conditioner = load_or_train_text_encoder(records, cache)
    else:
        conditioner = _copy_init_conditioner(run.init_model.conditioner, records, run)
    if cache.has_keypoints:
        embeddings = encode_captions(conditioner, [record.captions[0] for record in records])
        keypoints = torch.from_numpy(cache.keypoints) * cache.sizes[0] / IMAGE_SIZES[0]
        conditioner.keypoint_prior = fit_keypoint_prior(embeddings.float(), keypoints)
    return conditioner


def _read_training_split(run: RunConfig, data_directory: Path) -> list[ImageRecord]:
    records = read_dataset(data_directory)
    if get_dataset_name(data_directory) == CUB_NAME:
        return records
    split = split_records(records, run.config.holdout_fraction)
    run.context.log(
        f"{len(split.held_out):,} of the {len(records):,} images are held out for evaluation."
    )
    return split.training


def _prepare_run(
    run: RunConfig, data_directory: Path
) -> tuple[RunManifest, list[ImageRecord], ImageCache]:
    """Read the dataset, and either validate the saved run or create the new one's first files."""
    manifest = read_run_manifest(run.run_directory)
    if manifest:
        validate_resume(run, manifest, None)  # before the slow part
    records = _read_training_split(run, data_directory)
    fingerprint = compute_fingerprint(records)
    if manifest:
        validate_resume(run, manifest, fingerprint)
    else:
        resume_config = make_resume_config(run, fingerprint)
        manifest = RunManifest(
            config=resume_config, loss_terms=describe_terms(run), init=describe_init_model(run)
        )
    cache = get_image_cache(records, fingerprint, run.config)
    if not (run.run_directory / TEXT_WEIGHTS_FILENAME).exists():
        conditioner = build_text_conditioner(run, records, cache)
        write_manifest(run.run_directory, manifest)
        save_text_conditioner(conditioner, run.run_directory)
    return manifest, records, cache


def _finish_stage(trainer: Trainer, manifest: RunManifest) -> RunManifest:
    """Save the EMA generator of `trainer`, and return `manifest` with its stage recorded."""
    run, statistics = trainer.run, summarize_terms(trainer.state.log)
    term_statistics: tuple[dict[str, float], dict[str, float]]
    if trainer.stage == 1:
        images_seen, term_statistics = (trainer.images_seen, 0), (statistics, {})
    else:
        images_seen = (manifest.images_seen[0], trainer.images_seen)
        term_statistics = (manifest.term_statistics[0], statistics)
    manifest = manifest.model_copy(
        update={"images_seen": images_seen, "term_statistics": term_statistics}
    )
    if run.context.is_main_process:
        # An earlier model.json would list the hashes of the weights that this replaces.
        (run.run_directory / MANIFEST_FILENAME).unlink(missing_ok=True)
        weights_path = run.run_directory / GENERATOR_FILENAMES[trainer.stage]
        save_weights(trainer.state.generator_ema, weights_path)
        write_manifest(run.run_directory, manifest)
    run.context.barrier()
    return manifest


def _train_stages(
    run: RunConfig,
    manifest: RunManifest,
    records: list[ImageRecord],
    cache: ImageCache,
    kimg: tuple[float, float],
) -> RunManifest:
    """Train each stage that has not yet seen its `kimg`, and return the updated `manifest`."""
    directory, device = run.run_directory, run.context.device
    conditioner = load_text_conditioner(directory)
    text_embeddings = encode_captions(conditioner, list_captions(records)).to(device)
    prior = conditioner.keypoint_prior.to(device)
    frozen_generators: list[Generator] = []
    for stage in 1, 2:
        step_count = run.get_step_count(stage, kimg[stage - 1])
        if manifest.images_seen[stage - 1] != step_count * run.get_global_batch_size(stage):
            loader = BatchLoader(records, cache, text_embeddings, stage)
            trainer = Trainer(run, loader, frozen_generators)
            validate_step_count(trainer, step_count)
            if run.context.is_main_process:
                write_manifest(directory, manifest)  # records `target_kimg`
            train_stage(trainer, prior, step_count)
            manifest = _finish_stage(trainer, manifest)
            del trainer, loader
        elif step_count:
            run.context.log(f"Resuming: {STAGE_NAMES[stage]} is already finished.")
        elif run.init_model:  # a Stage I of 0 images keeps the initial weights
            with run.context.main_process_first():
                save_weights(run.init_model.generators[0], directory / GENERATOR_FILENAMES[1])
        frozen_generators = [load_generator(directory, run.config.preset, 1).to(device)]
    return manifest


def _validate_image_counts(
    run: RunConfig, manifest: RunManifest, image_counts: tuple[int, int]
) -> None:
    stage1_count = manifest.images_seen[0]
    if stage1_count != image_counts[0] and get_state_path(run.run_directory, 2).exists():
        raise InputError(
            f"Stage II in {run.run_directory} builds on a Stage I of {stage1_count:,} images. "
            "Keep that --kimg, name another --out, or delete stage2-state.pt to redo Stage II."
        )
    if image_counts[0] == 0 and get_state_path(run.run_directory, 1).exists():
        raise InputError(f"Stage I in {run.run_directory} has begun, so its --kimg cannot be 0.")


def train(run: RunConfig, data_directory: Path, kimg: tuple[float, float] | None = None) -> None:
    """Start or resume `run` on the dataset in `data_directory`.

    `kimg` is each stage's length in thousands of images. It defaults to the saved run's, or else
    to the preset's. Stage I's may be 0 with a warm start.
    """
    directory, context, config = run.run_directory, run.context, run.config
    read_run_manifest(directory)  # refuses another program's directory before a lock is put in it
    with lock_run_directory(run):
        with context.main_process_first():
            manifest, records, cache = _prepare_run(run, data_directory)
        kimg = kimg or manifest.target_kimg or get_default_kimg(config.preset, len(records))
        image_counts = (
            run.get_step_count(1, kimg[0]) * run.get_global_batch_size(1),
            run.get_step_count(2, kimg[1]) * run.get_global_batch_size(2),
        )
        if is_finished(directory, image_counts):
            context.log(f"The run in {directory} is already finished.")
            return
        _validate_image_counts(run, manifest, image_counts)
        context.log(
            f"Training {config.reg} on {context.device_description}, with "
            f"--preset {config.preset} --batch {config.batch_sizes[0]} {config.batch_sizes[1]} "
            f"--kimg {kimg[0]:g} {kimg[1]:g} --seed {config.seed}"
        )
        run = replace(run, use_compile=run.should_compile(sum(kimg)))
        update = {  # an older run gains these fields too
            "target_kimg": kimg,
            "loss_terms": describe_terms(run),
            "dataset_name": get_dataset_name(data_directory),
        }
        manifest = manifest.model_copy(update=update)
        manifest = _train_stages(run, manifest, records, cache, kimg)
        if context.is_main_process:
            inherits_keypoints = bool(run.init_model and run.init_model.manifest.has_keypoints)
            write_model_manifest(run, manifest, cache.has_keypoints or inherits_keypoints)
    context.log(f"Finished. Try: python -m stackgan generate --model {directory} 'a red bird'")
