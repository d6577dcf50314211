"""`python -m stackgan generate`: PNG files, with a metadata.jsonl of their captions."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from stackgan.captions import describe_changes
from stackgan.errors import InputError
from stackgan.model import Model, Stages

MAX_CAPTION_COUNT = 1_000_000
MAX_PENDING_WRITES = 8


def save_images(
    model: Model,
    captions: list[str],
    output_directory: Path,
    seed: int,
    truncation: float,
    save_stage1: bool,
) -> None:
    """Write the images of `model.generate(captions, seed, truncation)` to `output_directory`.

    With `save_stage1`, write Stage I's images to a sibling directory whose name ends in -stage1.
    """
    if not 0 < len(captions) <= MAX_CAPTION_COUNT:
        raise InputError(
            f"Give from 1 to {MAX_CAPTION_COUNT:,} captions, as arguments or with "
            f"--captions FILE, not {len(captions):,}."
        )
    stage1_directory = Path(f"{output_directory.resolve()}-stage1")
    directories = [output_directory, stage1_directory] if save_stage1 else [output_directory]
    for directory in directories:
        if directory.exists() and any(directory.iterdir()):
            raise InputError(f"{directory} is not empty. Name another directory with --out.")
    readings = model.read_captions(captions)
    outputs = model.stream_readings(readings, seed, truncation)
    if description := describe_changes(readings):
        print(description, file=sys.stderr)
    for directory in directories:
        directory.mkdir(parents=True, exist_ok=True)

    def save_stages(index: int, stages: Stages) -> dict[str, str]:
        filename = f"{index:06d}.png"
        stages.second.save(output_directory / filename, compress_level=1)
        if save_stage1:
            stages.first.save(stage1_directory / filename)
        return {"file_name": filename, "text": captions[index]}

    with (
        ThreadPoolExecutor(2) as executor,
        (output_directory / "metadata.jsonl").open("w") as metadata_file,
    ):
        indices = range(len(captions))
        rows = executor.map(save_stages, indices, outputs, buffersize=MAX_PENDING_WRITES)
        for row in tqdm(rows, total=len(captions), unit="image", disable=len(captions) == 1):
            print(json.dumps(row), file=metadata_file)


def find_unused_directory(stem: str = "pictures") -> Path:
    """Return the first of `stem`, `stem`-2, ... that is unused, as is its -stage1 sibling."""
    directory, number = Path(stem), 1
    while directory.exists() or Path(f"{directory}-stage1").exists():
        number += 1
        directory = Path(f"{stem}-{number}")
    return directory
