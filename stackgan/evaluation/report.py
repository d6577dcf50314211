"""`python -m stackgan evaluate`: several models' scores as JSON, a table and a figure."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import TypeAdapter

from stackgan.errors import InputError
from stackgan.evaluation.evaluator import Evaluator
from stackgan.evaluation.sources import ImageSource
from stackgan.evaluation.storing import store_scores, validate_store
from stackgan.files import atomic_write
from stackgan.image_ops import make_image_grid
from stackgan.loading import get_bundled_checkpoint_directory, load
from stackgan.manifest import MANIFEST_FILENAME, RUN_MANIFEST_FILENAME, ModelManifest
from stackgan.model import Model
from stackgan.names import DISPLAY_NAMES
from stackgan.score_table import PAPER_INCEPTION_SCORES, format_score_table
from stackgan.scores import Scores

PANEL_TITLES = {
    "fid": "FID (lower is better)",
    "fd_dinov2": "FD-DINOv2 (lower is better)",
    "r_precision": "R-precision",
    "inception_score": "Inception Score",
}

type OpenEntries = dict[str, list[Model | Path]]  # a path is a directory of images


def parse_entries(entries: list[str]) -> dict[str, list[str]]:
    """Map names to sources, for `entries` of the form SOURCE or NAME=SOURCE[,SOURCE...]."""
    sources_by_name = {}
    for entry in entries:
        match = None if Path(entry).exists() else re.fullmatch(r"([\w.+ -]+)=(.+)", entry)
        name = match[1] if match else Path(entry).resolve().name
        if name in sources_by_name:
            raise InputError(f"Two entries are called {name}. Name them, as in mine={entry}.")
        sources_by_name[name] = match[2].split(",") if match else [entry]
    return sources_by_name


def _open_source(source: str) -> Model | Path:
    """Return the model that `source` names, or its path if it is a directory of images."""
    directory = Path(source)
    model_markers = MANIFEST_FILENAME, RUN_MANIFEST_FILENAME, "iccr"
    if not directory.is_dir() or any((directory / name).exists() for name in model_markers):
        return load(source)
    if source in DISPLAY_NAMES:
        raise InputError(
            f"{source} names both a bundled model and a directory. Write ./{source} for the "
            f"directory, or {get_bundled_checkpoint_directory() / source} for the model."
        )
    return directory


def open_entries(entries: list[str]) -> OpenEntries:
    """Open the sources of `entries`. See `parse_entries`."""
    return {name: list(map(_open_source, items)) for name, items in parse_entries(entries).items()}


def list_manifests(entries: OpenEntries) -> list[ModelManifest]:
    """Return the manifest of each model in `entries`."""
    return [
        item.manifest for items in entries.values() for item in items if isinstance(item, Model)
    ]


def _plot_metric(axes: Axes, metric: str, results: Mapping[str, Scores]) -> None:
    for row, (name, scores) in enumerate(results.items()):
        if (value := getattr(scores, metric)) is not None:
            sd = getattr(scores, f"{metric}_sd")
            axes.errorbar(value, row, xerr=sd, fmt="o", color="teal", label="Measured, ± SD")
        if metric == "inception_score" and scores.is_cub and name.lower() in PAPER_INCEPTION_SCORES:
            mean, sd = PAPER_INCEPTION_SCORES[name.lower()]
            axes.errorbar(mean, row + 0.2, xerr=sd, fmt="s", color="darkorange", label="The paper")
    first_scores = next(iter(results.values()))
    if (value := getattr(first_scores.real, metric, None)) is not None:
        axes.axvline(value, color="grey", linestyle="--", label=first_scores.real_label)
    labels = [DISPLAY_NAMES.get(name, name) for name in results]
    axes.set(title=PANEL_TITLES[metric], yticks=range(len(results)), yticklabels=labels)
    axes.set_ylim(len(results) - 0.5, -0.5)


def save_figure(results: Mapping[str, Scores], path: Path) -> None:
    """Write a figure of `results`, with a panel for each metric, to `path`."""
    figure = Figure(figsize=(12, 1.6 + 0.35 * len(results)), layout="constrained")
    panels = figure.subplots(1, len(PANEL_TITLES), sharey=True)
    for axes, metric in zip(panels, PANEL_TITLES, strict=True):
        _plot_metric(axes, metric, results)
    handles, labels = panels[-1].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def _format_report(results: Mapping[str, Scores]) -> str:
    notes = [
        f"- {name}: {len(scores.trials)} trial(s) of {scores.trials[0].sample_count:,} images, "
        f"as {scores.trial_type}."
        for name, scores in results.items()
    ]
    return "\n".join([format_score_table(results), "", *notes, ""])


def _select_stored_models(entries: OpenEntries, evaluator: Evaluator) -> dict[str, Model]:
    """Return the models of `entries` whose scores --store writes, and name the other entries."""
    models = {}
    for name, (first, *others) in entries.items():
        if isinstance(first, Model) and not others:
            validate_store(first, evaluator.reference.info)
            models[name] = first
    if not models:
        raise InputError("--store needs an entry that is one model, not images or a list.")
    for name in entries.keys() - models.keys():
        print(f"--store skips {name}, which is not one model.", file=sys.stderr)
    return models


def evaluate_entries(
    entries: OpenEntries, evaluator: Evaluator, output_directory: Path, should_store: bool
) -> str:
    """Score `entries` with `evaluator`, write the report to `output_directory`, and return it.

    With `should_store`, also write each single model's scores to its manifest.
    """
    stored_models = _select_stored_models(entries, evaluator) if should_store else {}
    captions = evaluator.sample_captions()
    sources_by_name = {
        name: [
            ImageSource.from_model(item, captions)
            if isinstance(item, Model)
            else ImageSource.from_directory(item)
            for item in items
        ]
        for name, items in entries.items()
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    results = {}
    for name, sources in sources_by_name.items():
        results[name], collapse_images = evaluator.evaluate(name, sources)
        if collapse_images:
            grid = make_image_grid(collapse_images, column_count=8, size=128)
            grid.save(output_directory / f"collapse-{name}.png")
        if name in stored_models:
            store_scores(stored_models[name], results[name])
    with atomic_write(output_directory / "scores.json") as path:
        path.write_bytes(TypeAdapter(dict[str, Scores]).dump_json(results, indent=1) + b"\n")
    report = _format_report(results)
    (output_directory / "scores.md").write_text(report)
    save_figure(results, output_directory / "scores.png")
    return report
