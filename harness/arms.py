"""Simulated votes between arms of known strength, each with several trainings."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import expit


def simulate_arm_votes(
    strengths: Mapping[str, float],
    rater_count: int = 30,
    caption_count: int = 50,
    training_count: int = 1,
    effect_sd: float = 0.3,
    training_sd: float = 0,
    seed: int = 0,
) -> pd.DataFrame:
    """Return 20 votes a rater, from a Bradley-Terry model with the log-scores `strengths`.

    Each arm has its own effect for each rater and caption (`effect_sd`) and for each training
    (`training_sd`), in logits. Training k of one arm meets training k of another.
    """
    rng = np.random.default_rng(seed)
    names = np.array(list(strengths), object)
    indices = np.arange(20 * rater_count)
    raters, captions = indices // 20, indices % caption_count
    trainings = rng.permutation(indices % training_count)
    left, right = rng.choice(list(permutations(range(len(names)), 2)), len(indices)).T
    base_logits = np.array(list(strengths.values()))
    logits = base_logits[left] - base_logits[right]
    for ids, deviation in (raters, effect_sd), (captions, effect_sd), (trainings, training_sd):
        effects = rng.normal(0, deviation, (ids.max() + 1, len(names)))
        logits = logits + effects[ids, left] - effects[ids, right]
    columns = {
        "rater": np.char.add("sim", raters.astype(str)),
        "caption": np.char.add("a bird, number ", captions.astype(str)),
        "left": names[left],
        "right": names[right],
        "choice": np.where(rng.random(len(indices)) < expit(logits), "left", "right"),
        "left_training": trainings,
        "right_training": trainings,
    }
    return pd.DataFrame(columns)
