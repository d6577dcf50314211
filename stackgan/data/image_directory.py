"""The reader for a directory of images, captioned in sidecar files or in metadata files."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from stackgan.data.caption_files import (
    get_row_captions,
    read_json_rows,
    read_lines,
    read_table_rows,
)
from stackgan.data.records import IMAGE_SUFFIXES, ImageRecord
from stackgan.errors import InputError, raise_if_any

METADATA_FILENAMES = ("metadata.csv", "metadata.jsonl", "caption.csv")  # the last is cog's
FILENAME_COLUMNS = ("file_name", "image_file")
SIDECAR_SUFFIXES = (".txt", ".caption")  # the last is kohya's
UNSUPPORTED_IMAGE_SUFFIXES = (".heic", ".heif", ".jxl")

type CaptionedPaths = Iterator[tuple[Path, list[str]]]


def _list_visible_files(directory: Path, ancestors: frozenset[Path] = frozenset()) -> list[Path]:
    """List the files under `directory`, following symlinks except into its `ancestors`."""
    real_path = directory.resolve()
    if real_path in ancestors or not directory.is_dir():
        return []
    paths = []
    for entry in directory.iterdir():
        if entry.name.startswith((".", "__")):
            continue
        is_directory = entry.info.is_dir()
        paths += _list_visible_files(entry, ancestors | {real_path}) if is_directory else [entry]
    return paths


def _read_metadata(path: Path) -> CaptionedPaths:
    """Yield each image's path and captions in the metadata file `path`."""
    if path.suffix.lower() == ".csv":
        rows = list(read_table_rows(path, FILENAME_COLUMNS, "It needs file_name and text."))
    else:
        rows = list(read_json_rows(path))
    for row in rows:
        column = next((column for column in FILENAME_COLUMNS if column in row), None)
        if column is None and len(rows) == 1:  # GenEval: one prompt, for the images in samples/
            for image_path in _list_visible_files(path.parent / "samples"):
                yield image_path, get_row_captions(row, path)
        elif column and (filename := str(row[column]).strip()):
            yield path.parent / filename.replace("\\", "/"), get_row_captions(row, path)


def _read_coco_captions(path: Path) -> CaptionedPaths:
    """Yield the images of SPLIT/ for `path`, annotations/captions_SPLIT.json, if SPLIT/ exists."""
    directory = path.parent.parent / path.stem.removeprefix("captions_")
    if not directory.is_dir():
        return
    try:
        content = json.loads(path.read_bytes())
        filenames = {image["id"]: image["file_name"] for image in content["images"]}
        for annotation in content["annotations"]:
            yield directory / filenames[annotation["image_id"]], get_row_captions(annotation, path)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a COCO captions file. ({error!r})") from error


def _read_sidecar(path: Path) -> list[str]:
    """Return a caption per line of `path`, or the prompt of Stable Diffusion WebUI's parameters."""
    lines = read_lines(path)
    if not any(line.startswith("Steps: ") and "Seed: " in line for line in lines):
        return lines
    is_parameter = [line.startswith(("Negative prompt:", "Steps: ")) for line in lines]
    prompt = " ".join(lines[: is_parameter.index(True)])
    return [prompt] if prompt else []


def _read_listed_captions(paths: list[Path]) -> dict[Path, list[str]]:
    """Return the captions that the metadata files among `paths` give for each image."""
    captions_by_path: dict[Path, list[str]] = defaultdict(list)
    for path in paths:
        if path.name.lower() in METADATA_FILENAMES:
            entries = _read_metadata(path)
        elif path.suffix == ".json" and path.match("annotations/captions_*"):
            entries = _read_coco_captions(path)
        else:
            continue
        for image_path, captions in entries:
            captions_by_path[Path(os.path.normpath(image_path))] += captions
    return {path: captions for path, captions in captions_by_path.items() if captions}


def read_image_directory(root: Path) -> list[ImageRecord]:
    """Return a record for each image under `root`, sorted by path. Each must have a caption."""
    paths = sorted(Path(os.path.normpath(path)) for path in _list_visible_files(root))
    listed_captions = _read_listed_captions(paths)
    missing = [str(path) for path in listed_captions if not path.exists()]
    raise_if_any("The metadata lists images that are missing", missing)
    image_suffixes = {*IMAGE_SUFFIXES, *UNSUPPORTED_IMAGE_SUFFIXES}
    unlisted_paths = {path for path in paths if path.suffix.lower() in image_suffixes}
    image_paths = sorted(unlisted_paths | listed_captions.keys())
    unsupported = [str(path) for path in image_paths if path.suffix.lower() not in IMAGE_SUFFIXES]
    raise_if_any("These files' formats are not supported. Convert them to JPEG or PNG", unsupported)

    sidecars = {
        path.with_suffix(""): path for path in paths if path.suffix.lower() in SIDECAR_SUFFIXES
    }
    records = []
    for path in image_paths:
        sidecar = sidecars.get(path.with_suffix(""))
        captions = listed_captions.get(path) or (_read_sidecar(sidecar) if sidecar else [])
        records.append(ImageRecord(path, captions, group=str(path)))
    raise_if_any(
        "No caption (in a .txt file of the same name, metadata.csv or metadata.jsonl) for",
        [str(record.path) for record in records if not record.captions],
    )
    return records
