"""The caption encoder, and everything else that is learned about captions before GAN training."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stackgan.networks.conditioning import TEXT_DIM
from stackgan.networks.keypoint_prior import KeypointPrior
from stackgan.tokenizer import Vocabulary


class CaptionEncoder(nn.Module):
    """A bidirectional GRU over `vocabulary_size` words, mean-pooled and standardised."""

    mean: Tensor
    std: Tensor

    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size + 1, 96, padding_idx=0)
        self.gru = nn.GRU(96, 96, batch_first=True, bidirectional=True)
        self.out = nn.Linear(192, TEXT_DIM)
        self.register_buffer("mean", torch.zeros(TEXT_DIM))
        self.register_buffer("std", torch.ones(()))

    def forward(self, tokens: Tensor) -> Tensor:
        """Map zero-padded `tokens` (B, length) to text embeddings (B, TEXT_DIM)."""
        lengths = (tokens > 0).sum(1)
        packed = nn.utils.rnn.pack_padded_sequence(
            self.embedding(tokens), lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        states, _ = nn.utils.rnn.pad_packed_sequence(self.gru(packed)[0], batch_first=True)
        pooled = states.sum(1) / lengths.unsqueeze(1)
        direction = F.normalize(self.out(pooled), dim=1)
        return (direction - self.mean) / self.std


class TextConditioner(nn.Module):
    """A `vocabulary`, its caption encoder, and a keypoint prior of `component_count` Gaussians."""

    def __init__(self, vocabulary: Vocabulary, component_count: int = 1) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.encoder = CaptionEncoder(len(vocabulary.words))
        self.keypoint_prior = KeypointPrior(component_count)

    def encode_batch(self, captions: Sequence[str]) -> Tensor:
        """Return the embeddings (B, TEXT_DIM) of a dataset's `captions`, without validation."""
        rows = [self.vocabulary.encode_dataset_caption(caption) for caption in captions]
        length = max(map(len, rows))
        padded = [row + [0] * (length - len(row)) for row in rows]
        return self.encoder(torch.tensor(padded, device=self.encoder.mean.device))
