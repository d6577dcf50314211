"""What the About tab concludes from scores, and claims about training."""

import pytest

from stackgan.demo.comparison import compare_models
from stackgan.demo.page import format_about
from stackgan.loading import get_bundled_checkpoint_directory
from stackgan.manifest import InitialModel, read_manifest
from stackgan.scores import RealScores, Scores, TrialScores

MEANS = {"fid": 20, "fd_dinov2": 700, "r_precision": 0.1, "inception_score": 4}
SCORES = Scores(
    **MEANS,
    **{f"{name}_sd": None for name in MEANS},
    trial_type="noise draws",
    collapse=None,
    trials=[TrialScores(sample_count=3000, **MEANS)],
    real=RealScores(inception_score=5, r_precision=0.2),
)
MANIFEST = read_manifest(get_bundled_checkpoint_directory() / "icr").model_copy(
    update={"init": None, "scores": None}
)
INIT = InitialModel(source="old", fingerprint="0", reg="none", total_images_seen=(1000, 500))


@pytest.mark.parametrize(
    ("icr_update", "expected"),
    [
        ({"fid": 19}, "ICR and ICCR are level."),
        ({"fid": 15, "fid_sd": 3}, "ICR and ICCR are level."),
        ({"fid": 15}, "ICR did better than ICCR on FID."),
        ({"fid": 25, "r_precision": None}, "ICCR did better than ICR on FID."),
        (
            {"fid": 15, "r_precision": 0.05},
            "ICR did better than ICCR on FID. ICCR did better than ICR on R-precision.",
        ),
        ({"trials": [TrialScores(sample_count=50, **MEANS)]}, "These models cannot be ranked."),
    ],
)
def test_headline_follows_the_scores(icr_update, expected):
    scores = {"icr": SCORES.model_copy(update=icr_update), "iccr": SCORES}
    assert compare_models(scores).headline == expected


def test_third_model_with_a_clear_lead_is_named():
    scores = {"icr": SCORES, "iccr": SCORES, "mine": SCORES.model_copy(update={"fid": 10})}
    details = compare_models(scores).details
    assert details.startswith("mine has the best FID.")
    assert "luck" not in details


def test_unscored_models_are_not_compared():
    html = format_about({"mine": MANIFEST}, is_bundled=False)
    assert "have not been compared" in html
    assert "CUB" not in html


@pytest.mark.parametrize(
    ("config_update", "manifest_update", "expected"),
    [
        ({}, {}, True),
        ({"seed": 99}, {}, False),
        ({"dataset_fingerprint": "other"}, {}, False),
        ({}, {"total_images_seen": (1, 1)}, False),
        ({}, {"init": INIT}, False),
    ],
)
def test_equal_training_is_claimed_only_if_manifests_agree(
    config_update, manifest_update, expected
):
    config = MANIFEST.config.model_copy(update={"reg": "iccr"} | config_update)
    other = MANIFEST.model_copy(update={"config": config} | manifest_update)
    html = format_about({"icr": MANIFEST, "iccr": other}, is_bundled=True)
    assert ("Only the regulariser differs" in html) == expected


def test_warm_start_is_stated():
    html = format_about({"icr": MANIFEST.model_copy(update={"init": INIT})}, is_bundled=True)
    assert "Of those, 1,000 and 500" in html
