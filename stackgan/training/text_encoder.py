"""Contrastive pre-training of the caption encoder, against frozen image features."""

from itertools import batched

import numpy as np
import torch
import torch.nn.functional as F
from filelock import FileLock
from torch import Tensor, nn
from tqdm import tqdm, trange

from stackgan.checkpoint import load_text_conditioner, save_text_conditioner
from stackgan.data.cache import ImageCache
from stackgan.data.loader import CaptionIndex
from stackgan.data.records import ImageRecord
from stackgan.errors import raise_if_any
from stackgan.image_ops import normalize_images
from stackgan.manifest import TEXT_WEIGHTS_FILENAME
from stackgan.networks.auxiliary_heads import compute_contrastive_loss
from stackgan.networks.backbones import MobileNetBackbone
from stackgan.networks.conditioning import TEXT_DIM
from stackgan.networks.text_encoder import TextConditioner
from stackgan.tokenizer import Vocabulary, tokenize

MAX_STEPS = 1500
MAX_BATCH_SIZE = 192
TEMPERATURE = 0.12
ENCODING_BATCH_SIZE = 512


def list_captions(records: list[ImageRecord]) -> list[str]:
    """Return the concatenation of the captions of `records`."""
    return [caption for record in records for caption in record.captions]


@torch.no_grad()
def encode_captions(conditioner: TextConditioner, captions: list[str]) -> Tensor:
    """Return the text embeddings (N, TEXT_DIM) of `captions`, in float16."""
    chunks = batched(captions, ENCODING_BATCH_SIZE, strict=False)
    return torch.cat([conditioner.encode_batch(chunk).half() for chunk in chunks])


@torch.no_grad()
def _extract_image_features(cache: ImageCache) -> Tensor:
    """Return the mean and SD of the central half of each MobileNet map, where the bird is."""
    backbone = MobileNetBackbone()
    image_count = len(cache.keypoints)
    features = torch.empty(image_count, 2 * sum(backbone.CHANNELS))
    chunks = np.array_split(np.arange(image_count), image_count // 16 + 1)
    for indices in tqdm(chunks, "Image features"):
        images = normalize_images(torch.from_numpy(cache.read(2, indices))).permute(0, 3, 1, 2)
        images = F.interpolate(images, size=128, mode="bilinear", antialias=True)
        centers = [F.pad(x, [-x.shape[-1] // 4] * 4) for x in backbone(images)]
        moments = [moment for x in centers for moment in torch.std_mean(x, (2, 3))]
        features[indices] = torch.cat(moments, 1)
    return (features - features.mean(0)) / (features.std(0) + 1e-6)


def _train_text_encoder(records: list[ImageRecord], cache: ImageCache) -> TextConditioner:
    torch.manual_seed(0)  # the same encoder for every seed and regulariser
    rng = np.random.default_rng(0)
    captions = list_captions(records)
    caption_index = CaptionIndex(records)
    image_features = _extract_image_features(cache)
    conditioner = TextConditioner(Vocabulary.from_captions(captions))
    image_projector = nn.Sequential(
        nn.Dropout(0.1),
        nn.Linear(image_features.shape[1], 384),
        nn.GELU(),
        nn.Linear(384, TEXT_DIM),
    )

    def sample_captions(indices: np.ndarray) -> list[str]:
        return [captions[row] for row in caption_index.sample_rows(indices, rng)]

    step_count = min(MAX_STEPS, 2 * len(records))
    batch_size = min(MAX_BATCH_SIZE, len(records))
    parameters = [*conditioner.parameters(), *image_projector.parameters()]
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.05)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=step_count)
    for _ in trange(step_count, desc="Caption encoder"):
        indices = rng.choice(len(records), batch_size, replace=False)
        text_embedding = conditioner.encode_batch(sample_captions(indices))
        projected = image_projector(image_features[torch.from_numpy(indices)])
        image_embedding = F.normalize(projected, dim=1)
        optimizer.zero_grad()
        compute_contrastive_loss(text_embedding @ image_embedding.T / TEMPERATURE).backward()
        optimizer.step()
        scheduler.step()

    indices = rng.integers(len(records), size=min(20_000, 4 * len(captions)))
    embeddings = encode_captions(conditioner, sample_captions(indices)).float()
    conditioner.encoder.mean.copy_(embeddings.mean(0))
    conditioner.encoder.std.copy_((embeddings - embeddings.mean(0)).std() + 1e-6)
    return conditioner


def load_or_train_text_encoder(records: list[ImageRecord], cache: ImageCache) -> TextConditioner:
    """Return the caption encoder for `records`, which is trained once and stored in `cache`."""
    wordless = [str(record.path) for record in records if not any(map(tokenize, record.captions))]
    raise_if_any("No words in the captions of", wordless)
    with FileLock(cache.directory / "lock"):
        if not (cache.directory / TEXT_WEIGHTS_FILENAME).exists():
            save_text_conditioner(_train_text_encoder(records, cache), cache.directory)
    return load_text_conditioner(cache.directory)
