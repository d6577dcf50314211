"""Stage I quality against training time, for one generator and discriminator, unregularised.

The score is the Frechet distance between DINOv2-small features of generated and training images,
both at 64 px. Compilation is not timed.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.common import print_result
from stackgan.config import PRESETS, TrainingConfig
from stackgan.data.cache import compute_fingerprint, get_image_cache
from stackgan.data.dataset import read_dataset
from stackgan.data.loader import BatchLoader
from stackgan.evaluation.features import DINOV2, DINOV2_SIZE
from stackgan.evaluation.metrics import compute_frechet_distance
from stackgan.networks.backbones import InputNormalization, load_pretrained
from stackgan.networks.keypoint_prior import KeypointPrior
from stackgan.training import ema_sampling
from stackgan.training.distributed import init_distributed
from stackgan.training.pipeline import build_text_conditioner
from stackgan.training.run_config import RunConfig
from stackgan.training.text_encoder import encode_captions, list_captions
from stackgan.training.trainer import Trainer

BATCH_SIZE = 100
DISCRIMINATOR_PRESETS = {
    "features": PRESETS["fast"],
    "ensemble": PRESETS["wide"],
    "pixels": PRESETS["paper"],
}


def make_config(generator: str, discriminator: str, batch_size: int) -> TrainingConfig:
    """Combine the `generator` preset with `discriminator` and its optimizer settings."""
    fields = "discriminator", "contrastive_weight", "learning_rate", "betas"
    overrides = {name: getattr(DISCRIMINATOR_PRESETS[discriminator], name) for name in fields}
    overrides |= {"preset": generator, "batch_sizes": (batch_size, batch_size)}
    return PRESETS["fast"].model_copy(update=overrides)


def compute_score(trainer: Trainer, prior: KeypointPrior, sample_count: int) -> float:
    """Return the score of the EMA generator of `trainer`, on `sample_count` images of each kind."""
    dino = load_pretrained(DINOV2, img_size=DINOV2_SIZE)
    extractor = torch.nn.Sequential(InputNormalization(dino), dino).to(trainer.loader.device)

    def extract_features(images: Tensor) -> Tensor:
        with trainer.run.context.autocast():
            return extractor(F.interpolate(images, size=DINOV2_SIZE, mode="bilinear")).float().cpu()

    ema_sampling.update_batch_norm_statistics(trainer, batch_count=16)
    real_features, fake_features = [], []
    for index in range(sample_count // BATCH_SIZE):
        real_batch = trainer.loader.sample_batch(BATCH_SIZE, np.random.default_rng(2000 + index))
        real_features.append(extract_features(real_batch.real_images))
        batch = trainer.loader.sample_batch(BATCH_SIZE, np.random.default_rng(1000 + index))
        noise = ema_sampling.sample_noise(trainer, BATCH_SIZE, 1000 + index)
        keypoints = prior(batch.text_embedding, noise.pose)
        images = ema_sampling.generate_with_ema(trainer, batch.text_embedding, keypoints, noise)
        fake_features.append(extract_features(images))
    return compute_frechet_distance(torch.cat(real_features), torch.cat(fake_features))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("discriminator", choices=DISCRIMINATOR_PRESETS)
    parser.add_argument("--generator", choices=["fast", "wide"], default="fast")
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--minutes", type=float, nargs="+", default=[0.5, 1, 2])
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()
    config = make_config(args.generator, args.discriminator, args.batch)
    records = read_dataset(args.data)
    cache = get_image_cache(records, compute_fingerprint(records), config)
    with init_distributed() as context, tempfile.TemporaryDirectory() as temp_directory:
        run = RunConfig(config, (), context, Path(temp_directory), use_compile=args.compile)
        conditioner = build_text_conditioner(run, records, cache)
        embeddings = encode_captions(conditioner, list_captions(records)).to(context.device)
        prior = conditioner.keypoint_prior.to(context.device)
        trainer = Trainer(run, BatchLoader(records, cache, embeddings, stage=1), [])
        trainer.train_step()
        elapsed_seconds = 0.0
        for minutes in args.minutes:
            while elapsed_seconds < 60 * minutes:
                start = time.perf_counter()
                trainer.train_step()["loss G/kl"].item()
                elapsed_seconds += time.perf_counter() - start
            score = compute_score(trainer, prior, args.samples)
            print_result(f"{minutes:g} minutes, {trainer.images_seen:,} images", f"{score:.0f}")


if __name__ == "__main__":
    main()
