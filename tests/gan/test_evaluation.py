"""The metrics, and the `evaluate` command."""

import json
import shutil

import numpy as np
import prdc
import pytest
import torch
from PIL import Image, ImageOps
from scipy import linalg
from torchmetrics.image.kid import poly_mmd

import stackgan
from stackgan.__main__ import main
from stackgan.evaluation import metrics
from stackgan.loading import get_bundled_checkpoint_directory

CUB_DIVERSITY = 70  # approximately


@pytest.fixture(scope="module")
def evaluation_directory(cub, tmp_path_factory):
    """Holds the scores of a copy of ICR, of a directory of its images, and of two trainings."""
    root = tmp_path_factory.mktemp("evaluation")
    model_path = str(shutil.copytree(get_bundled_checkpoint_directory() / "icr", root / "icr"))
    captions_path, images_path = str(root / "captions.txt"), str(root / "images")
    evaluate = ["evaluate", "--data", str(cub), "--samples", "6", "--trials", "2"]
    main([*evaluate, "--write-captions", captions_path])
    main(["generate", "--model", "icr", "--captions", captions_path, "--out", images_path])
    sources = [model_path, images_path, f"mixed={model_path},{model_path}"]
    main([*evaluate, *sources, "--store", "--out", str(root / "scores")])
    return root


@pytest.fixture(scope="module")
def scores(evaluation_directory):
    return json.loads((evaluation_directory / "scores/scores.json").read_text())


def test_inception_score_ranges_from_one_to_class_count():
    uniform_logits, confident_logits = torch.zeros(8, 4), 1000 * torch.eye(4).repeat(2, 1)
    assert metrics.compute_inception_score(uniform_logits) == pytest.approx(1)
    assert metrics.compute_inception_score(confident_logits) == pytest.approx(4)


def test_frechet_distance_matches_matrix_square_root_formula():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(50, 6)), rng.normal(size=(70, 6)) @ rng.normal(size=(6, 6)) + 1
    covariance_a, covariance_b = np.cov(a.T), np.cov(b.T)
    cross_term = linalg.sqrtm(covariance_a @ covariance_b).real
    mean_distance = ((a.mean(0) - b.mean(0)) ** 2).sum()
    expected = mean_distance + np.trace(covariance_a + covariance_b - 2 * cross_term)
    actual = metrics.compute_frechet_distance(torch.tensor(a), torch.tensor(b))
    assert actual == pytest.approx(expected)


@pytest.fixture
def fake_and_real_features(monkeypatch):
    monkeypatch.setattr(metrics, "CHUNK_SIZE", 64)
    rng = np.random.default_rng(0)
    return torch.tensor(0.7 * rng.normal(size=(200, 8)) + 0.5), torch.tensor(
        rng.normal(size=(200, 8))
    )


def test_kid_matches_torchmetrics(fake_and_real_features):
    fake, real = fake_and_real_features
    assert metrics.compute_kid(fake, real) == pytest.approx(poly_mmd(real, fake).item())


def test_precision_and_recall_match_prdc(fake_and_real_features):
    fake, real = fake_and_real_features
    expected = prdc.compute_prdc(real.numpy(), fake.numpy(), nearest_k=3)
    assert 0.1 < expected["recall"] < expected["precision"] < 1
    assert metrics.compute_manifold_coverage(fake, real) == expected["precision"]
    assert metrics.compute_manifold_coverage(real, fake) == expected["recall"]


@pytest.mark.parametrize(("truncation", "expected"), [(1, 0), (0, 2)])
def test_mode_collapse_is_detected_when_noise_is_zeroed(truncation, expected):
    model = stackgan.load("icr")
    captions = ["a red bird", "a small grey bird with a white belly"]
    groups = [model.generate([caption] * 4, truncation=truncation) for caption in captions]
    assert metrics.detect_mode_collapse(groups, CUB_DIVERSITY).collapsed_count == expected


def test_diversity_ignores_flips():
    image = Image.linear_gradient("L").rotate(90)
    assert metrics.compute_diversity([image, ImageOps.mirror(image)]) < 1


def test_r_precision_separates_matched_from_shuffled_captions():
    features, captions = torch.eye(40), [f"a bird w{index}" for index in range(40)]
    retriever = metrics.CaptionRetriever(features, [[caption] for caption in captions])
    assert retriever.compute_r_precision(features, captions) == 1
    assert retriever.compute_r_precision(features.roll(1, 0), captions) < 0.1


def test_model_and_its_image_directory_score_equally(scores):
    assert scores["icr"]["trials"] == scores["images"]["trials"]
    assert scores["icr"]["collapse"] == scores["images"]["collapse"]


def test_several_sources_are_separate_trainings(scores):
    assert scores["icr"]["trials_are"] == "noise draws"
    assert scores["mixed"]["trials_are"] == "separate trainings"
    assert len(scores["mixed"]["trials"]) == len(scores["icr"]["trials"]) == 2


def test_store_writes_scores_to_manifest(evaluation_directory, scores):
    stored = stackgan.load(evaluation_directory / "icr").manifest.scores
    assert stored.model_dump() == scores["icr"]


def test_report_has_table_figure_and_collapse_grid(evaluation_directory):
    assert "5.30 ± 0.15" in (evaluation_directory / "scores/scores.md").read_text()
    assert (evaluation_directory / "scores/scores.png").exists()
    assert (evaluation_directory / "scores/collapse-images.png").exists()


def test_write_captions_refuses_existing_file(cub, tmp_path):
    (tmp_path / "captions.txt").write_text("mine")
    with pytest.raises(SystemExit, match="exists"):
        main(["evaluate", "--data", str(cub), "--write-captions", str(tmp_path / "captions.txt")])
    assert (tmp_path / "captions.txt").read_text() == "mine"
