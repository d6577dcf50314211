"""Golden outputs and stored files of release 0.3.0, made from `synthetic`'s inputs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import stackgan
import train
from stackgan.checkpoint import migrate_state_dict
from stackgan.data.cache import compute_fingerprint
from stackgan.data.dataset import read_dataset
from stackgan.manifest import MODEL_FILENAMES, hash_file
from stackgan.networks.factory import create_generator
from stackgan.training import distributed
from tests.gan.support import build_loss, get_train_arguments
from tests.gan.synthetic import get_shapes, make_state_dict, make_tensor

FIXTURES = Path(__file__).with_name("fixtures")


def read_fixture(name):
    return json.loads((FIXTURES / name).read_text())


SHAPES = read_fixture("state_dict_shapes.json")
GOLDEN_LOSSES = read_fixture("golden_losses.json")


def make_released_weights(network_name, component):
    return migrate_state_dict(make_state_dict(SHAPES[network_name][component]))


def get_stage2_name(format_version):
    return "fast stage2 format1" if format_version == 1 else "fast stage2"


def write_released_model(directory, format_version, dataset_fingerprint=None):
    """Write the model and run.json of a finished run, as `format_version` stored them."""
    text_weights = make_state_dict(SHAPES["text"])
    if format_version < 3:
        del text_weights["layout.reach"]
    save_file(text_weights, directory / "text.safetensors")
    for stage, name in (1, "fast stage1"), (2, get_stage2_name(format_version)):
        weights = make_state_dict(SHAPES[name]["generator"])
        save_file(weights, directory / f"stage{stage}.safetensors")
    shutil.copy(FIXTURES / "vocabulary.txt", directory)
    for filename in "run.json", "model.json":
        manifest = read_fixture(filename) | {"format": format_version}
        if format_version == 1:
            del manifest["settings"]["close_up"]
        if dataset_fingerprint:
            manifest["settings"]["data"] = dataset_fingerprint
        if "sha256" in manifest:
            manifest["sha256"] = {name: hash_file(directory / name) for name in MODEL_FILENAMES}
        (directory / filename).write_text(json.dumps(manifest))


def write_released_state(path, network_name):
    """Write a format 1 resume checkpoint, whose Adam moments identify their parameter."""
    shapes, metadata = SHAPES[network_name], read_fixture("state.json")
    moments = {}
    for index, name in enumerate(shapes["parameters"]):
        component, key = name.split(".", 1)
        exp_avg = make_tensor(name, shapes[component][key])
        exp_avg_sq = torch.full_like(exp_avg, 1000.0 * (index + 1))
        moments[index] = {"step": torch.tensor(1.0), "exp_avg": exp_avg, "exp_avg_sq": exp_avg_sq}
    param_group = metadata["param_groups"][0] | {"params": list(moments)}
    state = {
        "format": metadata["format"],
        "step": metadata["step"],
        "log": metadata["log"],
        "generator": make_state_dict(shapes["generator"]),
        "discriminator": make_state_dict(shapes["discriminator"]),
        "average": make_state_dict(shapes["generator"]),
        "optimiser": {"state": moments, "param_groups": [param_group]},
    }
    assert list(state) == metadata["keys"]
    torch.save(state, path)


@pytest.mark.parametrize("format_version", [1, 2, 3])
def test_released_model_generates_golden_image(tmp_path, format_version):
    write_released_model(tmp_path, format_version)
    (image,) = stackgan.load(tmp_path).generate("a blue bird", seed=7)
    expected = np.asarray(Image.open(FIXTURES / f"golden_format{format_version}.png"), int)
    assert np.abs(np.asarray(image.reduce(2), int) - expected).max() <= 1


@pytest.mark.parametrize("case", GOLDEN_LOSSES)
def test_losses_equal_golden_values(monkeypatch, case):
    monkeypatch.setattr(distributed, "supports_bfloat16", lambda device: False)
    preset, reg, stage = case.split()
    frozen_generators = []
    if stage == "2":
        frozen_generators = [create_generator(preset, 1).eval().requires_grad_(False)]
        frozen_generators[0].load_state_dict(make_released_weights(f"{preset} stage1", "generator"))
    loss, batch = build_loss(preset, reg, int(stage), frozen_generators)
    name = f"{preset} stage{stage}"
    loss.networks.generator.load_state_dict(make_released_weights(name, "generator"))
    discriminator_weights = make_released_weights(name, "discriminator")
    loss.networks.discriminator_modules.load_state_dict(discriminator_weights)
    with torch.no_grad():
        losses, _ = loss(batch, torch.Generator().manual_seed(1))
    actual = {key: value.item() for key, value in losses.items()}
    assert actual == pytest.approx(GOLDEN_LOSSES[case], rel=2e-3)


@pytest.mark.parametrize("name", [name for name in SHAPES if name != "text"])
def test_networks_keep_released_shapes_and_parameter_order(name):
    preset, stage, *variant = name.split()
    overrides = {"use_face_crop": False} if variant else {}
    networks = build_loss(preset, "none", int(stage[-1]), **overrides)[0].networks
    modules = {"generator": networks.generator, "discriminator": networks.discriminator_modules}
    parameter_names = []
    for component, module in modules.items():
        assert get_shapes(module) == migrate_state_dict(SHAPES[name][component])
        parameter_names += [f"{component}.{key}" for key, _ in module.named_parameters()]
    assert parameter_names == list(migrate_state_dict(dict.fromkeys(SHAPES[name]["parameters"])))


@pytest.mark.parametrize("format_version", [1, 3])
def test_released_run_resumes_with_its_optimizer_state(cub, tmp_path, format_version):
    write_released_model(tmp_path, format_version, compute_fingerprint(read_dataset(cub)))
    write_released_state(tmp_path / "stage2-state.pt", get_stage2_name(format_version))
    before = stackgan.load(tmp_path).manifest
    train.main(get_train_arguments(cub, tmp_path, kimg=(0.008, 0.008)))

    after = stackgan.load(tmp_path).manifest
    assert after.images_seen == (8, 8)
    assert after.has_face_refiner == (format_version > 1)
    changed = [name for name in MODEL_FILENAMES if after.sha256[name] != before.sha256[name]]
    assert changed == ["stage2.safetensors"]
    state = torch.load(tmp_path / "stage2-state.pt")
    assert len(state["log"]) == 2
    for index, moments in state["optimiser"]["state"].items():
        assert moments["step"] == 2
        assert moments["exp_avg_sq"].min() == pytest.approx(990 * (index + 1), rel=0.01)
