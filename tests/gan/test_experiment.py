"""`python -m stackgan experiment`: its grid, workers, statistics and outputs."""

import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import stats

from harness.processes import ROOT, build_environment, run_python, wait_until
from stackgan import InputError
from stackgan.__main__ import main
from stackgan.experiment import results, workers
from stackgan.experiment.grid import build_grid
from stackgan.experiment.report import format_latex, format_markdown
from stackgan.loading import load_models
from stackgan.manifest import read_manifest
from stackgan.scores import ReferenceInfo
from tests.gan.conftest import COLORS, make_bird_image

SHIFT = f"{ROOT / 'examples/custom_regulariser.py'}:shift"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Holds `images`, a user's dataset, and later `experiment`."""
    root, rng = tmp_path_factory.mktemp("experiment"), np.random.default_rng(0)
    (root / "images").mkdir()
    for index in range(16):
        color = COLORS[index % 4]
        make_bird_image(color, 88, rng).save(root / "images" / f"{index}.png")
        (root / "images" / f"{index}.txt").write_text(f'a "{color}" bird, number {index}')
    return root


def get_arguments(root, *options):
    arguments = ["experiment", "--regs", "none", SHIFT, "--seeds", 0, 1, "--samples", 4]
    arguments += ["--data", root / "images", "--out", root / "experiment", "--holdout", 0.25]
    arguments += ["--batch", 4, 4, "--kimg", 0.004, 0.004, "--weight", "G/shift=0.5"]
    return list(map(str, [*arguments, *options]))


@pytest.fixture(scope="module")
def experiment(root):
    main(get_arguments(root))
    return root / "experiment"


def make_result(values_by_method, is_cub):
    methods = [
        results.MethodSummary(
            name=name,
            metrics={"fid": results.summarize_values(values)},
            collapse=None,
            latent_collapse=None,
        )
        for name, values in values_by_method.items()
    ]
    return results.ExperimentResult(
        seeds=list(range(len(methods[0].metrics["fid"].values))),
        preset="fast",
        init_source=None,
        images_seen=(1, 1),
        sample_count=2,
        reference=ReferenceInfo(name="x/", split="all", image_count=2, fingerprint=""),
        is_cub=is_cub,
        methods=methods,
        differences=results.compute_differences(methods),
    )


def test_each_training_is_scored_on_held_out_images(experiment):
    result = json.loads((experiment / "results.json").read_text())
    assert (result["reference"]["split"], result["reference"]["image_count"]) == ("held-out", 4)
    models = load_models(experiment / "runs")
    assert list(models) == ["none-seed0", "none-seed1", "shift-seed0", "shift-seed1"]
    for method in result["methods"]:
        expected = [models[f"{method['name']}-seed{seed}"].manifest.scores.fid for seed in (0, 1)]
        assert method["metrics"]["fid"]["values"] == expected
        assert expected[0] != expected[1]
    assert read_manifest(experiment / "runs/shift-seed1").loss_terms[-1].weight == 0.5


def test_report_on_other_data_omits_paper(experiment):
    markdown = (experiment / "results.md").read_text()
    assert "shift minus Plain StackGAN" in markdown
    assert "the 4 held-out images of images/" in markdown
    assert "Paper" not in markdown
    assert all(
        (experiment / f"results.{suffix}").stat().st_size for suffix in ("tex", "pdf", "png")
    )


def test_design_creates_study_of_every_training(experiment, tmp_path):
    arguments = "create", experiment / "study.toml", "--db", tmp_path / "survey.db"
    result = run_python("-m", "survey", *arguments)
    assert result.returncode == 0, result.stderr
    assert '["runs/shift-seed0", "runs/shift-seed1"]' in (experiment / "study.toml").read_text()


def test_rerun_reuses_trainings_and_scores_and_keeps_edited_design(root, experiment):
    design_path = experiment / "study.toml"
    edited_design = f"ties = true\n{design_path.read_text()}"
    design_path.write_text(edited_design)
    times = {path: path.stat().st_mtime_ns for path in experiment.glob("runs/*/model.json")}
    main(get_arguments(root))
    assert {path: path.stat().st_mtime_ns for path in times} == times
    assert design_path.read_text() == edited_design
    assert (experiment / "study-new.toml").exists()


def test_failed_training_is_reported_with_its_error(root, experiment):
    with pytest.raises(SystemExit, match=r"(?s)none-seed0 exited with status 1.*other settings"):
        main(get_arguments(root, "--batch", 8, 8, "--jobs", 1))


def test_trainings_of_unequal_length_are_not_compared(root, experiment, tmp_path):
    shutil.copytree(experiment / "runs/none-seed0", tmp_path / "runs/none-seed0")
    (tmp_path / "runs/none-seed1").symlink_to(experiment / "runs/none-seed1")
    options = ["--out", tmp_path, "--regs", "none", "--data", root / "images"]
    main(
        list(
            map(str, ["experiment", *options, "--seeds", 0, "--samples", 4, "--kimg", 0.004, 0.008])
        )
    )
    with pytest.raises(SystemExit, match=r"none-seed1 has images seen = \(4, 4\), but none-seed0"):
        main(list(map(str, ["experiment", *options, "--seeds", 0, 1])))


def test_sigterm_saves_running_training(root, tmp_path):
    arguments = get_arguments(
        root, "--out", tmp_path, "--kimg", 100, 1, "--jobs", 1, "--no-compile"
    )
    command = [sys.executable, "-m", "stackgan", *arguments]
    log_path = tmp_path / "logs/none-seed0.log"
    with subprocess.Popen(command, cwd=ROOT, env=build_environment()) as process:
        try:
            wait_until(lambda: log_path.exists() and "image/s" in log_path.read_text(), 300)
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 130
    assert [path.parent.name for path in tmp_path.glob("runs/*/stage1-state.pt")] == ["none-seed0"]


@pytest.mark.parametrize(
    ("regs", "seeds", "weights", "message"),
    [
        (["icr", "icr"], [0], {}, "--regs lists icr 2 times"),
        (["icr"], [1, 1], {}, "--seeds lists 1 2 times"),
        (["icrr"], [0], {}, "not icrr"),
        (["none", "bcr"], [0], {"G/gen": 1}, "G/gen is not a term of none or bcr"),
        (["none"], list(range(401)), {}, "the limit is 400"),
    ],
)
def test_invalid_grid_is_refused(tmp_path, regs, seeds, weights, message):
    with pytest.raises(InputError, match=message):
        build_grid(regs, seeds, weights, [], tmp_path)


def test_workers_share_cores_and_visible_gpus(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 12)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert workers.build_worker_environments(None, 3) == [{"OMP_NUM_THREADS": "4"}] * 3
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    environments = workers.build_worker_environments(None, 9)
    assert [environment["CUDA_VISIBLE_DEVICES"] for environment in environments] == ["5", "7"]


def test_difference_interval_matches_paired_t_test():
    baseline, method = [20.0, 25.0, 22.0], [19.0, 22.0, 21.5]
    (difference,) = make_result({"none": baseline, "iccr": method}, is_cub=True).differences
    assert difference.mean == pytest.approx(-1.5)
    expected = stats.ttest_rel(method, baseline).confidence_interval()
    assert difference.interval == pytest.approx(tuple(expected))


def test_single_seed_has_no_interval():
    result = make_result({"none": [20.0], "iccr": [19.0]}, is_cub=True)
    assert result.differences[0].interval is None
    assert "| Paper's IS | 4.75 ± 0.16 | 5.51 ± 0.05 |" in format_markdown(result)
    assert "may be chance" in format_markdown(result)


def test_latex_escapes_method_names():
    latex = format_latex(make_result({"none": [1.0, 2.0], "my_term": [1.0, 3.0]}, is_cub=False))
    assert r"my\_term minus Plain StackGAN" in latex
    assert r"\toprule" in latex
