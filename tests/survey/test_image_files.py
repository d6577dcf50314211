"""Studies of several trainings, several images a caption, and numbered images."""

import io

import pytest
from PIL import Image

from stackgan import InputError
from survey.analysis.analyze import analyze_votes
from survey.analysis.study_votes import read_study_votes, read_vote_image
from survey.image_files import find_image_files, list_captions
from survey.reporting.methods import format_methods
from tests.survey.helpers import STUDY_NAME, cast_vote, decode_pair, make_token, open_service

CAPTIONS = ["a red bird", "a blue bird"]


def write_image(path, caption=None, color=(0, 0, 0)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (32, 32), color).save(path)
    if caption:
        path.with_suffix(".txt").write_text(caption)


@pytest.fixture
def create_study(tmp_path, run_command):
    def create(design_text, database=tmp_path / "survey.db"):
        (tmp_path / f"{STUDY_NAME}.toml").write_text(design_text)
        run_command("create", tmp_path / f"{STUDY_NAME}.toml", "--db", database)
        return open_service(database)

    return create


def test_every_image_is_shown_and_each_vote_names_its_images(create_study, tmp_path, database):
    """An image's color is (arm, training, number), and its caption is number % 2."""
    image_counts = {"a0": 4, "a1": 4, "a2": 3, "b0": 4, "b1": 4, "b2": 4, "c0": 6}
    for name, count in image_counts.items():
        for number in range(count):
            color = "abc".index(name[0]), int(name[1]), number
            write_image(tmp_path / name / f"{number}.png", CAPTIONS[number % 2], color)
    service = create_study(
        'pairs = 2\nquestions = ["clarity", "match"]\nreference = "a"\n[arms]\n'
        'a.folder = ["a0", "a1", "a2"]\nb.folder = ["b0", "b1", "b2"]\nc.folder = "c0"',
        database,
    )
    shown_pairs = {}
    for rater_index in range(24):
        token = service.start_session(make_token(rater_index), "browser")
        for position in range(4):
            pair = decode_pair(service.get_pair_images(token, position))
            vote_index = len(shown_pairs)
            shown_pairs[vote_index] = [tuple(image[0, 0].tolist()) for image in pair]
            cast_vote(service, token, position, response_ms=vote_index)
    assert len({color for pair in shown_pairs.values() for color in pair}) == 29
    votes = read_study_votes(database)
    assert (votes.reference, votes.study.image_count, len(votes.table)) == ("a", 29, 96)
    methods = format_methods(votes, analyze_votes(votes))[0]
    assert "29 images in all for 2 captions. Trainings were paired" in methods
    for row, vote in votes.table.iterrows():
        for side, color in zip(("left", "right"), shown_pairs[vote["response_ms"]], strict=True):
            arm, training, number = color
            actual = vote[side], vote[f"{side}_training"], vote[f"{side}_image"], vote["caption"]
            assert actual == ("abc"[arm], training, f"{number}.png", CAPTIONS[number % 2])
            with service.engine.connect() as connection:
                png = read_vote_image(connection, votes, row, side)
            assert Image.open(io.BytesIO(png)).getpixel((0, 0)) == color
        if "b" in (vote["left"], vote["right"]):
            assert vote["left_training"] == vote["right_training"]


def test_training_listed_twice_is_rejected(create_study, tmp_path):
    for index, name in enumerate("ab"):
        write_image(tmp_path / name / "0.png", "a bird", (index, 0, 0))
    with pytest.raises(SystemExit, match="identical images"):
        create_study('pairs = 1\n[arms]\na.folder = ["a", "./a"]\nb.folder = "b"')


def test_list_of_checkpoints_gives_an_image_from_each(create_study):
    arms = 'a.checkpoint = ["icr", "none"]\nb.checkpoint = "iccr"'
    study = create_study(f'captions = ["red"]\npairs = 1\n[arms]\n{arms}').study
    assert study.image_count == 3
    assert study.sources["a"].startswith("checkpoints ")


def test_images_whose_captions_differ_in_case_are_all_used(tmp_path):
    for index, caption in enumerate(["a red bird", "A red bird."]):
        write_image(tmp_path / f"{index}.png", caption)
    assert find_image_files(tmp_path, ["a red bird"]) == [[tmp_path / "0.png", tmp_path / "1.png"]]


def test_numbered_images_follow_the_captions_in_natural_order(tmp_path):
    names = ["img_1.png", "IMG_2.jpg", "img_10.png", "img_011.png"]
    for name in names:
        write_image(tmp_path / name)
    (tmp_path / "prompts.txt").write_text("a\nb\nc\nd")
    assert find_image_files(tmp_path, list("abcd")) == [[tmp_path / name] for name in names]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["0.png"], "1 numbered images .* 2 captions"),
        (["0.png", "1.png", "2.png"], "3 numbered images .* 2 captions"),
        (["0.png", "grid.png"], "grid.png"),
    ],
)
def test_numbered_images_that_do_not_match_the_captions_are_rejected(tmp_path, names, message):
    for name in names:
        write_image(tmp_path / name)
    with pytest.raises(InputError, match=message):
        find_image_files(tmp_path, CAPTIONS)


def test_partly_captioned_images_are_not_read_as_numbered(tmp_path):
    write_image(tmp_path / "0.png", CAPTIONS[1])
    write_image(tmp_path / "1.png")
    with pytest.raises(InputError, match="No caption"):
        find_image_files(tmp_path, CAPTIONS)


def test_numbered_images_without_captions_name_the_design_key(tmp_path):
    write_image(tmp_path / "0.png")
    with pytest.raises(InputError, match=r"prompts\.txt"):
        list_captions(tmp_path)
