"""The CUB-200-2011 reader, with StackGAN's split into 150 training and 50 test species."""

from pathlib import Path

import numpy as np
import pandas as pd

from stackgan.data.caption_files import read_lines
from stackgan.data.records import ImageRecord
from stackgan.errors import InputError, raise_if_any
from stackgan.keypoints import KEYPOINT_COUNT, KEYPOINT_NAMES

CUB_DIRECTORY_NAME = "CUB_200_2011"
TEST_SPECIES = frozenset(Path(__file__).with_name("test_species.txt").read_text().split())
# A keypoint is the mean of its visible CUB parts.
KEYPOINTS_BY_PART_ID = {
    1: "back",
    2: "beak",
    3: "belly",
    4: "breast",
    7: "eye",
    8: "legs",
    10: "nape",
    11: "eye",
    12: "legs",
    14: "tail",
}


def find_caption_directory(root: Path) -> Path | None:
    """Return the directory of CUB's captions under `root`, or None."""
    for parent in root, root / "birds", root / CUB_DIRECTORY_NAME:
        for name in "text", "text_c10":
            if (parent / name).is_dir():
                return parent / name
    return None


def _read_table(path: Path, *columns: str) -> pd.DataFrame:
    try:
        return pd.read_csv(path, sep=r"\s+", names=["id", *columns], index_col="id")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}. Unpack CUB_200_2011.tgz again. ({error})") from error


def _read_keypoints(path: Path, image_ids: pd.Index) -> np.ndarray:
    parts = _read_table(path, "part", "x", "y", "visible").query("visible == 1")
    means = parts.groupby(["id", parts["part"].map(KEYPOINTS_BY_PART_ID)])[["x", "y"]].mean()
    full_index = pd.MultiIndex.from_product([image_ids, KEYPOINT_NAMES])
    return means.reindex(full_index).to_numpy().reshape(-1, KEYPOINT_COUNT, 2)


def read_cub(root: Path, caption_directory: Path, test_split: bool) -> list[ImageRecord]:
    """Return the test split of the CUB under `root` if `test_split`, else the training split."""
    cub_directory = root / CUB_DIRECTORY_NAME
    boxes_path = cub_directory / "bounding_boxes.txt"
    table = _read_table(cub_directory / "images.txt", "name")
    table = table.join(_read_table(boxes_path, "x", "y", "width", "height"))
    raise_if_any(f"No line in {boxes_path} for", list(table["name"][table["height"].isna()]))
    species = table["name"].str.split("/").str[0]
    table = table[species.isin(TEST_SPECIES) == test_split]

    parts_path = cub_directory / "parts" / "part_locs.txt"
    all_keypoints = _read_keypoints(parts_path, table.index) if parts_path.is_file() else None
    records = [
        ImageRecord(
            path=cub_directory / "images" / name,
            captions=read_lines((caption_directory / name).with_suffix(".txt")),
            group=name.split("/")[0],
            box=tuple(box),
            keypoints=None if all_keypoints is None else all_keypoints[index],
        )
        for index, (name, *box) in enumerate(table.itertuples(index=False))
    ]
    uncaptioned = [str(record.path) for record in records if not record.captions]
    raise_if_any(f"No captions in {caption_directory} for", uncaptioned)
    return records
