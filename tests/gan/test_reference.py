"""The held-out split, the choice of real images, and `evaluate --store`'s checks."""

import shutil

import pytest

import stackgan
from stackgan import InputError
from stackgan.__main__ import main
from stackgan.data.cache import compute_fingerprint
from stackgan.data.dataset import read_dataset
from stackgan.data.splits import split_records
from stackgan.evaluation import storing
from stackgan.evaluation.reference import load_reference
from stackgan.loading import get_bundled_checkpoint_directory
from stackgan.score_table import format_score_table


@pytest.fixture(scope="module")
def model():
    return stackgan.load("none")


@pytest.fixture
def dataset(tmp_path):
    """Twenty distinct files, and a copy of each. They are never decoded."""
    for index in range(40):
        (tmp_path / f"{index}.png").write_text(str(index % 20))
        (tmp_path / f"{index}.txt").write_text("a bird")
    return tmp_path


def make_manifest(model, dataset, holdout_fraction):
    """Return the manifest of a model that was trained on `dataset` with `holdout_fraction`."""
    records = split_records(read_dataset(dataset), holdout_fraction).training
    update = {
        "holdout_fraction": holdout_fraction,
        "dataset_fingerprint": compute_fingerprint(records),
    }
    config = model.manifest.config.model_copy(update=update)
    return model.manifest.model_copy(update={"config": config})


def test_split_keeps_copies_together(dataset):
    training, held_out = split_records(read_dataset(dataset), 0.1)
    assert (len(training), len(held_out)) == (36, 4)
    training_contents = {record.path.read_text() for record in training}
    assert not training_contents & {record.path.read_text() for record in held_out}


@pytest.mark.parametrize(
    ("fractions", "split", "image_count"),
    [([0.25], "held-out", 10), ([0.25, 0.1], "held-out", 4), ([0.25, 0], "training", 40)],
)
def test_reference_is_what_no_model_trained_on(model, dataset, fractions, split, image_count):
    manifests = [make_manifest(model, dataset, fraction) for fraction in fractions]
    reference = load_reference(dataset, [*manifests, model.manifest])
    assert (reference.info.split, len(reference.records)) == (split, image_count)
    if split == "held-out":
        for fraction in fractions:
            training = split_records(read_dataset(dataset), fraction).training
            assert not [record for record in reference.records if record in training]


def test_reference_of_unrelated_dataset_is_all_of_it(model, dataset):
    assert str(load_reference(dataset, [model.manifest]).info).startswith("all 40 images of ")


def test_table_names_other_data_and_omits_paper(model, dataset):
    info = load_reference(dataset, [make_manifest(model, dataset, 0)]).info
    scores = model.manifest.scores.model_copy(update={"reference": info, "is_cub": False})
    table = format_score_table({"none": scores})
    assert "Real training images" in table
    assert "Paper" not in table
    assert "4.75 ± 0.16" in format_score_table({"none": model.manifest.scores})


def test_store_refuses_to_replace_scores_from_other_data(dataset, tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "mine"
    shutil.copytree(get_bundled_checkpoint_directory() / "none", directory)
    with pytest.raises(SystemExit, match="would replace with scores from all 40 images"):
        main(["evaluate", str(directory), "--data", str(dataset), "--store"])


def test_store_refuses_hub_cache(model, cub, monkeypatch):
    monkeypatch.setattr(storing, "HF_HUB_CACHE", str(model.directory.parent))
    with pytest.raises(InputError, match="Hub's cache"):
        storing.validate_store(model, load_reference(cub, []).info)


def test_store_refuses_when_nothing_would_be_stored(cub, dataset):
    with pytest.raises(SystemExit, match="needs an entry that is one model"):
        main(["evaluate", str(dataset), "both=icr,iccr", "--data", str(cub), "--store"])
