"""A disk cache of decoded and cropped images, which all runs on one dataset share."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image
from tqdm import tqdm

from stackgan.config import TrainingConfig
from stackgan.data.records import ImageRecord, crop_to_box
from stackgan.errors import InputError, raise_if_any
from stackgan.files import atomic_write

KEYPOINTS_FILENAME = "points.npy"  # written last, so it marks a complete cache


def get_cache_root() -> Path:
    """Return STACKGAN_CACHE, or ~/.cache/stackgan."""
    return Path(os.environ.get("STACKGAN_CACHE") or Path.home() / ".cache" / "stackgan")


def compute_fingerprint(records: list[ImageRecord]) -> str:
    """Hash the image bytes and annotations of `records`, independently of their paths."""
    missing = [str(record.path) for record in records if not record.path.is_file()]
    raise_if_any("Missing images", missing)
    digest = hashlib.sha256()
    for record in records:
        digest.update(record.path.read_bytes())
        digest.update(repr((record.captions, record.box)).encode())
        if record.keypoints is not None:
            digest.update(np.nan_to_num(record.keypoints).tobytes())
    return digest.hexdigest()[:16]


def impute_occluded_keypoints(keypoints: np.ndarray) -> np.ndarray:
    """Replace the NaNs in `keypoints` (N, K, 2) by iterated regression on the other values."""
    poses = keypoints.reshape(len(keypoints), -1)
    is_occluded = np.isnan(poses)
    mean = np.nansum(poses, 0) / np.maximum((~is_occluded).sum(0), 1)
    centered = np.where(is_occluded, 0, poses - mean)
    for _ in range(10):
        covariance = centered.T @ centered / len(poses) + 0.01 * np.eye(len(mean))
        precision = np.linalg.inv(covariance)
        residuals = centered @ precision / precision.diagonal()
        centered -= np.where(is_occluded, residuals, 0) / 2
    return (centered + mean).reshape(keypoints.shape)


@dataclass(frozen=True)
class ImageCache:
    """Square RGB crops at each stage's size in `sizes`, stored as raw bytes in `directory`."""

    directory: Path
    sizes: tuple[int, int]
    keypoints: np.ndarray  # (N, KEYPOINT_COUNT, 2); zero unless `has_keypoints`
    has_keypoints: bool

    def read(self, stage: int, indices: np.ndarray) -> np.ndarray:
        """Return the crops (len(indices), size, size, 3). Unlike mmap, this bounds the RSS."""
        size = self.sizes[stage - 1]
        images = np.empty((len(indices), size, size, 3), np.uint8)
        with (self.directory / f"stage{stage}.rgb").open("rb") as file:
            for image, index in zip(images, indices, strict=True):
                file.seek(int(index) * image.nbytes)
                file.readinto(image.data)
        return images


def _build_cache(
    records: list[ImageRecord], directory: Path, config: TrainingConfig, use_keypoints: bool
) -> None:
    low_res_size, high_res_size = config.cache_sizes

    def decode_record(record: ImageRecord) -> tuple[Image.Image, np.ndarray] | None:
        try:
            return crop_to_box(record, config.crop_margin, high_res_size, use_keypoints)
        except InputError:
            return None

    all_keypoints, unreadable_paths = [], []
    with (
        atomic_write(directory / "stage1.rgb") as low_res_path,
        atomic_write(directory / "stage2.rgb") as high_res_path,
        low_res_path.open("wb") as low_res_file,
        high_res_path.open("wb") as high_res_file,
        ThreadPoolExecutor(os.cpu_count()) as executor,
    ):
        results = executor.map(decode_record, records, buffersize=256)
        for record, result in zip(tqdm(records, "Decoding images"), results, strict=True):
            if result is None:
                unreadable_paths.append(str(record.path))
                continue
            image, keypoints = result
            high_res_file.write(image.tobytes())
            low_res = image.resize((low_res_size, low_res_size), Image.Resampling.BICUBIC)
            low_res_file.write(low_res.tobytes())
            all_keypoints.append(keypoints)
        raise_if_any("These images cannot be read. Replace or remove them", unreadable_paths)
    with atomic_write(directory / KEYPOINTS_FILENAME) as path:
        np.save(path, impute_occluded_keypoints(np.stack(all_keypoints)).astype(np.float32))


def get_image_cache(
    records: list[ImageRecord], fingerprint: str, config: TrainingConfig
) -> ImageCache:
    """Return the cache of `records` with `fingerprint`, cropped for `config`. Build it once."""
    has_keypoints = config.use_keypoints and records[0].keypoints is not None
    variant = "parts" if has_keypoints else "plain"
    name = f"v1-{fingerprint}-{config.crop_margin}-{config.cache_sizes[1]}-{variant}"
    directory = get_cache_root() / name
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory / "lock"):
        if not (directory / KEYPOINTS_FILENAME).exists():
            _build_cache(records, directory, config, has_keypoints)
    keypoints = np.load(directory / KEYPOINTS_FILENAME)
    return ImageCache(directory, config.cache_sizes, keypoints, has_keypoints)
