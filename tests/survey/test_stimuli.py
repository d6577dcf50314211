"""`survey create`, and the app's default study."""

import io

import pytest
from PIL import Image, PngImagePlugin

import stackgan
from harness.processes import ROOT, run_python
from stackgan.data.caption_files import read_caption_file
from survey import stimuli
from survey.__main__ import main
from survey.models import ImageKey
from survey.storage.engine import connect_read_only, create_engine
from survey.storage.studies import get_study, read_png

DIRECTORY_ARMS = '\n[arms]\na = {folder = "a"}\nb = {folder = "b"}\n'
CHECKPOINT_ARMS = 'captions = ["red"]\npairs = 1\n[arms]\na = {checkpoint = "icr"}\nb = '


def write_arm_directories(root, captions):
    """Write a/ and b/. An image's red level is its arm index, and green is its caption index."""
    for arm_index, name in enumerate("ab"):
        (root / name).mkdir()
        for index, caption in enumerate(captions):
            Image.new("RGB", (32, 32), (arm_index, index, 0)).save(root / name / f"{index}.png")
            (root / name / f"{index}.txt").write_text(caption)


def read_stored_image(directory, caption, arm):
    with connect_read_only(directory / "survey.db") as connection:
        png = read_png(connection, get_study(connection, "study"), ImageKey(caption, arm))
    return Image.open(io.BytesIO(png))


@pytest.fixture
def create_study(tmp_path, run_command):
    def create(design_text):
        (tmp_path / "study.toml").write_text(design_text)
        return run_command("create", tmp_path / "study.toml", "--db", tmp_path / "survey.db")

    return create


@pytest.fixture
def directory_design(tmp_path):
    write_arm_directories(tmp_path, ["a red bird", "a blue bird"])
    return "pairs = 2" + DIRECTORY_ARMS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DIRECTORY_ARMS, "no images"),
        (CHECKPOINT_ARMS + '{checkpoint = "icr"}', "identical images"),
        (CHECKPOINT_ARMS + f"{{checkpoint = '{ROOT / 'checkpoints'}'}}", "no finished model"),
    ],
)
def test_create_with_invalid_arm_names_the_cause(create_study, text, message):
    with pytest.raises(SystemExit, match=message):
        create_study(text)


def test_create_strips_image_metadata(create_study, directory_design, tmp_path):
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Software", "model name")
    original = Image.new("RGB", (32, 32), "red")
    original.save(tmp_path / "a/0.png", pnginfo=metadata, icc_profile=b"model name")
    create_study(directory_design)
    stored = read_stored_image(tmp_path, caption=0, arm=0)
    assert stored.tobytes() == original.tobytes()
    assert not stored.info


@pytest.mark.parametrize("is_listed", [True, False])
def test_create_distinguishes_captions_by_symbols_and_marks(create_study, tmp_path, is_listed):
    captions = ["लड़का", "लड़की", "F# notes", "F notes", "one 🐦", "one 🐟", "1-2 eggs", "1/2 eggs"]
    write_arm_directories(tmp_path, captions)
    create_study((f"captions = {captions}\n" if is_listed else "") + "pairs = 2" + DIRECTORY_ARMS)
    for index in range(len(captions)):
        assert read_stored_image(tmp_path, index, arm=1).getpixel((0, 0)) == (1, index, 0)


def test_create_prefers_the_exact_spelling_of_a_caption(create_study, tmp_path):
    write_arm_directories(tmp_path, ["a sign with x2", "a sign with x²", "A Red  Bird."])
    create_study('captions = ["a sign with x²", "a red bird"]\npairs = 2' + DIRECTORY_ARMS)
    pixels = [read_stored_image(tmp_path, index, arm=0).getpixel((0, 0)) for index in (0, 1)]
    assert pixels == [(0, 1, 0), (0, 2, 0)]


def test_create_with_existing_name_is_rejected(create_study, directory_design):
    create_study(directory_design)
    with pytest.raises(SystemExit, match="cannot change"):
        create_study(directory_design)


def test_create_with_mixed_image_sizes_needs_size(create_study, directory_design, tmp_path):
    Image.new("RGB", (300, 200)).save(tmp_path / "b/0.png")
    with pytest.raises(SystemExit, match="size = 256"):
        create_study(directory_design)
    create_study("size = 48\n" + directory_design)
    assert read_stored_image(tmp_path, caption=0, arm=1).size == (48, 48)


def test_create_generates_checkpoint_images_from_the_seed(create_study, tmp_path):
    create_study(f"seed = {2**40}\n" + CHECKPOINT_ARMS + '{checkpoint = "iccr"}')
    (expected,) = stackgan.load("icr").generate(["red"], 2**40)
    assert read_stored_image(tmp_path, caption=0, arm=0).tobytes() == expected.tobytes()


def test_create_corrects_and_reports_a_misspelled_caption(tmp_path, capsys):
    design_text = CHECKPOINT_ARMS.replace('"red"', '"rde"') + '{checkpoint = "iccr"}'
    (tmp_path / "study.toml").write_text(f"seed = {2**40}\n{design_text}")
    main(["create", str(tmp_path / "study.toml"), "--db", str(tmp_path / "survey.db")])
    assert "Read “rde” as “red”." in capsys.readouterr().err
    (expected,) = stackgan.load("icr").generate(["red"], 2**40)
    assert read_stored_image(tmp_path, caption=0, arm=0).tobytes() == expected.tobytes()


def test_create_from_directories_does_not_import_torch(directory_design, tmp_path):
    (tmp_path / "study.toml").write_text(directory_design)
    command = "survey", "create", tmp_path / "study.toml", "--db", tmp_path / "survey.db"
    process = run_python("-X", "importtime", "-m", *command)
    modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.returncode == 0
    assert "sqlalchemy" in modules
    assert not modules & {"torch", "gradio"}


@pytest.fixture
def models(tmp_path, monkeypatch):
    """The default study's models, with its captions cut to 20."""
    captions = read_caption_file(stimuli.DEFAULT_CAPTIONS_PATH)[:20]
    (tmp_path / "captions.txt").write_text("\n".join(captions))
    monkeypatch.setattr(stimuli, "DEFAULT_CAPTIONS_PATH", tmp_path / "captions.txt")
    return {name: stackgan.load(name) for name in ("icr", "iccr")}


def test_default_study_is_reused_until_the_checkpoints_change(tmp_path, models):
    engine = create_engine(tmp_path / "survey.db")
    study = stimuli.get_or_create_default_study(engine, models)
    assert stimuli.get_or_create_default_study(engine, models) == study
    models["icr"] = stackgan.load("none")
    assert stimuli.get_or_create_default_study(engine, models).id != study.id


def test_default_study_created_by_another_app_meanwhile_is_used(tmp_path, models, monkeypatch):
    engine = create_engine(tmp_path / "survey.db")
    study = stimuli.get_or_create_default_study(engine, models)
    monkeypatch.setattr(stimuli, "list_studies", lambda connection: {})
    assert stimuli.get_or_create_default_study(engine, models) == study
