"""Power and false-positive rate of a two-arm design, by simulation."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from stackgan.errors import InputError
from survey.analysis import stats
from survey.analysis.comparisons import DecidedVotes

MAX_SIMULATED_VOTES = 200_000_000  # over all runs
MAX_STANDARD_DEVIATION = 10
MAX_DROPOUT_PAIRS = 3
MAX_TRAINING_COUNT = 100


@dataclass(frozen=True)
class SimulationConfig:
    """A logistic model with random effects for raters, captions and trainings, in logits.

    Attributes:
        dropout_count: Additional raters, who each answer 1 to MAX_DROPOUT_PAIRS pairs.
        training_count: Trainings an arm. Training k of one arm meets training k of the other.
        training_sd: The SD of one training. Two trainings differ by sqrt(2) times as much.
        comparison_count: Comparisons that are corrected together. Each has `pairs_per_rater`.
    """

    rater_count: int
    caption_count: int
    pairs_per_rater: int
    rater_sd: float
    caption_sd: float
    dropout_count: int = 0
    training_count: int = 1
    training_sd: float = 0
    comparison_count: int = 1


@dataclass(frozen=True)
class RejectionRates:
    """The fraction of simulated studies in which each test is significant.

    Attributes:
        verdict: The clustered test or, with enough trainings, the test about the methods.
    """

    binomial: float
    clustered: float
    verdict: float


def _solve_intercept(rate: float, total_sd: float) -> float:
    """Return the logit whose mean probability is `rate`, under normal effects of `total_sd`."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)

    def compute_rate_error(intercept: float) -> float:
        return special.expit(intercept + total_sd * nodes) @ weights / weights.sum() - rate

    return float(optimize.brentq(compute_rate_error, -200, 200))


def _validate_simulation(config: SimulationConfig, rate: float, run_count: int) -> None:
    if min(config.rater_count + config.dropout_count, config.caption_count) < 2:
        raise InputError(
            f"--raters ({config.rater_count}) and --captions ({config.caption_count}) "
            "must be at least 2."
        )
    if not 1 <= config.pairs_per_rater <= config.caption_count:
        raise InputError(
            f"--pairs must be from 1 to --captions ({config.caption_count}), "
            f"not {config.pairs_per_rater}."
        )
    for option, count in ("--runs", run_count), ("--comparisons", config.comparison_count):
        if count < 1:
            raise InputError(f"{option} must be at least 1, not {count}.")
    if not 1 <= config.training_count <= MAX_TRAINING_COUNT:
        raise InputError(
            f"--trainings must be from 1 to {MAX_TRAINING_COUNT}, not {config.training_count}."
        )
    if not 0 < rate < 1:
        raise InputError(f"--rate must be between 0 and 1, such as 0.59, not {rate}.")
    for option, value in (
        ("--rater-sd", config.rater_sd),
        ("--caption-sd", config.caption_sd),
        ("--training-sd", config.training_sd),
    ):
        if not 0 <= value <= MAX_STANDARD_DEVIATION:
            raise InputError(f"{option} must be from 0 to {MAX_STANDARD_DEVIATION}, not {value}.")
    array_size = max(config.rater_count * config.pairs_per_rater, config.caption_count)
    if array_size * max(run_count, 100) > MAX_SIMULATED_VOTES:
        raise InputError(
            f"That would simulate over {MAX_SIMULATED_VOTES:,} votes. "
            "Lower --runs or the design's size."
        )


def _sample_trials(
    config: SimulationConfig, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return each vote's rater id and caption id. A rater's captions are consecutive."""
    finisher_sizes = np.full(config.rater_count, config.pairs_per_rater)
    dropout_sizes = rng.integers(1, MAX_DROPOUT_PAIRS + 1, config.dropout_count)
    sizes = np.concatenate([finisher_sizes, dropout_sizes])
    rater_ids = np.arange(len(sizes)).repeat(sizes)
    offsets = np.zeros_like(sizes)
    offsets[config.rater_count :] = rng.integers(config.caption_count, size=config.dropout_count)
    return rater_ids, (np.arange(len(rater_ids)) + offsets[rater_ids]) % config.caption_count


def _assign_trainings(config: SimulationConfig, vote_count: int) -> np.ndarray:
    """Cycle through the trainings, starting one later in each pass through the captions."""
    pass_indices, caption_indices = np.divmod(np.arange(vote_count), config.caption_count)
    return (pass_indices + caption_indices) % config.training_count


def estimate_rejection_rates(
    config: SimulationConfig, rate: float, run_count: int, seed: int = 0
) -> RejectionRates:
    """Simulate `run_count` studies of `config` in which the true preference rate is `rate`."""
    _validate_simulation(config, rate, run_count)
    rng = np.random.default_rng(seed % 2**64)
    training_pair_sd = math.sqrt(2) * config.training_sd
    total_sd = math.hypot(config.rater_sd, config.caption_sd, training_pair_sd)
    intercept = _solve_intercept(rate, total_sd)
    alpha = stats.SIGNIFICANCE_LEVEL / config.comparison_count  # Holm's strictest step
    rejection_counts = np.zeros(3)
    for _ in range(run_count):
        rater_ids, caption_ids = _sample_trials(config, rng)
        training_ids = _assign_trainings(config, len(rater_ids))
        rater_effects = rng.normal(0, config.rater_sd, config.rater_count + config.dropout_count)
        caption_effects = rng.normal(0, config.caption_sd, config.caption_count)
        logits = intercept + rater_effects[rater_ids] + caption_effects[caption_ids]
        if config.training_sd:
            logits += rng.normal(0, training_pair_sd, config.training_count)[training_ids]
        outcomes = rng.random(len(rater_ids)) < special.expit(logits)
        binomial = stats.run_binomial_test(outcomes.sum(), len(outcomes))
        votes = DecidedVotes(outcomes, rater_ids, caption_ids, (training_ids, training_ids))
        clustered = votes.clustered_test
        # The verdict is significant only if the clustered test is.
        verdict = votes.run_verdict_test() if clustered and clustered.p_value < alpha else None
        tests = binomial, clustered, verdict
        rejection_counts += [test is not None and test.p_value < alpha for test in tests]
    return RejectionRates(*(rejection_counts / run_count).tolist())
