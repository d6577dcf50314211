"""Whole runs of train.py, on synthetic images."""

import json
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
import torch
from filelock import FileLock

import stackgan
import train
from harness.processes import ROOT, build_environment, find_free_port, run_python, wait_until
from stackgan.loading import get_bundled_checkpoint_directory
from stackgan.manifest import MODEL_FILENAMES, read_manifest
from stackgan.training.distributed import DistributedContext
from stackgan.training.options import TrainingOptions, resolve_options
from stackgan.training.trainer import Trainer
from tests.gan.support import CPU, get_train_arguments

ONE_THREAD = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
KIMG = (0.04, 0.024)
GPU = DistributedContext(torch.device("cuda", 0))


def get_command(cub, run_directory):
    return ["train.py", *get_train_arguments(cub, run_directory, "--save-every", 0, kimg=KIMG)]


def list_changed_files(directory, original_directory):
    hashes, original = read_manifest(directory).sha256, read_manifest(original_directory).sha256
    return [name for name in MODEL_FILENAMES if hashes[name] != original[name]]


@pytest.fixture(scope="module")
def finished_run(cub, tmp_path_factory):
    run_directory = tmp_path_factory.mktemp("runs") / "iccr"
    result = run_python(*get_command(cub, run_directory), env=ONE_THREAD)
    assert result.returncode == 0, result.stderr
    assert "--preset fast --batch 4 4 --kimg 0.04 0.024 --seed 0" in result.stdout
    return run_directory


def test_run_writes_model_logs_and_sample_grids(finished_run):
    model = stackgan.load(finished_run)
    assert model.generate(["a red bird"])[0].size == (256, 256)
    assert model.manifest.images_seen == model.manifest.total_images_seen == (40, 24)
    for stage in 1, 2:
        assert pd.read_csv(finished_run / f"stage{stage}-log.csv")["share G/gen"].iloc[-1] > 0
        assert (finished_run / f"stage{stage}-losses.png").exists()
        assert (finished_run / "samples" / f"stage{stage}-final.png").exists()


def test_killed_run_resumes_to_identical_weights(cub, finished_run, tmp_path):
    command = get_command(cub, tmp_path)
    for stage, signal_number, status in (1, signal.SIGKILL, -9), (2, signal.SIGTERM, 130):
        environment = build_environment(**ONE_THREAD)
        with subprocess.Popen([sys.executable, *command], cwd=ROOT, env=environment) as process:
            wait_until((tmp_path / f"stage{stage}-state.pt").exists, timeout_seconds=300)
            process.send_signal(signal_number)
        assert process.returncode == status
    assert "Resuming Stage II" in run_python(*command, env=ONE_THREAD).stdout
    assert list_changed_files(tmp_path, finished_run) == []


def test_resume_defaults_to_recorded_batch_and_length(cub, finished_run, capsys):
    train.main(["--reg", "iccr", "--data", str(cub), "--out", str(finished_run)])
    assert "already finished" in capsys.readouterr().out


def test_default_preset_follows_device_unless_run_exists(finished_run, tmp_path):
    new_options = TrainingOptions("iccr", tmp_path)
    assert resolve_options(new_options, CPU).config.preset == "fast"
    assert resolve_options(new_options, GPU).config.preset == "gpu"
    resumed = resolve_options(TrainingOptions("iccr", finished_run), GPU).config
    assert (resumed.preset, resumed.batch_sizes) == ("fast", (4, 4))


def test_model_manifest_renamed_to_run_manifest_keeps_stage1(cub, finished_run, tmp_path):
    for name in MODEL_FILENAMES:
        shutil.copy(finished_run / name, tmp_path)
    shutil.copy(finished_run / "model.json", tmp_path / "run.json")
    train.main(get_train_arguments(cub, tmp_path, kimg=(0.04, 0.004)))
    assert list_changed_files(tmp_path, finished_run) == ["stage2.safetensors"]


@pytest.mark.parametrize(
    ("options", "kimg", "message"),
    [
        (["--seed", 1], KIMG, "seed was 0, now 1"),
        (["--weight", "G/gen=0.01"], KIMG, r"it had G/gen=0.001 .* now G/gen=0.01 "),
        (["--weight", "G/kl=2"], KIMG, "kl_weight was 1.0, now 2.0"),
        (["--preset", "wide"], KIMG, "preset was fast, now wide"),
        ([], (0.08, 0.024), "builds on a Stage I of 40"),
        ([], (0.04, 0.004), "has seen 24 images, more than the requested 4"),
    ],
)
def test_conflicting_command_changes_nothing(cub, finished_run, options, kimg, message):
    before = {path: path.read_bytes() for path in finished_run.glob("*.json")}
    with pytest.raises(SystemExit, match=message):
        train.main(get_train_arguments(cub, finished_run, *options, kimg=kimg))
    assert {path: path.read_bytes() for path in finished_run.glob("*.json")} == before
    assert read_manifest(finished_run).images_seen == (40, 24)


def test_bundled_model_is_never_overwritten(cub):
    with pytest.raises(SystemExit, match="not a run's"):
        train.main(get_train_arguments(cub, get_bundled_checkpoint_directory() / "iccr"))


def test_locked_run_is_refused_before_any_write(cub, tmp_path):
    with FileLock(tmp_path / ".lock-0"), pytest.raises(SystemExit, match="Another process"):
        train.main(get_train_arguments(cub, tmp_path))
    assert not list(tmp_path.glob("[!.]*"))


def test_newer_run_format_is_refused(cub, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(SystemExit, match="format 99, from a newer release"):
        train.main(get_train_arguments(cub, tmp_path))


def test_non_finite_loss_keeps_last_finite_state(cub, tmp_path, monkeypatch):
    sample_inputs = Trainer.sample_inputs

    def sample_nan_batch(trainer):
        batch, rng = sample_inputs(trainer)
        if trainer.state.step == 2:
            batch.real_images.fill_(torch.nan)
        return batch, rng

    monkeypatch.setattr(Trainer, "sample_inputs", sample_nan_batch)
    with pytest.raises(SystemExit, match="not finite"):
        train.main(get_train_arguments(cub, tmp_path, "--save-every", 0, kimg=KIMG))
    state = torch.load(tmp_path / "stage1-state.pt")
    assert state["step"] == 2
    assert all(weight.isfinite().all() for weight in state["generator"].values())


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_image_directory_trains_without_keypoints(captioned_directory, tmp_path, preset):
    train.main(get_train_arguments(captioned_directory, tmp_path, "--preset", preset, reg="cr"))
    model = stackgan.load(tmp_path)
    assert model.manifest.config.preset == preset
    assert not model.manifest.has_keypoints
    assert model.generate("a red bird")[0].size == (256, 256)


def test_regulariser_from_file_is_trained_and_recorded(cub, tmp_path):
    reg = f"{ROOT / 'examples/custom_regulariser.py'}:shift"
    weights = "--weight", "G/shift=0.5", "--weight", "D/real=0", "--weight", "G/kl=0"
    train.main(get_train_arguments(cub, tmp_path, *weights, reg=reg))
    manifest = read_manifest(tmp_path)
    assert manifest.config.reg == "shift"
    recorded_weights = {term.key: term.weight for term in manifest.loss_terms}
    assert recorded_weights == {"D/real": 0, "D/fake": 0.1, "G/shift": 0.5}
    log = pd.read_csv(tmp_path / "stage1-log.csv").iloc[-1]
    assert log["share G/shift"] > 0
    assert log["loss D/real"] == log["loss G/kl"] == 0


def test_init_with_empty_stage1_keeps_it_and_records_provenance(cub, finished_run, tmp_path):
    arguments = get_train_arguments(
        cub, tmp_path, "--init", finished_run, kimg=(0, 0.004), reg="icr"
    )
    # The keypoint prior is refitted, and its rounding depends on the thread count.
    result = run_python("train.py", *arguments, env=ONE_THREAD)
    assert result.returncode == 0, result.stderr
    manifest = read_manifest(tmp_path)
    assert list_changed_files(tmp_path, finished_run) == ["stage2.safetensors"]
    assert (manifest.images_seen, manifest.total_images_seen) == ((0, 4), (40, 28))
    assert (manifest.init.source, manifest.init.reg) == (str(finished_run), "iccr")
    assert manifest.term_statistics[0] == read_manifest(finished_run).term_statistics[0]
    assert manifest.init.fingerprint == stackgan.load(finished_run).fingerprint
    with pytest.raises(SystemExit, match=r"init was \w+, now None"):
        train.main(get_train_arguments(cub, tmp_path, reg="icr"))


def test_init_on_image_directory_keeps_poses_and_vocabulary(captioned_directory, tmp_path, capsys):
    train.main(get_train_arguments(captioned_directory, tmp_path, "--init", "iccr"))
    assert "4 of the captions' 16 words are not in the vocabulary" in capsys.readouterr().out
    model, bundled = stackgan.load(tmp_path), stackgan.load("iccr")
    assert model.manifest.has_face_refiner
    assert model.vocabulary.words == bundled.vocabulary.words
    actual, expected = model.conditioner.state_dict(), bundled.conditioner.state_dict()
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)  # stored in float16
    for generator, initial in zip(model.generators, bundled.generators, strict=True):
        torch.testing.assert_close(list(generator.parameters()), list(initial.parameters()))


@pytest.mark.parametrize(
    ("init_preset", "requested_preset", "expected_preset"),
    [("gpu", None, "fast"), ("fast", "gpu", "gpu"), ("wide", None, "wide")],
)
def test_init_sets_preset_only_if_generators_differ(
    tmp_path, monkeypatch, init_preset, requested_preset, expected_preset
):
    init_model = stackgan.load("iccr")
    config = init_model.manifest.config.model_copy(update={"preset": init_preset})
    init_model.manifest = init_model.manifest.model_copy(update={"config": config})
    monkeypatch.setattr("stackgan.training.options.load", lambda *_: init_model)
    options = TrainingOptions("iccr", tmp_path, preset=requested_preset, init_source="iccr")
    assert resolve_options(options, CPU).config.preset == expected_preset


def test_init_with_other_preset_is_refused(cub, tmp_path):
    with pytest.raises(SystemExit, match="do not fit --preset paper"):
        train.main(get_train_arguments(cub, tmp_path, "--init", "iccr", "--preset", "paper"))


def run_torchrun(cub, run_directory, kimg, **environment):
    return run_python(
        *("-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"),
        *(f"--master-port={find_free_port()}", "-m", "tests.gan.distributed_worker"),
        *get_train_arguments(cub, run_directory, kimg=kimg),
        env=ONE_THREAD | environment,
    )


def test_two_processes_get_different_batches_and_equal_weights(cub, tmp_path):
    result = run_torchrun(cub, tmp_path / "run", kimg=(0.02, 0.012))
    assert result.returncode == 0, result.stderr
    for stage in 1, 2:
        weights0, images0 = torch.load(tmp_path / f"stage{stage}-rank0.pt")
        weights1, images1 = torch.load(tmp_path / f"stage{stage}-rank1.pt")
        assert all(map(torch.equal, weights0, weights1, strict=True))
        assert not torch.equal(images0, images1)
    assert read_manifest(tmp_path / "run").images_seen == (24, 16)


def test_two_processes_save_at_the_step_after_a_stop_signal(cub, tmp_path):
    result = run_torchrun(cub, tmp_path / "run", kimg=(1, 1), STOP_AT_STEP="2")
    assert "Stopped" in result.stderr
    assert torch.load(tmp_path / "run/stage1-state.pt")["step"] == 2
