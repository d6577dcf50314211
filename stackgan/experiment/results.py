"""An experiment's statistics over trainings, as stored in results.json."""

import statistics
from collections.abc import Iterable, Mapping
from itertools import combinations

from scipy import stats

from stackgan.config import StoredModel
from stackgan.score_table import METRIC_FORMATS
from stackgan.scores import CollapseScores, ReferenceInfo, Scores


class MetricSummary(StoredModel):
    """One metric's `values`, in the order of the seeds. A single training has no `sd`."""

    values: list[float]
    mean: float
    sd: float | None


class MethodSummary(StoredModel):
    """The trainings of one regulariser. The collapse tests are summed over them."""

    name: str
    metrics: dict[str, MetricSummary]
    collapse: CollapseScores | None
    latent_collapse: CollapseScores | None


class Difference(StoredModel):
    """The mean of `metric` for `method` minus that for `baseline`, with its 95% interval."""

    method: str
    baseline: str
    metric: str
    mean: float
    interval: tuple[float, float] | None


class ExperimentResult(StoredModel):
    """Every method's scores over `seeds`, and the differences between each pair of methods."""

    seeds: list[int]
    preset: str
    init_source: str | None  # the model that every training started from
    images_seen: tuple[int, int]  # after that
    sample_count: int  # generated images per training
    reference: ReferenceInfo
    is_cub: bool
    methods: list[MethodSummary]
    differences: list[Difference]


def summarize_values(values: list[float]) -> MetricSummary:
    """Return the mean and sample standard deviation of `values`."""
    sd = statistics.stdev(values) if len(values) > 1 else None
    return MetricSummary(values=values, mean=statistics.mean(values), sd=sd)


def _sum_collapse(optional_tests: Iterable[CollapseScores | None]) -> CollapseScores | None:
    tests = [test for test in optional_tests if test]
    if not tests:
        return None
    return CollapseScores(
        collapsed_count=sum(test.collapsed_count for test in tests),
        caption_count=sum(test.caption_count for test in tests),
        diversity=statistics.mean(test.diversity for test in tests),
    )


def summarize_methods(scores_by_method: Mapping[str, list[Scores]]) -> list[MethodSummary]:
    """Summarize `scores_by_method`, which has one `Scores` per training."""
    summaries = []
    for name, all_scores in scores_by_method.items():
        values_by_metric = {
            metric: [getattr(scores, metric) for scores in all_scores] for metric in METRIC_FORMATS
        }
        metrics = {
            metric: summarize_values(values)
            for metric, values in values_by_metric.items()
            if None not in values
        }
        collapse = _sum_collapse(scores.collapse for scores in all_scores)
        latent_collapse = _sum_collapse(scores.latent_collapse for scores in all_scores)
        summaries.append(
            MethodSummary(
                name=name, metrics=metrics, collapse=collapse, latent_collapse=latent_collapse
            )
        )
    return summaries


def _compute_interval(differences: MetricSummary) -> tuple[float, float] | None:
    if differences.sd is None:
        return None
    count = len(differences.values)
    margin = stats.t.ppf(0.975, count - 1) * differences.sd / count**0.5
    return differences.mean - margin, differences.mean + margin


def compute_differences(methods: list[MethodSummary]) -> list[Difference]:
    """Compare each of `methods` with each earlier one, by a paired t interval over the seeds.

    Trainings with one seed share their initial weights and their batches, so they form a pair.
    """
    results = []
    for baseline, method in combinations(methods, 2):
        for metric in filter(baseline.metrics.__contains__, method.metrics):
            pairs = zip(method.metrics[metric].values, baseline.metrics[metric].values, strict=True)
            differences = summarize_values([value - base_value for value, base_value in pairs])
            results.append(
                Difference(
                    method=method.name,
                    baseline=baseline.name,
                    metric=metric,
                    mean=differences.mean,
                    interval=_compute_interval(differences),
                )
            )
    return results
