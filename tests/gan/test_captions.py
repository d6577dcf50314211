"""Caption reading, with the bundled models' vocabulary."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackgan.captions import CaptionReader, describe_changes
from stackgan.errors import InputError
from stackgan.loading import get_bundled_checkpoint_directory
from stackgan.tokenizer import Vocabulary, tokenize
from survey.design import DEFAULT_CAPTIONS_PATH, read_caption_file

WORDS = (get_bundled_checkpoint_directory() / "iccr/vocabulary.txt").read_text().split()
READER = CaptionReader(Vocabulary(WORDS))


def describe_caption(caption):
    return describe_changes([READER.read_caption(caption)])


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a yelow bird", "a yellow bird"),
        ("A Balck brid!", "a black bird!"),
        ("a rde bird", "a red bird"),
        ("a wite bird wiht oragne wnigs", "a white bird with orange wings"),
        ("a yelllowe bird", "a yellow bird"),
        ("a bluebird with a yellowbelly", "a blue bird with a yellow belly"),
        ("multicoloured sparrows", "multicolored sparrow"),
        ("a vermilion bird with azure wings", "a red bird with blue wings"),
        ("a cinnamon bird", "a reddish brown bird"),
        ("a cherry-red bird", "a red bird"),
        ("a vermilon bird", "a red bird"),
        ("a red 🐦", "a red bird"),
        ("a red penguin bird ❤️", "a red bird"),
    ],
)
def test_caption_is_corrected(caption, expected):
    assert READER.read_caption(caption).text == expected


@pytest.mark.parametrize(
    "word", ["rufous", "scarlet", "malar", "eyerings", "superciliary", "tern", "brows", "naped"]
)
def test_rare_vocabulary_word_is_kept(word):
    assert describe_caption(f"a {word} bird") == ""


@pytest.mark.parametrize("word", ["penguin", "grebe", "vireo", "tarn", "pikachu"])
def test_unknown_word_is_reported_without_a_suggestion(word):
    assert describe_caption(f"a red {word}") == f"Not known, so left out: “{word}”."


def test_english_word_near_a_bird_part_is_only_suggested():
    assert "“wins” (did you mean “wings”?)" in describe_caption("a bird with black wins")


@pytest.mark.parametrize(
    ("caption", "message"),
    [
        (" ", "empty"),
        ("?!", "in words"),
        ("🔥", "in words"),
        ("a penguin", "does not know “penguin”"),
        ("un oiseau a ventre blanc", "describe the bird in English"),
        ("ein kleiner Vogel in rot", "describe the bird in English"),
        ("赤い鳥", "describe the bird in English"),
        ("cinnamon " * 51, "100 words"),
    ],
)
def test_unreadable_caption_is_refused(caption, message):
    with pytest.raises(InputError, match=message):
        READER.read_caption(caption)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a y", True),
        ("a yell", True),
        ("a yello", True),
        ("a vermi", True),
        ("a red bir", True),
        ("a red bir ", False),
        ("a red", False),
        ("a crow", False),
        ("a yelow", False),
        ("", False),
    ],
)
def test_incomplete_word_is_detected(caption, expected):
    assert READER.has_incomplete_word(caption) == expected


def test_small_vocabulary_keeps_its_own_words():
    reader = CaptionReader(Vocabulary(["un", "rojo", "roja", "zzyzx", "azure", "blue"]))
    assert reader.read_caption("un zzyzx roja azure").changes == ()


def test_dataset_caption_is_not_corrected():
    assert READER.vocabulary.encode_dataset_caption("yelow") == [WORDS.index("yelow") + 1]


def test_built_in_survey_captions_need_no_change():
    readings = map(READER.read_caption, read_caption_file(DEFAULT_CAPTIONS_PATH))
    assert describe_changes(readings) == ""


@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=8), max_size=8).map(" ".join))
def test_every_typed_word_is_encoded_or_reported(caption):
    with suppress(InputError):
        reading = READER.read_caption(f"red bird {caption}")
        encoded_words = set(tokenize(reading.text))
        assert encoded_words <= set(WORDS)
        reported_words = {change.word for change in reading.changes}
        assert set(tokenize(caption)) <= encoded_words | reported_words
