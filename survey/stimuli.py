"""Creates a study from its arms' images. The only survey module that loads models."""

import hashlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from PIL import Image, ImageOps
from tqdm import tqdm

from stackgan.captions import describe_changes
from stackgan.data.caption_files import read_caption_file
from stackgan.data.records import open_rgb
from stackgan.errors import InputError
from stackgan.names import COMPARED_NAMES, DISPLAY_NAMES
from survey.design import (
    DEFAULT_CAPTIONS_PATH,
    Arm,
    Design,
    validate_design,
)
from survey.image_encoding import encode_png
from survey.image_files import find_image_files, list_captions
from survey.models import DEFAULT_STUDY_PREFIX, ImageKey, Study
from survey.storage.studies import DuplicateStudyError, get_study, insert_study, list_studies

# These import torch, which a study of image directories does not need.
lazy from stackgan.loading import load, resolve_checkpoint
lazy from stackgan.model import Model

MAX_TOTAL_BYTES = 2 * 1024**3
MAX_IMAGE_SIZE = 1024
MAX_IMAGE_COUNT = 200_000

type ImageSource = Model | Path
type ArmSources = Mapping[str, Sequence[ImageSource]]  # by arm name, one for each training


@dataclass(frozen=True)
class Training:
    """One source of an arm. `paths` has a directory's files by key, and is empty for a model."""

    label: str
    source: ImageSource
    keys: list[ImageKey]
    paths: dict[ImageKey, Path]


def _generate_images(model: Model, design: Design, quiet: bool) -> Iterator[Image.Image]:
    readings = model.read_captions(design.captions)
    if (description := describe_changes(readings)) and not quiet:
        print(
            f"{model.directory}: {description} Raters see the captions as typed.", file=sys.stderr
        )
    return (stages.second for stages in model.stream_readings(readings, design.seed))


def _describe_sources(sources: Sequence[ImageSource]) -> str:
    kind = "checkpoint"
    names = [source.fingerprint[:12] for source in sources if not isinstance(source, Path)]
    if directories := [source.resolve() for source in sources if isinstance(source, Path)]:
        kind = "folder"
        root = Path(os.path.commonpath(directories)).parent
        names = [directory.relative_to(root).as_posix() for directory in directories]
    return f"{kind}{'s' if len(names) > 1 else ''} {', '.join(names)}"


def _open_source(arm: Arm, location: str, base_directory: Path) -> ImageSource:
    if arm.checkpoint is None:
        return base_directory / Path(location).expanduser()
    if location in DISPLAY_NAMES:
        return load(location)
    # A location must name one model; `load` would silently select ICCR from a directory of several.
    local_path = base_directory / location
    return Model(resolve_checkpoint(local_path if local_path.is_dir() else location))


def open_sources(design: Design, base_directory: Path) -> ArmSources:
    """Return the models or directories of each arm of `design`, relative to `base_directory`."""
    return {
        name: [_open_source(arm, location, base_directory) for location in arm.locations]
        for name, arm in design.arms.items()
    }


def _fill_default_captions(design: Design, sources: ArmSources) -> Design:
    """Use the captions of the first directory in `sources`, or else the built-in captions."""
    directories = [first for first, *_ in sources.values() if isinstance(first, Path)]
    if directories:
        origin = directories[0]
        captions = list_captions(origin)
    else:
        origin = DEFAULT_CAPTIONS_PATH
        captions = read_caption_file(origin)
    return validate_design(design.model_dump() | {"captions": captions}, origin)


def _list_trainings(design: Design, sources: ArmSources) -> Iterator[Training]:
    for arm, (arm_name, arm_sources) in enumerate(sources.items()):
        for index, source in enumerate(arm_sources):
            label = arm_name
            if len(arm_sources) > 1:
                label += f" ({design.arms[arm_name].locations[index]})"
            keys = [ImageKey(caption, arm, index) for caption in range(len(design.captions))]
            paths = {}
            if isinstance(source, Path):
                files_by_caption = find_image_files(source, design.captions)
                paths = {
                    key._replace(sample=sample): path
                    for key, files in zip(keys, files_by_caption, strict=True)
                    for sample, path in enumerate(files)
                }
            yield Training(label, source, list(paths) or keys, paths)


def _encode_images(design: Design, trainings: list[Training], quiet: bool) -> dict[ImageKey, bytes]:
    """Return the PNGs of `trainings`, checking their dimensions and total size."""
    png_images = {}
    expected_size = None
    total_bytes = 0
    for training in trainings:
        images: Iterator[Image.Image]
        if isinstance(training.source, Path):
            images = map(open_rgb, training.paths.values())
        else:
            images = _generate_images(training.source, design, quiet)
        progress_bar = tqdm(images, training.label, len(training.keys), disable=quiet)
        for key, image in zip(training.keys, progress_bar, strict=True):
            if design.size:
                image = ImageOps.fit(image, (design.size, design.size), Image.Resampling.LANCZOS)
            expected_size = expected_size or image.size
            if image.size != expected_size or max(image.size) > MAX_IMAGE_SIZE:
                raise InputError(
                    f"{training.label}'s image for “{design.captions[key.caption]}” is "
                    f"{image.width}x{image.height}. All must be one size (the first is "
                    f"{expected_size[0]}x{expected_size[1]}), up to {MAX_IMAGE_SIZE} px. "
                    "To crop and scale them all, set `size = 256` in the design."
                )
            png_images[key] = encode_png(image, compress_level=1)
            total_bytes += len(png_images[key])
            if total_bytes > MAX_TOTAL_BYTES:
                raise InputError("The images exceed 2 GiB. Use fewer captions or a smaller `size`.")
    return png_images


def _check_trainings_differ(
    trainings: list[Training], png_images: Mapping[ImageKey, bytes]
) -> None:
    trainings_by_images: dict[tuple[bytes, ...], Training] = {}
    for training in trainings:
        images = tuple(png_images[key] for key in training.keys)
        first = trainings_by_images.setdefault(images, training)
        if first is not training:
            raise InputError(f"The arms {first.label} and {training.label} have identical images.")


def create_study(
    engine: sa.Engine, design: Design, sources: ArmSources, quiet: bool = False
) -> Study:
    """Store `design` in `engine`, with the images that `sources` have for its captions.

    `quiet` suppresses progress bars and warnings.
    """
    if not design.captions:
        design = _fill_default_captions(design, sources)
    trainings = list(_list_trainings(design, sources))
    if len(design.captions) < design.pairs:
        raise InputError(
            f"The study has {len(design.captions):,} captions. It needs at least as many as pairs "
            f"({design.pairs}), since no rater sees a caption twice."
        )
    image_count = sum(len(training.keys) for training in trainings)
    if image_count > MAX_IMAGE_COUNT:
        raise InputError(f"The study has {image_count:,} images. The limit is {MAX_IMAGE_COUNT:,}.")
    png_images = _encode_images(design, trainings, quiet)
    _check_trainings_differ(trainings, png_images)
    descriptions = {name: _describe_sources(arm_sources) for name, arm_sources in sources.items()}
    image_names = {
        key: path.relative_to(training.source).as_posix()
        for training in trainings
        if isinstance(training.source, Path)
        for key, path in training.paths.items()
    }
    return insert_study(engine, design, descriptions, png_images, image_names)


def get_or_create_default_study(engine: sa.Engine, models: Mapping[str, Model]) -> Study:
    """Return the study of `models["icr"]` against `models["iccr"]`.

    Its name is derived from their weights, so new checkpoints start a new study.
    """
    sources = {name: [models[name]] for name in COMPARED_NAMES}
    fingerprints = "".join(models[name].fingerprint for name in sources)
    study_name = DEFAULT_STUDY_PREFIX + hashlib.sha256(fingerprints.encode()).hexdigest()[:8]
    with engine.connect() as connection:
        if existing_study := list_studies(connection).get(study_name):
            return existing_study
    design = Design(name=study_name, arms={name: Arm(checkpoint=name) for name in sources})
    try:
        return create_study(engine, design, sources, quiet=True)
    except DuplicateStudyError:  # another app created it in the meantime
        with engine.connect() as connection:
            return get_study(connection, study_name)
