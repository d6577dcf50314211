"""Reading and validating designs."""

import pytest

from harness.processes import ROOT
from stackgan import InputError
from stackgan.data.caption_files import read_caption_file
from survey.design import DEFAULT_CAPTIONS_PATH, read_design

ARMS = '\n[arms]\na = {checkpoint = "icr"}\nb = {folder = "images"}\n'


def test_example_designs_are_valid():
    paper = read_design(ROOT / "examples/paper.toml")
    assert paper.pairs == len(paper.captions) == 20
    assert read_design(ROOT / "examples/three-arms.toml").trial_count == 39
    assert read_design(ROOT / "examples/methods.toml").training_counts == [3, 3]


def test_default_captions_are_distinct():
    assert len(set(read_caption_file(DEFAULT_CAPTIONS_PATH))) == 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pears = 3" + ARMS, "pears"),
        ('captions = ["Red", "red"]' + ARMS, "twice"),
        ('[arms]\na = {checkpoint = "icr"}', "at least 2"),
        ("pairs = ", "TOML"),
        ('reference = "c"' + ARMS, "“c” is not in arms: a, b"),
        ('hide_caption = ["match"]' + ARMS, "not in questions"),
        ('completion_url = "javascript:alert(1)"' + ARMS, "completion_url"),
        ('participant_parameter = "?id="' + ARMS, "participant_parameter"),
        ("max_raters = 0" + ARMS, "max_raters"),
        ("[arms]\na = {folder = []}\nb = {folder = 'b'}", "at least 1"),
        ("[arms]\na.folder = ['1', '2']\nb.folder = ['3', '4', '5']", "a has 2, b has 3"),
        ("seed = 7" + ARMS, "seed"),
        ('questions = ["Caption match", "match"]' + ARMS, "“match” twice"),
        ('captions = "absent.txt"' + ARMS, "no file .*absent.txt"),
    ],
)
def test_invalid_design_error_names_the_cause(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_design(tmp_path / "study.toml")
