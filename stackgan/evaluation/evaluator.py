"""The evaluation protocol: caption sampling, trials and their aggregation."""

import statistics
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from PIL import Image, ImageOps
from safetensors.torch import load_file, save
from tqdm import tqdm

from stackgan.config import IMAGE_SIZES
from stackgan.data.cache import compute_fingerprint, get_cache_root
from stackgan.data.records import ImageRecord, crop_to_box
from stackgan.evaluation import metrics
from stackgan.evaluation.features import FeatureExtractor, ImageFeatures
from stackgan.evaluation.reference import Reference
from stackgan.evaluation.sources import COLLAPSE_CAPTION_COUNT, COLLAPSE_NOISE_COUNT, ImageSource
from stackgan.files import atomic_write
from stackgan.names import CUB_NAME
from stackgan.score_table import METRIC_FORMATS
from stackgan.scores import CollapseScores, RealScores, Scores, TrialScores

DINO_SAMPLE_COUNT = 1000
DIVERSITY_SAMPLE_COUNT = 50
# The real images' crop is part of the protocol, and independent of any model's preset.
REAL_CROP_MARGIN = 1.25
REAL_CROP_BORDER = 16


def _read_real_image(record: ImageRecord) -> Image.Image:
    size = IMAGE_SIZES[1] + 2 * REAL_CROP_BORDER
    image, _ = crop_to_box(record, REAL_CROP_MARGIN, size, use_keypoints=False)
    return ImageOps.crop(image, REAL_CROP_BORDER)


def _summarize_metric(name: str, trials: Iterable[TrialScores]) -> dict[str, float | None]:
    """Return the `Scores` fields for the mean and SD of the metric `name` over `trials`."""
    values = [value for trial in trials if (value := getattr(trial, name)) is not None]
    return {
        name: statistics.mean(values) if values else None,
        f"{name}_sd": statistics.stdev(values) if len(values) > 1 else None,
    }


class Evaluator:
    """Scores images against `reference`, in `trial_count` trials of `sample_count`."""

    def __init__(self, reference: Reference, sample_count: int, trial_count: int) -> None:
        self.reference = reference
        records = reference.records
        order = np.random.default_rng(0).permutation(len(records))
        self.records = [records[index] for index in order[: max(sample_count, 2)]]
        self.retriever_records = self.records[::2]  # their captions are never scored
        self.sample_count = sample_count
        self.trial_count = trial_count

    def sample_captions(self) -> list[str]:
        """Return the collapse test's captions, four times each, then each trial's captions."""
        collapse_records = self.records[:COLLAPSE_CAPTION_COUNT]
        collapse_captions = dict.fromkeys(record.captions[0] for record in collapse_records)
        captions = [caption for caption in collapse_captions for _ in range(COLLAPSE_NOISE_COUNT)]
        rng = np.random.default_rng(1)
        for _ in range(self.trial_count):
            for index in range(self.sample_count):
                candidates = self.records[index % len(self.records)].captions
                captions.append(candidates[rng.integers(len(candidates))])
        return captions

    @cached_property
    def extractor(self) -> FeatureExtractor:
        return FeatureExtractor()

    @cached_property
    def real_features(self) -> ImageFeatures:
        filename = f"judged-v1-{compute_fingerprint(self.records)}-{self.extractor.dtype}"
        path = get_cache_root() / f"{filename}.safetensors"
        if not path.exists():
            images = map(_read_real_image, tqdm(self.records, "Real images"))
            features = self.extractor.extract_features(images, DINO_SAMPLE_COUNT)
            with atomic_write(path) as temp_path:
                temp_path.write_bytes(save(features._asdict()))
        return ImageFeatures(**load_file(path))

    @cached_property
    def real_diversity(self) -> float:
        records = self.records[:DIVERSITY_SAMPLE_COUNT]
        return metrics.compute_diversity([_read_real_image(record) for record in records])

    @cached_property
    def retriever(self) -> metrics.CaptionRetriever:
        captions = [record.captions for record in self.retriever_records]
        return metrics.CaptionRetriever(self.real_features.pooled[::2], captions)

    def _compute_r_precision(
        self, features: ImageFeatures, captions: Sequence[str]
    ) -> float | None:
        fitted = {caption for record in self.retriever_records for caption in record.captions}
        held_out = {
            caption: index for index, caption in enumerate(captions) if caption not in fitted
        }
        if len(held_out) < 2:
            return None
        pooled = features.pooled[list(held_out.values())]
        return self.retriever.compute_r_precision(pooled, list(held_out))

    def _score_real_images(self) -> RealScores:
        captions = [record.captions[0] for record in self.records]
        return RealScores(
            inception_score=metrics.compute_inception_score(self.real_features.logits),
            r_precision=self._compute_r_precision(self.real_features, captions),
        )

    def _run_trial(self, source: ImageSource, indices: list[int], label: str) -> TrialScores:
        images = map(source.get_image, tqdm(indices, label))
        features = self.extractor.extract_features(images, DINO_SAMPLE_COUNT)
        real = self.real_features
        captions = [source.captions[index] for index in indices]
        pooled = features.pooled[: len(self.records)]  # equal counts, for the biased metrics
        return TrialScores(
            sample_count=len(indices),
            inception_score=metrics.compute_inception_score(features.logits),
            fid=metrics.compute_frechet_distance(pooled, real.pooled),
            kid=metrics.compute_kid(pooled, real.pooled),
            manifold_precision=metrics.compute_manifold_coverage(pooled, real.pooled),
            manifold_recall=metrics.compute_manifold_coverage(real.pooled, pooled),
            fd_dinov2=metrics.compute_frechet_distance(features.dino, real.dino),
            r_precision=self._compute_r_precision(features, captions),
        )

    def _run_trials(self, name: str, sources: list[ImageSource]) -> list[TrialScores]:
        trials: list[TrialScores] = []
        for source in sources:
            indices = source.get_trial_indices()
            available_count = max(len(indices) // self.sample_count, 1)
            trial_count = 1 if len(sources) > 1 else min(self.trial_count, available_count)
            for start in range(0, trial_count * self.sample_count, self.sample_count):
                label = f"{name}, trial {len(trials) + 1}"
                trial_indices = indices[start : start + self.sample_count]
                trials.append(self._run_trial(source, trial_indices, label))
        return trials

    def _detect_latent_collapse(self, source: ImageSource) -> CollapseScores | None:
        """Run the collapse test with only z resampled: sampled poses could hide an unused z."""
        model = source.model
        if model is None:
            return None
        groups = []
        for group_index, indices in enumerate(source.get_collapse_groups()):
            text_embedding = model.conditioner.encode_batch([source.captions[indices[0]]])
            start = COLLAPSE_NOISE_COUNT * group_index
            noises = [model.sample_noise(0, start + n)[0] for n in range(COLLAPSE_NOISE_COUNT)]
            noises = [noises[0]._replace(z=noise.z) for noise in noises]
            groups.append([model.synthesize(text_embedding, noise).second for noise in noises])
        return metrics.detect_mode_collapse(groups, self.real_diversity)

    def evaluate(self, name: str, sources: list[ImageSource]) -> tuple[Scores, list[Image.Image]]:
        """Return the scores of `sources`, labelled `name`, and the collapse test's images.

        Several sources are separate trainings, with one trial each. A single source's trials
        differ only in their noise and captions.
        """
        trials = self._run_trials(name, sources)
        groups = [
            [source.get_image(index) for index in indices]
            for source in sources
            for indices in source.get_collapse_groups()
        ]
        collapse = metrics.detect_mode_collapse(groups, self.real_diversity) if groups else None
        dataset_names = {source.model.manifest.dataset_name for source in sources if source.model}
        fields: dict[str, object] = {
            "trial_type": "separate trainings" if len(sources) > 1 else "noise draws",
            "collapse": collapse,
            "latent_collapse": self._detect_latent_collapse(sources[0]),
            "trials": trials,
            "real": self._score_real_images(),
            "dtype": str(self.extractor.dtype),
            "reference": self.reference.info,
            "is_cub": dataset_names | {self.reference.info.name} == {CUB_NAME},
        }
        for metric in METRIC_FORMATS:
            fields |= _summarize_metric(metric, trials)
        return Scores.model_validate(fields), [image for group in groups for image in group]
