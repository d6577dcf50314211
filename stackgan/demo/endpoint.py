"""The public `/generate` endpoint, and the expiry of its files."""

import time
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress
from functools import lru_cache
from html import escape
from pathlib import Path

import gradio as gr
from PIL import Image

from stackgan.captions import describe_changes
from stackgan.demo.schemas import MAX_SEED
from stackgan.errors import InputError
from stackgan.model import Model
from stackgan.names import COMPARED_NAMES, DISPLAY_NAMES

EXAMPLE_CAPTION = "a red bird with black wings"
FILE_TTL_SECONDS = 60  # for a client to fetch its files
EXPIRY_INTERVAL_SECONDS = 10


def delete_expired_files(paths: set[str], cutoff_time: float) -> None:
    """Delete each of `paths` modified before `cutoff_time`, with its directory and its entry.

    Gradio's own timer leaves the directories, and stops for good if a file is added as it runs.
    """
    for name in paths.copy():
        with suppress(OSError):
            if (path := Path(name)).stat().st_mtime < cutoff_time:
                paths.discard(name)
                path.unlink()
                path.parent.rmdir()


def _generate_pair(
    models: Mapping[str, Model], caption: str, seed: float | None
) -> list[Image.Image]:
    """Return the ICR and ICCR images. Each has its caption's changes in `info["Warning"]`."""
    if missing_names := [name for name in COMPARED_NAMES if name not in models]:
        raise InputError(f"These checkpoints have no {' or '.join(missing_names)} model.")
    if seed is None or not 0 <= seed <= MAX_SEED or seed != int(seed):
        raise InputError(f"The seed must be a whole number from 0 to {MAX_SEED:,}, not {seed}.")
    images = []
    for name in COMPARED_NAMES:
        readings = models[name].read_captions([caption])
        (stages,) = models[name].stream_readings(readings, int(seed))
        if description := describe_changes(readings):
            stages.second.info["Warning"] = description  # Gradio saves it as a PNG text chunk
        images.append(stages.second)
    return images


def add_generate_endpoint(models: Mapping[str, Model], executor: Executor) -> None:
    """Add `/generate` to the enclosing Gradio block. It runs `models` on `executor`."""

    @lru_cache(maxsize=1)
    def expire_files_once(interval_index: int) -> None:
        for output in outputs:
            delete_expired_files(output.temp_files, time.time() - FILE_TTL_SECONDS)

    def generate(caption: str, seed: float = 0) -> tuple[Image.Image, Image.Image]:
        """The ICR and the ICCR image of a caption, from one seed, without truncation."""
        try:
            icr, iccr = executor.submit(_generate_pair, models, caption, seed).result()
        except InputError as error:
            raise gr.Error(str(error), print_exception=False) from None
        if warning := iccr.info.get("Warning") or icr.info.get("Warning"):
            gr.Warning(escape(warning))
        expire_files_once(int(time.time() // EXPIRY_INTERVAL_SECONDS))
        return icr, iccr

    # The API page prints these values as its example.
    inputs = [
        gr.Textbox(EXAMPLE_CAPTION, label="Caption", visible=False),
        gr.Number(0, label="Seed", visible=False),
    ]
    outputs = [
        gr.Image(label=DISPLAY_NAMES[name], format="png", visible=False) for name in COMPARED_NAMES
    ]
    gr.Button(visible=False).click(generate, inputs, outputs, api_name="generate")
