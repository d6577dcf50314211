"""Which model the stored scores favour, in sentences for the About tab."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from stackgan.names import COMPARED_NAMES, get_display_name
from stackgan.scores import Scores

# Trials that differ only in their noise understate how much separate trainings differ.
MIN_RELATIVE_GAP = 0.1
MIN_GAP_IN_SDS = 2


@dataclass(frozen=True)
class Metric:
    """The field `name` of `Scores`. `sign` is 1 if higher is better, and -1 if lower is."""

    name: str
    label: str
    sign: int

    def get_signed_mean(self, scores: Scores) -> float:
        return self.sign * getattr(scores, self.name)

    def is_clearly_better(self, scores: Scores, other: Scores) -> bool:
        """Return whether the lead of `scores` over `other` exceeds both thresholds."""
        mean, other_mean = self.get_signed_mean(scores), self.get_signed_mean(other)
        sd = math.hypot(*(getattr(entry, f"{self.name}_sd") or 0 for entry in (scores, other)))
        relative_threshold = MIN_RELATIVE_GAP * max(abs(mean), abs(other_mean))
        return mean - other_mean > max(relative_threshold, MIN_GAP_IN_SDS * sd)


METRICS = (
    Metric("fid", "FID", -1),
    Metric("fd_dinov2", "FD-DINOv2", -1),
    Metric("r_precision", "R-precision", 1),
    Metric("inception_score", "Inception Score", 1),
)


@dataclass(frozen=True)
class Conclusion:
    """A `headline` about two models, and `details` about all."""

    headline: str
    details: str = ""


def _join_labels(labels: list[str]) -> str:
    return f"{', '.join(labels[:-1])} and {labels[-1]}" if labels[1:] else labels[0]


def _describe_pair(pair: Mapping[str, Scores], metrics: list[Metric]) -> str:
    first, second = pair
    leads = []
    for name, other in (first, second), (second, first):
        labels = [m.label for m in metrics if m.is_clearly_better(pair[name], pair[other])]
        if labels:
            leads.append(
                f"{get_display_name(name)} did better than {get_display_name(other)} "
                f"on {_join_labels(labels)}."
            )
    level = f"{get_display_name(first)} and {get_display_name(second)} are level."
    return " ".join(leads) or level


def _describe_all(scored: Mapping[str, Scores], metrics: list[Metric]) -> str:
    """Name the best of `scored` on each of `metrics`, and say so if no gap is clear."""
    labels_by_name: dict[str, list[str]] = {}
    for metric in metrics:
        best = max(scored, key=lambda name: metric.get_signed_mean(scored[name]))
        labels_by_name.setdefault(best, []).append(metric.label)
    sentences = [
        f"{get_display_name(name)} has the best {_join_labels(labels)}."
        for name, labels in labels_by_name.items()
    ]
    has_clear_gap = any(
        metric.is_clearly_better(scores, other)
        for metric in metrics
        for scores in scored.values()
        for other in scored.values()
    )
    if not has_clear_gap:
        sentences.insert(0, "Every gap between the models is small enough to be luck.")
    return " ".join(sentences)


def compare_models(scores_by_name: Mapping[str, Scores | None]) -> Conclusion:
    """Compare ICR with ICCR if `scores_by_name` has both, or else the two with the best FID."""
    scored = {name: scores for name, scores in scores_by_name.items() if scores}
    if len(scored) < 2:
        return Conclusion("These models have not been compared.", "Fewer than two have scores.")
    protocols = {
        (scores.trials[0].sample_count, round(scores.real.inception_score, 1))
        for scores in scored.values()
    }
    if len(protocols) > 1:
        return Conclusion(
            "These models cannot be ranked.", "They were scored on different sets of photos."
        )
    metrics = [
        metric
        for metric in METRICS
        if all(getattr(scores, metric.name) is not None for scores in scored.values())
    ]
    names = list(COMPARED_NAMES)
    if not set(names) <= set(scored):
        names = sorted(scored, key=lambda name: scored[name].fid)[:2]
    headline = _describe_pair({name: scored[name] for name in names}, metrics)
    return Conclusion(headline, _describe_all(scored, metrics))
