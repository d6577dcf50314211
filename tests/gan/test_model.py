"""Generation with the bundled models, through Python and the command line."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import stackgan
from stackgan.__main__ import main
from stackgan.loading import get_bundled_checkpoint_directory, load_models
from stackgan.model_card import format_model_card
from stackgan.networks.conditioning import Noise
from stackgan.networks.generators import run_generators
from stackgan.networks.keypoint_prior import KeypointPrior

BUNDLED_DIRECTORY = get_bundled_checkpoint_directory()


@pytest.fixture(scope="module")
def model():
    return stackgan.load("iccr")


@pytest.fixture(scope="module")
def manifests():
    return {name: model.manifest for name, model in load_models().items()}


def test_image_depends_only_on_caption_seed_and_index(model):
    first, second = model.generate(["a red bird", "a red bird"], seed=7)
    assert first.size == (256, 256)
    assert first != second
    assert model.generate(["A RED, bird!", "a blue bird with a very long tail"], seed=7)[0] == first
    assert model.generate(["a black bird", "a red bird", "a grey bird"], seed=7)[1] == second
    assert model.generate(["a red bird"], seed=8)[0] not in (first, second)
    assert model.generate(["a red bird"], seed=7, truncation=0.5)[0] != first
    assert model.generate([]) == []


def test_single_image_path_matches_batched_path(model):
    noise = model.generators[0].sample_noise(2, torch.Generator().manual_seed(0))
    text_embedding = model.encode_caption("a red bird").expand(2, -1)
    keypoints = model.conditioner.keypoint_prior(text_embedding, noise.pose)
    batched = run_generators(model.generators, text_embedding, keypoints, noise)
    first_noise = Noise(*(tensor[:1] for tensor in noise))
    single = run_generators(model.generators, text_embedding[:1], keypoints[:1], first_noise)
    for actual, expected in zip(single, batched, strict=True):
        assert torch.allclose(actual, expected[:1], atol=1e-3)


@pytest.mark.parametrize("name", ["none", "icr", "iccr"])
def test_bundled_model_follows_caption_color(name):
    model = stackgan.load(name)

    def measure_color(color):
        images = model.generate([f"this bird is all {color} with {color} wings"] * 6)
        return np.mean([np.asarray(image)[88:168, 88:168].mean((0, 1)) for image in images], 0)

    red, blue, yellow = map(measure_color, ["red", "blue", "yellow"])
    assert red[0] > red[1:].max() + 25
    assert blue[2] > blue[0] + 15
    assert yellow[:2].min() > yellow[2] + 25
    assert measure_color("white").mean() > measure_color("black").mean() + 30


def test_bundled_models_differ_only_in_regulariser(manifests):
    for name, manifest in manifests.items():
        assert manifest.config == manifests["none"].config.model_copy(update={"reg": name})
        assert manifest.total_images_seen == manifests["none"].total_images_seen


@pytest.mark.parametrize("name", ["icr", "iccr"])
def test_bundled_generator_terms_neither_vanished_nor_diverged(manifests, name):
    for statistics in manifests[name].term_statistics:
        assert 0.001 < statistics["share G/gen"] < 1


def test_bundled_models_are_under_60_megabytes():
    assert sum(path.stat().st_size for path in BUNDLED_DIRECTORY.rglob("*")) < 60e6


def test_bundled_card_matches_manifests(manifests):
    assert (BUNDLED_DIRECTORY / "README.md").read_text() == format_model_card(manifests)


@pytest.mark.parametrize(
    ("caption", "message"),
    [
        ("", "empty"),
        (" ?! ", "in words"),
        ("zzzqq xxyyz", "in English"),
        ("red " * 101, "100 words"),
        (None, "text"),
    ],
)
def test_invalid_caption_is_refused(model, caption, message):
    with pytest.raises(stackgan.InputError, match=message):
        model.generate(["a red bird", caption])


def test_caption_at_word_limit_is_accepted(model):
    assert len(model.generate(["red " * 100])) == 1


def test_corrected_caption_warns_and_gives_the_corrected_image(model):
    with pytest.warns(stackgan.CaptionWarning, match="“yelow” as “yellow”.*“penguin”") as record:
        images = model.generate("a yelow penguin bird")
    assert record[0].filename == __file__
    assert images == model.generate("a yellow bird")


def test_blend_ends_at_each_captions_image(model):
    captions = "a red bird", "a white bird with a long neck"
    start, end = map(model.encode_caption, captions)
    for weight, caption in enumerate(captions):
        blended = model.generate_blend(start, end, weight, seed=5, truncation=0.5).second
        assert [blended] == model.generate(caption, seed=5, truncation=0.5)


def test_blend_interpolates_keypoints_across_mixture_components():
    model = stackgan.load("icr")
    start, end = map(model.encode_caption, ("a red bird", "a blue bird"))
    prior = model.conditioner.keypoint_prior = KeypointPrior(2)
    prior.means[1] = 0.4
    prior.gate_weight.copy_(1000 * torch.cat([start - end, end - start]).T)
    prior.gate_bias.copy_(-(start + end)[0] / 2 @ prior.gate_weight)
    keypoints = []
    model.generators[0].register_forward_pre_hook(lambda _, inputs: keypoints.append(inputs[2]))
    model.generate_blend(start, end, 0.25, seed=0)
    assert torch.allclose(keypoints[0], torch.tensor(0.1))


@pytest.mark.parametrize("filename", ["model.json", "stage2.safetensors", "vocabulary.txt"])
def test_corrupt_or_missing_file_is_refused(tmp_path, filename):
    directory = shutil.copytree(BUNDLED_DIRECTORY / "icr", tmp_path / "icr")
    content = (directory / filename).read_bytes()
    (directory / filename).write_bytes(content[:-4] + bytes(255 - byte for byte in content[-4:]))
    with pytest.raises(stackgan.InputError, match=f"{filename} is .*corrupt"):
        stackgan.load(directory)
    (directory / filename).unlink()
    with pytest.raises(stackgan.InputError, match=filename):
        stackgan.load(directory)


def test_local_model_is_not_shadowed_by_bundled_name(tmp_path, monkeypatch):
    shutil.copytree(BUNDLED_DIRECTORY / "none", tmp_path / "iccr")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(stackgan.InputError, match=r"Write \./iccr"):
        stackgan.load("iccr")
    assert stackgan.load("./iccr").manifest.config.reg == "none"


def test_newer_model_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(stackgan.InputError, match="newer release"):
        stackgan.load(tmp_path)


def test_generate_command_matches_python(model, tmp_path):
    captions_path, output_directory = tmp_path / "captions.txt", tmp_path / "out"
    captions_path.write_bytes(b"\xef\xbb\xbfa red bird\r\n\r\na blue bird\r\n")
    options = ["--seed", "3", "--noises", "2", "--stage1", "--out", str(output_directory)]
    main(["generate", "--captions", str(captions_path), *options])
    rows = list(map(json.loads, (output_directory / "metadata.jsonl").read_text().splitlines()))
    captions = ["a red bird"] * 2 + ["a blue bird"] * 2
    assert [row["text"] for row in rows] == captions
    for row, stages in zip(rows, model.stream(captions, seed=3), strict=True):
        for directory, expected in zip(("out-stage1", "out"), stages, strict=True):
            actual = Image.open(tmp_path / directory / row["file_name"])
            assert actual.tobytes() == expected.tobytes()


def test_generate_command_reports_corrections_and_keeps_the_typed_caption(tmp_path, capsys):
    main(["generate", "a balck bird", "--out", str(tmp_path)])
    assert "“balck” as “black”" in capsys.readouterr().err
    assert json.loads((tmp_path / "metadata.jsonl").read_text())["text"] == "a balck bird"


def test_generate_command_refuses_non_empty_directory(tmp_path):
    (tmp_path / "000000.png").touch()
    with pytest.raises(SystemExit, match="not empty"):
        main(["generate", "a red bird", "--out", str(tmp_path)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["prompts.csv"], "write --captions"), (["a", "red", "bird"], 'quote it: "a red bird"')],
)
def test_generate_command_explains_misused_arguments(arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["generate", *arguments])


def test_generate_command_skips_existing_stage1_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pictures-stage1").mkdir()
    main(["generate", "a red bird", "--stage1"])
    assert (tmp_path / "pictures-2-stage1/000000.png").exists()
