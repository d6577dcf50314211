"""Turns a request into encoded images. They travel inline, so typing leaves no files behind."""

import base64
import io
import zlib
from collections.abc import Mapping
from functools import lru_cache
from threading import Event

from PIL import Image

from stackgan.captions import CaptionReading, describe_changes
from stackgan.demo.schemas import (
    DemoResponse,
    EncodedStages,
    ImagesRequest,
    ImagesResponse,
    ModelImages,
    NoImagesResponse,
    Notice,
)
from stackgan.errors import InputError
from stackgan.model import Model
from stackgan.names import get_display_name

IMAGE_CACHE_SIZE = 128  # about 16 MB


def _encode_data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_type=zlib.Z_RLE)  # as fast as level 1, and a third smaller
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


@lru_cache(IMAGE_CACHE_SIZE)
def _render_image(
    model: Model, texts: tuple[str, ...], weight: float, seed: int, index: int, truncation: float
) -> EncodedStages:
    """Generate image `index` of one of `texts`, or the blend of two with `weight`."""
    start, *others = map(model.encode_caption, texts)
    if others:
        stages = model.generate_blend(start, others[0], weight, seed, truncation)
    else:
        stages = model.generate_from_embedding(start, seed, index, truncation)
    return EncodedStages(
        stage1=_encode_data_url(stages.first), stage2=_encode_data_url(stages.second)
    )


def _is_incomplete(model: Model, request: ImagesRequest) -> bool:
    """Return whether the caption that is being typed is blank or ends in part of a word."""
    if request.typing_in is None:
        return False
    caption = request.caption
    if request.typing_in == "second_caption" and request.blend:
        caption = request.blend.caption
    return not caption.strip() or model.caption_reader.has_incomplete_word(caption)


def _read_captions(model: Model, request: ImagesRequest) -> list[CaptionReading]:
    readings = model.read_captions(request.caption)
    if request.blend:
        try:
            readings += model.read_captions(request.blend.caption)
        except InputError as error:
            raise InputError(f"Second caption: {error}") from None
    return readings


def _join_texts(readings: list[CaptionReading]) -> str:
    return " → ".join(reading.text for reading in readings)


def _build_notices(readings_by_name: Mapping[str, list[CaptionReading]]) -> list[Notice]:
    """Return a notice per corrected reading. It names its models if their vocabularies differ."""
    labels_by_notice: dict[tuple[str, str], list[str]] = {}
    for name, readings in readings_by_name.items():
        key = _join_texts(readings), describe_changes(readings)
        labels_by_notice.setdefault(key, []).append(get_display_name(name))
    return [
        Notice(
            text=text if len(labels_by_notice) == 1 else f"{text} ({', '.join(labels)})",
            changes=changes,
        )
        for (text, changes), labels in labels_by_notice.items()
        if changes
    ]


def render_images(
    models: Mapping[str, Model], request: ImagesRequest, cancel_event: Event
) -> DemoResponse:
    """Answer `request` with `models`. Stop before the next image once `cancel_event` is set."""
    if not set(request.models) <= set(models):
        raise InputError("The models on this server have changed. Please reload the page.")
    selected = {name: models[name] for name in request.models}
    if any(_is_incomplete(model, request) for model in selected.values()):
        return NoImagesResponse(status="incomplete", message="Keep typing, or press Enter.")
    readings_by_name = {name: _read_captions(model, request) for name, model in selected.items()}
    weight = request.blend.weight if request.blend else 0
    results = []
    for name, readings in readings_by_name.items():
        texts = tuple(reading.text for reading in readings)
        images = []
        for index in range(1 if request.blend else request.noise_count):
            if cancel_event.is_set():
                return NoImagesResponse(status="replaced")
            images.append(
                _render_image(models[name], texts, weight, request.seed, index, request.truncation)
            )
        label, text = get_display_name(name), _join_texts(readings)
        results.append(ModelImages(name=name, label=label, text=text, images=images))
    return ImagesResponse(models=results, notices=_build_notices(readings_by_name))
