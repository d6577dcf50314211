"""The state of a running study. It has no win rates, so that watching it cannot bias stopping."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survey.design import Design
from survey.models import IDLE_TIMEOUT_SECONDS, StudyVotes

DROP_OUT_BIN_COUNT = 4


@dataclass(frozen=True)
class Quartiles:
    """The 25th, 50th and 75th percentiles of a time, in seconds."""

    lower: float
    median: float
    upper: float


@dataclass(frozen=True)
class Overview:
    """Counts of raters and votes. The vote counts leave out excluded raters.

    Attributes:
        active: Unfinished raters who acted within IDLE_TIMEOUT_SECONDS.
        dropped_out: The other unfinished raters, who may still return.
        exclusions: Finished raters, by the reason for their exclusion.
        drop_outs: Raters who dropped out, by the range of pairs that they answered.
        failed_checks: Raters who have voted, by their number of failed attention checks.
        caption_votes: The votes on each of the design's captions.
        comparison_votes: For each pair of arms, the votes on each training.
        duration: The time that finished raters took.
        response_time: The time per vote.
    """

    started: int
    finished: int
    active: int
    dropped_out: int
    withdrawn: int
    exclusions: dict[str, int]
    drop_outs: dict[str, int]
    failed_checks: dict[int, int]
    caption_votes: list[int]
    comparison_votes: dict[tuple[str, str], list[int]]
    duration: Quartiles | None
    response_time: Quartiles | None


def _compute_quartiles(seconds: pd.Series) -> Quartiles | None:
    return None if seconds.empty else Quartiles(*seconds.quantile([0.25, 0.5, 0.75]))


def _count_drop_outs(answered_counts: pd.Series, trial_count: int) -> dict[str, int]:
    counts = {"none": int((answered_counts == 0).sum())}
    for values in np.array_split(np.arange(1, trial_count), DROP_OUT_BIN_COUNT):
        if len(values):
            label = f"{values[0]} to {values[-1]}" if len(values) > 1 else str(values[0])
            counts[label] = int(answered_counts.isin(values).sum())
    return counts


def _count_comparison_votes(
    table: pd.DataFrame, design: Design
) -> dict[tuple[str, str], list[int]]:
    names = list(design.arms)
    trainings = np.maximum(table.get("left_training", 0), table.get("right_training", 0))
    counts = np.zeros((len(names), len(names), max(design.training_counts)), int)
    np.add.at(counts, (table["left"].cat.codes, table["right"].cat.codes, trainings), 1)
    votes_by_arms = {}
    for first, second in design.arm_pairs:
        training_count = max(design.training_counts[first], design.training_counts[second])
        totals = counts[first, second] + counts[second, first]
        votes_by_arms[names[first], names[second]] = totals[:training_count].tolist()
    return votes_by_arms


def compute_overview(votes: StudyVotes) -> Overview:
    """Return the current overview of the study that `votes` belong to."""
    design, sessions = votes.study.design, votes.sessions
    finished = sessions[sessions["finished"]]
    unfinished = sessions[~sessions["finished"] & ~sessions["withdrawn"]]
    dropped_out = unfinished[unfinished["last_active"] <= time.time() - IDLE_TIMEOUT_SECONDS]
    failed_counts = sessions.loc[sessions["answered"] > 0, "failed_checks"]
    table = votes.table[votes.table["excluded"] == ""]
    return Overview(
        started=len(sessions),
        finished=len(finished),
        active=len(unfinished) - len(dropped_out),
        dropped_out=len(dropped_out),
        withdrawn=int(sessions["withdrawn"].sum()),
        exclusions=finished.loc[finished["excluded"] != "", "excluded"].value_counts().to_dict(),
        drop_outs=_count_drop_outs(dropped_out["answered"], design.trial_count),
        failed_checks=failed_counts.value_counts().sort_index().to_dict(),
        caption_votes=table["caption"].value_counts(sort=False).tolist(),
        comparison_votes=_count_comparison_votes(table, design),
        duration=_compute_quartiles(finished["duration_seconds"]),
        response_time=_compute_quartiles(table["response_ms"] / 1000),
    )
