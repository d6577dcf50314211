"""Per-rater quality metrics, and the exclusion rules that use them."""

import numpy as np
import pandas as pd

from survey.design import Design, ExclusionRules
from survey.models import ATTENTION_CHECK_ARM, CHOICES, Choice

MIN_SIDE_SAMPLE_SIZE = 10  # with fewer choices, a run on one side is no evidence


def is_attention_check(answers: pd.DataFrame) -> pd.Series:
    """Return a mask of the rows of `answers` that are attention checks."""
    left_is_blurred = answers["left_arm"] == ATTENTION_CHECK_ARM
    return left_is_blurred | (answers["right_arm"] == ATTENTION_CHECK_ARM)


def compute_rater_metrics(
    raters: pd.DataFrame, answers: pd.DataFrame, design: Design
) -> pd.DataFrame:
    """Return `raters` with the columns answered, finished, failed_checks, median_ms, same_side.

    It also has last_active, a timestamp, and duration_seconds, from consent until then.
    `answers` holds the answered trials of a study with `design`.
    """
    is_check = is_attention_check(answers)
    checks = answers[is_check]
    votes = answers[~is_check]

    answered_counts = answers.groupby("rater").size().reindex(raters.index, fill_value=0)
    correct_choices = (checks["left_arm"] == ATTENTION_CHECK_ARM).astype(int)  # 1 is right
    failed_counts = (checks["choice"] != correct_choices).groupby(checks["rater"]).sum()
    sides = votes[votes["choice"] != CHOICES.index(Choice.TIE)].groupby("rater")["choice"]
    same_side_rates = 0.5 + (sides.mean() - 0.5).abs()
    same_side_rates = same_side_rates[sides.size() >= MIN_SIDE_SAMPLE_SIZE]
    last_answered = answers.groupby("rater")["answered_ms"].max().reindex(raters.index) / 1000
    return raters.assign(
        last_active=last_answered.fillna(raters["started"]),
        duration_seconds=last_answered - raters["started"],
        answered=answered_counts,
        finished=answered_counts == design.trial_count,
        failed_checks=failed_counts.reindex(raters.index, fill_value=0),
        median_ms=votes.groupby("rater")["response_ms"].median().reindex(raters.index),
        same_side=same_side_rates.reindex(raters.index, fill_value=0),
    )


def get_exclusion_reasons(metrics: pd.DataFrame, rules: ExclusionRules) -> pd.Series:
    """Return the first of `rules` that each rater in `metrics` violates, or ""."""
    violations = {
        "failed attention checks": metrics["failed_checks"] > rules.max_failed_checks,
        "too fast": metrics["median_ms"] < rules.min_median_ms,
        "kept to one side": metrics["same_side"] > rules.max_same_side,
        "unfinished": ~metrics["finished"] & ~metrics["withdrawn"] & rules.unfinished,
    }
    return pd.Series(np.select(list(violations.values()), list(violations), ""), metrics.index)
