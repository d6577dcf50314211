"""Image generation with a trained model."""

import hashlib
import operator
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image, ImageOps
from torch import Tensor

from stackgan.captions import CaptionReader, CaptionReading, describe_changes
from stackgan.checkpoint import load_generator, load_text_conditioner
from stackgan.errors import CaptionWarning, InputError
from stackgan.image_ops import tensor_to_pil
from stackgan.manifest import read_manifest
from stackgan.networks.conditioning import Noise
from stackgan.networks.generators import run_generators

PACKAGE_PREFIX = f"{Path(__file__).parent}{os.sep}"


class Stages(NamedTuple):
    """Both stages' images for one caption."""

    first: Image.Image  # 64 px
    second: Image.Image  # 256 px


def _validate_truncation(truncation: float) -> None:
    if not 0 <= truncation <= 1:
        raise InputError(f"Truncation must be from 0 to 1, not {truncation}.")


class Model:
    """The trained text encoder and generators in the checkpoint `directory`, on `device`."""

    def __init__(self, directory: Path, device: str = "cpu") -> None:
        self.directory = directory
        self.device = torch.device(device)
        self.manifest = read_manifest(directory)
        self.conditioner = load_text_conditioner(directory).to(device)
        self.vocabulary = self.conditioner.vocabulary
        self.caption_reader = CaptionReader(self.vocabulary)
        preset = self.manifest.config.preset
        self.generators = [
            load_generator(directory, preset, stage, self.manifest.has_face_refiner).to(device)
            for stage in (1, 2)
        ]

    @property
    def fingerprint(self) -> str:
        """A hash of the model's files, independent of their location."""
        return hashlib.sha256("".join(self.manifest.sha256.values()).encode()).hexdigest()

    def generate(
        self, captions: str | Iterable[str], seed: int = 0, truncation: float = 1.0
    ) -> list[Image.Image]:
        """Return one 256 px image for each of `captions`.

        An image's noise depends only on `seed` and its index in `captions`. A `truncation`
        below 1 scales the noise down, which gives more typical and less diverse images.
        A `CaptionWarning` lists any words that were replaced or left out.
        """
        return [stages.second for stages in self.stream(captions, seed, truncation)]

    def stream(
        self, captions: str | Iterable[str], seed: int = 0, truncation: float = 1.0
    ) -> Iterator[Stages]:
        """Validate all `captions`, then yield both stages' images for each. See `generate`."""
        readings = self.read_captions(captions)
        if description := describe_changes(readings):
            warnings.warn(description, CaptionWarning, skip_file_prefixes=(PACKAGE_PREFIX,))
        return self.stream_readings(readings, seed, truncation)

    def read_captions(self, captions: str | Iterable[str]) -> list[CaptionReading]:
        """Validate and correct each of `captions`. An error names the caption's number."""
        captions = [captions] if isinstance(captions, str) else list(captions)
        readings = []
        for number, caption in enumerate(captions, 1):
            try:
                readings.append(self.caption_reader.read_caption(caption))
            except InputError as error:
                prefix = f"Caption {number}: " if len(captions) > 1 else ""
                raise InputError(f"{prefix}{error}") from None
        return readings

    def stream_readings(
        self, readings: Iterable[CaptionReading], seed: int = 0, truncation: float = 1.0
    ) -> Iterator[Stages]:
        """Yield both stages' images for each of `readings`, with no warning. See `generate`."""
        _validate_truncation(truncation)
        return (
            self.generate_from_embedding(self.encode_caption(reading.text), seed, index, truncation)
            for index, reading in enumerate(readings)
        )

    @torch.inference_mode()
    def encode_caption(self, caption: str) -> Tensor:
        """Return the text embedding (1, TEXT_DIM) of `caption`, without correcting it."""
        return self.conditioner.encode_batch([caption])

    def sample_noise(self, seed: int, index: int) -> tuple[Noise, bool]:
        """Return the noise of image `index` under `seed`, and whether to flip that image.

        A model with keypoints is trained on right-facing birds, so half its images are flipped.
        """
        try:
            digest = hashlib.sha256(f"{operator.index(seed)} {index}".encode()).digest()
        except TypeError:
            raise InputError(f"The seed must be a whole number, not {seed!r}.") from None
        rng = torch.Generator().manual_seed(int.from_bytes(digest[:4]))
        noise = self.generators[0].sample_noise(1, rng)
        flip = self.manifest.has_keypoints and digest[4] < 128
        return Noise(*(tensor.to(self.device) for tensor in noise)), flip

    def generate_from_embedding(
        self, text_embedding: Tensor, seed: int, index: int = 0, truncation: float = 1.0
    ) -> Stages:
        """Generate image `index` under `seed` for `text_embedding`, with `truncation`.

        The batch size is always 1, so that the other captions cannot affect the rounding.
        """
        _validate_truncation(truncation)
        noise, flip = self.sample_noise(seed, index)
        return self.synthesize(text_embedding, noise.truncate(truncation), flip)

    @torch.inference_mode()
    def generate_blend(
        self, start: Tensor, end: Tensor, weight: float, seed: int, truncation: float = 1.0
    ) -> Stages:
        """Generate image 0 under `seed`, `weight` of the way from embedding `start` to `end`.

        The two embeddings' keypoints are interpolated too. Sampling them from the interpolated
        embedding would make the pose jump wherever the prior's mixture component changes.
        """
        _validate_truncation(truncation)
        noise, flip = self.sample_noise(seed, 0)
        noise = noise.truncate(truncation)
        prior = self.conditioner.keypoint_prior
        keypoints = torch.lerp(prior(start, noise.pose), prior(end, noise.pose), weight)
        return self.synthesize(torch.lerp(start, end, weight), noise, flip, keypoints)

    @torch.inference_mode()
    def synthesize(
        self,
        text_embedding: Tensor,
        noise: Noise,
        flip: bool = False,
        keypoints: Tensor | None = None,
    ) -> Stages:
        """Run both generators on `text_embedding` and `noise`. `flip` mirrors the images.

        `keypoints` (1, K, 2) defaults to the prior's sample for `text_embedding` and `noise`.
        """
        if keypoints is None:
            keypoints = self.conditioner.keypoint_prior(text_embedding, noise.pose)
        _, low_res, high_res = run_generators(self.generators, text_embedding, keypoints, noise)
        images = tensor_to_pil(low_res) + tensor_to_pil(high_res)
        return Stages(*(map(ImageOps.mirror, images) if flip else images))
