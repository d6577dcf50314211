"""A whole experiment: training, evaluation, the report and the study design."""

from collections import defaultdict
from pathlib import Path

from stackgan.data.dataset import read_dataset
from stackgan.errors import InputError
from stackgan.evaluation.evaluator import Evaluator
from stackgan.evaluation.reference import load_reference
from stackgan.evaluation.sources import ImageSource
from stackgan.evaluation.storing import store_scores, validate_store
from stackgan.experiment.grid import Training
from stackgan.experiment.report import write_report
from stackgan.experiment.results import ExperimentResult, compute_differences, summarize_methods
from stackgan.experiment.study_design import DESIGN_FILENAME, format_study_design
from stackgan.experiment.workers import run_trainings
from stackgan.manifest import ModelManifest, read_manifest
from stackgan.model import Model
from stackgan.scores import Scores


def _validate_equal_treatment(trainings: list[Training], manifests: list[ModelManifest]) -> None:
    """Raise an `InputError` if resumed `trainings` differ in more than regulariser and seed."""
    descriptions = {}
    for training, manifest in zip(trainings, manifests, strict=True):
        settings = manifest.config.model_dump(exclude={"reg", "seed"})
        settings["init"] = manifest.init and manifest.init.fingerprint[:12]
        descriptions[training.name] = settings | {"images seen": manifest.images_seen}
    first_name, expected = next(iter(descriptions.items()))
    for name, description in descriptions.items():
        key = next((key for key in expected if description[key] != expected[key]), None)
        if key is not None:
            raise InputError(
                f"{name} has {key} = {description[key]}, but {first_name} has {expected[key]}. "
                "Give the options that the experiment began with, and delete the run that differs."
            )


def _get_scores(training: Training, manifest: ModelManifest, evaluator: Evaluator) -> Scores:
    """Return the scores of `training`, which `evaluator` computes unless `manifest` has them."""
    scores = manifest.scores
    if (
        scores
        and scores.reference == evaluator.reference.info
        and [trial.sample_count for trial in scores.trials] == [evaluator.sample_count]
    ):
        return scores
    model = Model(training.run_directory)
    validate_store(model, evaluator.reference.info)
    source = ImageSource.from_model(model, evaluator.sample_captions())
    scores, _ = evaluator.evaluate(training.name, [source])
    store_scores(model, scores)
    return scores


def run_experiment(
    trainings: list[Training], output_directory: Path, job_count: int | None, sample_count: int
) -> ExperimentResult:
    """Run or resume `trainings`, `job_count` at a time, and score each on `sample_count` images.

    Write the report to `output_directory`, and a study design unless one is there.
    """
    data_directory = trainings[0].data_directory
    read_dataset(data_directory)  # downloads or rejects it once, and not in every worker
    run_trainings(trainings, job_count, output_directory / "logs")
    manifests = [read_manifest(training.run_directory) for training in trainings]
    _validate_equal_treatment(trainings, manifests)

    reference = load_reference(data_directory, manifests)
    evaluator = Evaluator(reference, sample_count, trial_count=1)
    scores_by_method = defaultdict(list)
    for training, manifest in zip(trainings, manifests, strict=True):
        scores_by_method[training.method].append(_get_scores(training, manifest, evaluator))
    methods = summarize_methods(scores_by_method)
    result = ExperimentResult(
        seeds=list(dict.fromkeys(training.seed for training in trainings)),
        preset=manifests[0].config.preset,
        init_source=manifests[0].init.source if manifests[0].init else None,
        images_seen=manifests[0].images_seen,
        sample_count=sample_count,
        reference=reference.info,
        is_cub=scores_by_method[trainings[0].method][0].is_cub,
        methods=methods,
        differences=compute_differences(methods),
    )
    write_report(result, output_directory)

    if len(methods) > 1:
        model = Model(trainings[0].run_directory)
        design = format_study_design(trainings, reference, model, output_directory)
        _write_design(design, output_directory / DESIGN_FILENAME)
    return result


def _write_design(design: str, path: Path) -> None:
    """Write `design` to `path`, or beside it if that file, which users edit, has other content."""
    if path.exists() and path.read_text() != design:
        new_path = path.with_stem(f"{path.stem}-new")
        print(f"Kept {path}, which differs from this experiment's design in {new_path}.")
        path = new_path
    path.write_text(design)
