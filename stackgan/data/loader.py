"""Random training batches."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stackgan.config import IMAGE_SIZES
from stackgan.data.cache import ImageCache
from stackgan.data.records import ImageRecord
from stackgan.image_ops import crop_images, crop_keypoints, normalize_images

MAX_DEVICE_MEMORY_FRACTION = 0.25  # of free memory, for keeping the images on a GPU


class Batch(NamedTuple):
    """The real data of one training step."""

    real_images: Tensor  # (B, 3, size, size), in [-1, 1]
    keypoints: Tensor  # (B, KEYPOINT_COUNT, 2)
    text_embedding: Tensor  # (B, TEXT_DIM)
    mismatched_embedding: Tensor  # of a caption from another group


class CaptionIndex:
    """Maps an index into `records` to its rows in the concatenation of all their captions."""

    def __init__(self, records: list[ImageRecord]) -> None:
        self.counts = np.array([len(record.captions) for record in records])
        self.starts = self.counts.cumsum() - self.counts

    def sample_rows(self, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the row of a random caption for each of the record `indices`."""
        return self.starts[indices] + rng.integers(self.counts[indices])


class BatchLoader:
    """Samples batches for `stage` from `cache`, on the device of `text_embeddings`.

    `records` must be sorted by group, and `text_embeddings` must have a row for each of their
    captions, in order. Images are flipped at random unless the cache has keypoints.
    """

    def __init__(
        self, records: list[ImageRecord], cache: ImageCache, text_embeddings: Tensor, stage: int
    ) -> None:
        self.cache = cache
        self.text_embeddings = text_embeddings
        self.stage = stage
        self.image_count = len(records)
        self.device = text_embeddings.device
        self.caption_index = CaptionIndex(records)
        self.keypoints = torch.from_numpy(cache.keypoints).to(self.device)
        groups = np.unique_all([record.group for record in records])
        self.group_starts = groups.indices[groups.inverse_indices]
        self.group_sizes = groups.counts[groups.inverse_indices]
        self.device_images = self._preload_images()

    def _preload_images(self) -> Tensor | None:
        """Return all images in GPU memory, or None if there is no GPU or they do not fit."""
        if self.device.type != "cuda":
            return None
        byte_count = self.image_count * 3 * self.cache.sizes[self.stage - 1] ** 2
        free_bytes, _ = torch.cuda.mem_get_info(self.device)
        if byte_count >= MAX_DEVICE_MEMORY_FRACTION * free_bytes:
            return None
        chunks = np.array_split(np.arange(self.image_count), self.image_count // 512 + 1)
        return torch.cat([self._to_device(self.cache.read(self.stage, chunk)) for chunk in chunks])

    def _to_device(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        if self.device.type == "cuda":
            tensor = tensor.pin_memory()
        return tensor.to(self.device, non_blocking=True)

    def _sample_other_groups(self, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a random record outside the group of each of `indices`."""
        group_sizes = self.group_sizes[indices]
        others = rng.integers(self.image_count - group_sizes)
        return others + np.where(others >= self.group_starts[indices], group_sizes, 0)

    def sample_batch(
        self, batch_size: int, rng: np.random.Generator, blend_captions: bool = False
    ) -> Batch:
        """Sample `batch_size` random crops. `blend_captions` averages two captions of each."""
        indices = rng.integers(self.image_count, size=batch_size)
        index_pairs = np.stack([indices, self._sample_other_groups(indices, rng)])
        rows = [self.caption_index.sample_rows(index_pairs, rng) for _ in range(1 + blend_captions)]
        embeddings = self.text_embeddings[self._to_device(np.stack(rows))].float().mean(0)

        cache_size, size = self.cache.sizes[self.stage - 1], IMAGE_SIZES[self.stage - 1]
        device_indices = self._to_device(indices)
        top_left = self._to_device(rng.integers(cache_size - size + 1, size=(batch_size, 2)))
        flip = self._to_device((rng.random(batch_size) < 0.5) & (not self.cache.has_keypoints))
        if self.device_images is None:
            images = self._to_device(self.cache.read(self.stage, indices))
        else:
            images = self.device_images[device_indices]
        images = crop_images(images.permute(0, 3, 1, 2), top_left, size, flip)
        keypoints = crop_keypoints(self.keypoints[device_indices], top_left, cache_size, size, flip)
        return Batch(normalize_images(images), keypoints, *embeddings)
