"""Caption tokenization."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

MAX_WORDS = 100
MAX_VOCABULARY_SIZE = 20_000
MOST_FREQUENT_TOKEN = 1
WORD_PATTERN = r"[^\W_]+"


def tokenize(caption: str) -> list[str]:
    """Split `caption` into lower-case words, without punctuation."""
    return re.findall(WORD_PATTERN, caption.casefold())


class Vocabulary:
    """Maps `words`, in descending order of frequency, to token ids. Token 0 is padding."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self.ids = {word: index for index, word in enumerate(words, 1)}

    @classmethod
    def from_captions(cls, captions: Iterable[str]) -> Vocabulary:
        """Build a vocabulary from `captions`. In a large corpus, rare words are omitted."""
        counts = Counter(word for caption in captions for word in tokenize(caption))
        min_frequency = 3 if counts.total() > 50_000 else 1
        most_frequent = counts.most_common(MAX_VOCABULARY_SIZE)
        return cls([word for word, count in most_frequent if count >= min_frequency])

    def encode(self, caption: str) -> list[int]:
        """Return the token ids of the known words in `caption`."""
        return [self.ids[word] for word in tokenize(caption) if word in self.ids]

    def encode_dataset_caption(self, caption: str) -> list[int]:
        """Return 1 to `MAX_WORDS` token ids for any `caption`, as training and evaluation need."""
        return self.encode(caption)[:MAX_WORDS] or [MOST_FREQUENT_TOKEN]

    def describe_unknown(self, caption: str, max_count: int = 5) -> str:
        """List up to `max_count` unknown words of `caption`. Empty if none."""
        unknown = [word for word in dict.fromkeys(tokenize(caption)) if word not in self.ids]
        listed = [word[:30] for word in unknown[:max_count]]
        description = ", ".join(f"“{word}”" for word in listed)
        if len(unknown) > max_count:
            description += f" and {len(unknown) - max_count} more"
        return description
