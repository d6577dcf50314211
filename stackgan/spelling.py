"""Spelling correction towards a model's vocabulary."""

import math
import re
from collections import Counter
from functools import cache, cached_property
from importlib.resources import files

lazy from symspellpy import SymSpell, Verbosity

from stackgan.colors import BASIC_COLORS, NEAREST_COLORS
from stackgan.tokenizer import Vocabulary

# A token id is the word's frequency rank in the training captions.
MAX_SUGGESTED_RANK = 60  # the basic colours and parts
MAX_CORE_RANK = 100  # the words that are split from a compound, and never corrected
MAX_LEARNED_RANK = 500  # about 50 occurrences in CUB; rarer words have unreliable embeddings
MIN_RANK_RATIO = 4  # a vocabulary word is replaced only by one that is this much more frequent
MAX_COMMON_ENGLISH_RANK = 30_000
MIN_WORD_LENGTH = 3
MIN_TWO_EDIT_LENGTH = 6
MAX_WORD_LENGTH = 30
DERIVATIONAL_SUFFIXES = ("s", "es", "y", "ish", "d", "ed")
# (pattern, replacement): British to US spelling, and plural to singular.
VARIANT_RULES = (("our", "or"), ("tre$", "ter"), ("ies$", "y"), ("s$", ""), ("es$", ""))
# fmt: off
FUNCTION_WORDS = frozenset({
    "a", "all", "also", "am", "an", "and", "are", "as", "at", "be", "but", "by", "for", "from",
    "has", "have", "he", "her", "his", "i", "in", "is", "it", "its", "no", "of", "on", "or", "so",
    "that", "the", "this", "to", "very", "was", "which", "with",
})
# fmt: on


@cache
def load_english_ranks() -> dict[str, int]:
    """Return the frequency rank of each word in SymSpell's English dictionary."""
    text = (files("symspellpy") / "frequency_dictionary_en_82_765.txt").read_text("utf-8")
    return {word: rank for rank, word in enumerate(text.split()[::2], 1)}


def _count_differing_letters(word: str, other: str) -> int:
    """Return 0 for a transposition, 1 for an insertion or omission, and 2 for a substitution."""
    counts = Counter(word)
    counts.subtract(other)
    return sum(map(abs, counts.values()))


class SpellingCorrector:
    """Corrects words to those of `vocabulary`, which contains its captions' own misspellings."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.ranks = vocabulary.ids

    def is_learned(self, word: str) -> bool:
        """Return whether `word` is frequent enough in the training captions to be reliable."""
        return self.ranks.get(word, math.inf) <= MAX_LEARNED_RANK

    @cached_property
    def target_ranks(self) -> dict[str, int]:
        """The rank of each word that a misspelling may be corrected to."""
        english = load_english_ranks()
        known = {
            word: rank
            for word, rank in self.ranks.items()
            if word in english or self.is_learned(word)
        }
        return dict.fromkeys(NEAREST_COLORS, MAX_LEARNED_RANK) | known

    @cached_property
    def _index(self) -> SymSpell:
        index = SymSpell(max_dictionary_edit_distance=2)
        for word in self.target_ranks:
            index.create_dictionary_entry(word, 1)
        return index

    def _find_nearest(self, word: str, max_distance: int, max_rank: float) -> str | None:
        """Return the most probable target within `max_distance` edits of `word`, if any."""
        costs = {}
        for match in self._index.lookup(word, Verbosity.ALL, max_distance):
            rank = self.target_ranks[match.term]
            # Typists seldom get the first letter wrong, and very seldom another as well.
            has_other_initial = match.term[0] != word[0]
            if match.term == word or len(match.term) < MIN_WORD_LENGTH or rank > max_rank:
                continue
            if match.distance == 1 or not has_other_initial:
                edit_cost = _count_differing_letters(word, match.term) + has_other_initial
                costs[match.term] = (match.distance, edit_cost + math.log(rank + 10))
        return min(costs, key=costs.__getitem__, default=None)

    def _split_compound(self, word: str) -> str | None:
        """Return `word` as two frequent words, where a space is missing."""
        for index in range(1, len(word) - 2):
            head, tail = word[:index], word[index:]
            is_head_core = self.ranks.get(head, math.inf) <= MAX_CORE_RANK
            if is_head_core and head != "s" and self.ranks.get(tail, math.inf) <= MAX_CORE_RANK:
                return f"{head} {tail}"
        return None

    def _find_variant(self, word: str) -> str | None:
        variants = (re.sub(pattern, replacement, word) for pattern, replacement in VARIANT_RULES)
        english = load_english_ranks()
        return next(
            (
                variant
                for variant in variants
                if len(variant) > MIN_WORD_LENGTH
                and variant in self.ranks
                and (variant in english or variant in self.target_ranks)
            ),
            None,
        )

    def _correct_vocabulary_word(self, word: str) -> str | None:
        """Correct the non-dictionary `word` if it is a misspelling in the training captions."""
        rank = self.ranks[word]
        if rank <= MAX_CORE_RANK:
            return None
        nearest = self._find_nearest(word, 1, rank / MIN_RANK_RATIO)
        if nearest is None:
            return None if self.is_learned(word) else self._split_compound(word)
        # "eyerings" and "orangey" are words, and in another language so may "roja" be.
        is_derived = word.removeprefix(nearest) in DERIVATIONAL_SUFFIXES
        is_foreign = nearest not in load_english_ranks()
        return None if is_derived or is_foreign else nearest

    def _correct_english_word(self, word: str) -> str | None:
        """Correct the dictionary `word` only if it is a variant of a vocabulary word."""
        if self.is_learned(word):
            return None
        # The dictionary's tail has obsolete words that are also misspellings: "wite", "redd".
        if load_english_ranks()[word] > MAX_COMMON_ENGLISH_RANK and not word.endswith("s"):
            color = self.suggest_word(word)
            if color in BASIC_COLORS and (word in self.ranks or word.startswith(color)):
                return color
        if word in self.ranks:
            return None
        has_color_prefix = word.startswith(tuple(BASIC_COLORS))  # "bluebird"
        return self._find_variant(word) or (
            self._split_compound(word) if has_color_prefix else None
        )

    def correct_word(self, word: str) -> str | None:
        """Return the word or two words that `word` stands for, or None to leave it as it is."""
        if not (word.isalpha() and MIN_WORD_LENGTH <= len(word) <= MAX_WORD_LENGTH):
            return None
        if word in load_english_ranks():
            return self._correct_english_word(word)
        if word in self.ranks:
            return self._correct_vocabulary_word(word)
        max_rank = math.inf if len(word) > MIN_WORD_LENGTH + 1 else MAX_LEARNED_RANK
        correction = self._find_nearest(word, 1, max_rank) or self._split_compound(word)
        if correction is None and len(word) >= MIN_TWO_EDIT_LENGTH:
            return self._find_nearest(word, 2, MAX_LEARNED_RANK)
        return correction

    def suggest_word(self, word: str) -> str | None:
        """Return a basic colour or part that the English `word` may be a typing error for."""
        if not MIN_WORD_LENGTH < len(word) <= MAX_WORD_LENGTH:
            return None
        nearest = self._find_nearest(word, 1, MAX_SUGGESTED_RANK)
        if nearest is None or nearest[0] != word[0] or nearest in FUNCTION_WORDS:
            return None
        return nearest
