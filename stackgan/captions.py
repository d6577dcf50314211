"""Reading a user's caption: validation, spelling correction and colour mapping.

Training and evaluation do not use this module. See `Vocabulary.encode_dataset_caption`.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from stackgan.colors import NEAREST_COLORS
from stackgan.errors import InputError
from stackgan.spelling import FUNCTION_WORDS, MAX_WORD_LENGTH, SpellingCorrector, load_english_ranks
from stackgan.tokenizer import MAX_WORDS, WORD_PATTERN, Vocabulary, tokenize

MAX_CHARACTERS = 2000
MAX_LISTED_CHANGES = 20
WORD_CACHE_SIZE = 4096
EXAMPLE_HINT = "Try “a red bird with black wings”."
# A word, or a character that may be an emoji.
TERM_PATTERN = re.compile(rf"{WORD_PATTERN}|[^\w\s\x00-\x7f]")
DETACHED_PUNCTUATION_PATTERN = re.compile(r"(?<!\S)[^\w\s]+")


@dataclass(frozen=True)
class WordChange:
    """A typed `word` and its `replacement`, which is empty if the word is left out.

    `suggestion` is a word that a left-out word may be a typing error for.
    """

    word: str
    replacement: str = ""
    suggestion: str | None = None

    def __str__(self) -> str:
        quoted = f"“{self.word[:MAX_WORD_LENGTH]}”"
        if self.replacement:
            return f"{quoted} as “{self.replacement}”"
        return f"{quoted} (did you mean “{self.suggestion}”?)" if self.suggestion else quoted


@dataclass(frozen=True)
class CaptionReading:
    """The `text` that a model encodes, and the `changes` that made it from the typed caption."""

    text: str
    changes: tuple[WordChange, ...]


def _join_changes(changes: list[WordChange]) -> str:
    listed = ", ".join(map(str, changes[:MAX_LISTED_CHANGES]))
    unlisted_count = len(changes) - MAX_LISTED_CHANGES
    return f"{listed} and {unlisted_count:,} more" if unlisted_count > 0 else listed


def describe_changes(readings: Iterable[CaptionReading]) -> str:
    """Describe the distinct changes in `readings`, in plain language. Empty if there are none."""
    changes = dict.fromkeys(change for reading in readings for change in reading.changes)
    sentences = []
    if replaced := [change for change in changes if change.replacement]:
        sentences.append(f"Read {_join_changes(replaced)}.")
    if omitted := [change for change in changes if not change.replacement]:
        sentences.append(f"Not known, so left out: {_join_changes(omitted)}.")
    return " ".join(sentences)


def _is_emoji(term: str) -> bool:
    return len(term) == 1 and unicodedata.category(term) == "So"


def _is_content_word(word: str) -> bool:
    return len(word) > 2 and word not in FUNCTION_WORDS


def _validate_caption(caption: str) -> None:
    if not isinstance(caption, str):
        raise InputError(f"A caption must be text, not {type(caption).__name__}.")
    if len(caption) > MAX_CHARACTERS or len(tokenize(caption)) > MAX_WORDS:
        raise InputError(
            f"That caption is too long: the limit is {MAX_WORDS} words "
            f"and {MAX_CHARACTERS:,} characters."
        )
    if not caption.strip():
        raise InputError(f"The caption is empty. {EXAMPLE_HINT}")


class CaptionReader:
    """Rewrites captions in the words of `vocabulary`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.corrector = SpellingCorrector(vocabulary)
        self._get_change = lru_cache(WORD_CACHE_SIZE)(self._find_change)

    def _map_color(self, word: str) -> str | None:
        color = NEAREST_COLORS.get(word)
        if color is None or self.corrector.is_learned(word):
            return None
        return " ".join(filter(self.corrector.is_learned, color.split())) or None

    def _find_change(self, term: str) -> WordChange | None:
        """Return the change to the word, emoji or punctuation mark `term`, or None to keep it."""
        if _is_emoji(term):
            name = unicodedata.name(term).lower()
            return WordChange(term, name if name in self.vocabulary.ids else "")
        if not term.isalnum():
            return None
        corrected = term if term in NEAREST_COLORS else self.corrector.correct_word(term) or term
        replacement = self._map_color(corrected) or corrected
        if not self.vocabulary.encode(replacement):
            return WordChange(term, suggestion=self.corrector.suggest_word(term))
        return None if replacement == term else WordChange(term, replacement)

    def _check_understood(self, words: list[str], changes: Mapping[str, WordChange]) -> None:
        """Raise an `InputError` if too few of a caption's `words` survive its `changes`."""
        omitted = [change for change in changes.values() if not change.replacement]
        if not words and not any(change.replacement for change in changes.values()):
            raise InputError(f"Please describe the bird in words. {EXAMPLE_HINT}")
        if not omitted:
            return
        kept_count = sum(_is_content_word(word) and word not in changes for word in words)
        replaced_count = sum(_is_content_word(change.replacement) for change in changes.values())
        english = load_english_ranks()
        foreign_count = sum(
            change.word.isalpha() and change.word not in english for change in omitted
        )
        # A foreign word often resembles a misspelling, so a replaced word is weaker evidence.
        is_foreign = foreign_count > kept_count + replaced_count / 2
        if is_foreign and (len(omitted) > 1 or not replaced_count):
            raise InputError(f"Please describe the bird in English. {EXAMPLE_HINT}")
        if kept_count + replaced_count == 0:
            raise InputError(
                f"The model does not know {_join_changes(omitted)}. "
                "Describe a bird's colours and parts, in English."
            )

    def read_caption(self, caption: str) -> CaptionReading:
        """Return the reading of `caption`, or raise an `InputError` for its author to read."""
        _validate_caption(caption)
        caption = caption.casefold()
        changes = {
            term: change
            for term in TERM_PATTERN.findall(caption)
            if (change := self._get_change(term))
        }
        self._check_understood(tokenize(caption), changes)

        def replace_term(match: re.Match[str]) -> str:
            if (change := changes.get(match[0])) is None:
                return match[0]
            if _is_emoji(change.word):
                return f" {change.replacement} "
            is_repeated = tokenize(caption[match.end() :])[:1] == change.replacement.split()[-1:]
            if change.word in NEAREST_COLORS and is_repeated:  # "cherry red"
                return change.replacement.rpartition(" ")[0]
            return change.replacement

        text = TERM_PATTERN.sub(replace_term, caption)
        text = " ".join(DETACHED_PUNCTUATION_PATTERN.sub("", text).split())
        _validate_caption(text)  # a replacement can be two words
        return CaptionReading(text, tuple(changes.values()))

    def has_incomplete_word(self, caption: str) -> bool:
        """Return whether `caption` ends in a fragment of a word that the model understands."""
        if not caption[-1:].isalpha() or not (words := tokenize(caption)):
            return False
        word = words[-1]
        is_whole_word = word in self.vocabulary.ids and word in load_english_ranks()
        if self.corrector.is_learned(word) and self._get_change(word) is None:
            return False
        if word in NEAREST_COLORS or (is_whole_word and _is_content_word(word)):
            return False
        return any(target.startswith(word) for target in self.corrector.target_ranks)
