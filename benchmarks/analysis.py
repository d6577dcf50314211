"""Time and peak memory of `survey analyze` on simulated votes, and its error rates."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import survey
from benchmarks.common import print_result
from harness.arms import simulate_arm_votes
from survey.analysis.power import SimulationConfig, estimate_rejection_rates
from survey.design import Arm, Design
from survey.models import ImageKey
from survey.storage.engine import create_engine
from survey.storage.studies import insert_study

PAIRS_PER_RATER = 20
CAPTION_COUNT = 100
RUN_COUNT = 20_000
ANALYSIS_RUN_COUNT = 1000  # for simulations that run the whole analysis
ARM_STRENGTHS = {"a": 0.5, "b": 0.2, "c": 0.0}
# Raters, captions, and the SD of a training.
TRAINING_DESIGNS = [(21, 100, 0.25), (100, 100, 0.25), (21, 20, 0.5), (100, 20, 0.1)]
FINISHER_AND_DROPOUT_COUNTS = [(1, 6), (2, 8), (3, 10), (6, 15), (21, 21)]
# A child inherits its parent's peak memory, so a small intermediate process launches the command.
LAUNCHER_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def write_database(path: Path, rater_count: int) -> None:
    arms = {name: Arm(folder=[f"{name}{index}" for index in range(3)]) for name in ARM_STRENGTHS}
    captions = [f"bird {index}" for index in range(CAPTION_COUNT)]
    design = Design(name="simulated", arms=arms, captions=captions)
    engine = create_engine(path)
    keys = [ImageKey(*indices) for indices in np.ndindex(CAPTION_COUNT, len(arms), 3)]
    names = {key: f"{key.caption}.png" for key in keys}
    study = insert_study(engine, design, {}, dict.fromkeys(keys, b""), names)
    rater_rows = [(index, study.id, str(index), str(index)) for index in range(rater_count)]
    samples = np.random.default_rng(0).integers([3, 2], size=(PAIRS_PER_RATER * rater_count, 2))
    trial_rows = []
    for index, (left_arm, side) in enumerate(samples.tolist()):
        rater_id, position = divmod(index, PAIRS_PER_RATER)
        choice = ("left", "right")[side]
        trial_rows.append(
            (
                rater_id,
                position,
                index % CAPTION_COUNT,
                left_arm,
                (left_arm + 1) % 3,
                choice,
                index % 3,
            )
        )
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "INSERT INTO raters VALUES (?, ?, ?, ?, 0, NULL, NULL, NULL, NULL, 0, 0, NULL)",
            rater_rows,
        )
        connection.exec_driver_sql(
            "INSERT INTO trials VALUES (?, ?, 0, ?, ?, ?, ?, 900, 800, 600, 0, ?, 0, 0)", trial_rows
        )
    engine.dispose()


def measure_analyze_command(source: Path) -> str:
    command = [sys.executable, "-m", "survey", "analyze", str(source), "--json"]
    started_at = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", LAUNCHER_SCRIPT, *command])
    seconds = time.perf_counter() - started_at
    cpu_seconds, peak_kilobytes = map(float, output.split())
    return f"{seconds:.1f} s ({cpu_seconds:.1f} s of CPU), {peak_kilobytes / 1000:.0f} MB"


def measure_speed() -> None:
    with tempfile.TemporaryDirectory() as directory:
        for rater_count in 21, 5000, 50_000:
            csv_path = Path(directory, f"{rater_count}.csv")
            json_lines_path, database_path = map(csv_path.with_suffix, (".jsonl", ".db"))
            votes = simulate_arm_votes(ARM_STRENGTHS, rater_count, CAPTION_COUNT, training_count=3)
            votes.to_csv(csv_path, index=False)
            votes.to_json(json_lines_path, orient="records", lines=True)
            write_database(database_path, rater_count)
            for source in csv_path, json_lines_path, database_path:
                label = f"{PAIRS_PER_RATER * rater_count:,} votes, {source.suffix}"
                print_result(label, measure_analyze_command(source))


def print_rejection_rates(label: str, config: SimulationConfig, rate: float = 0.5) -> None:
    rates = estimate_rejection_rates(config, rate, RUN_COUNT)
    print_result(label, ", ".join(f"{name} {value:.1%}" for name, value in vars(rates).items()))


def measure_error_rates() -> None:
    for caption_count in 20, 100:
        for caption_sd in 0, 0.5, 1:
            config = SimulationConfig(21, caption_count, PAIRS_PER_RATER, 0.3, caption_sd)
            label = f"{caption_count} captions of SD {caption_sd}"
            print_rejection_rates(f"False positives, {label}", config)
            print_rejection_rates(f"Power at 59%, {label}", config, rate=0.59)
        for finisher_count, dropout_count in FINISHER_AND_DROPOUT_COUNTS:
            config = SimulationConfig(
                finisher_count, caption_count, PAIRS_PER_RATER, 1, 1, dropout_count
            )
            label = f"{caption_count} captions, {finisher_count} + {dropout_count} dropouts"
            print_rejection_rates(f"False positives, {label}", config)


def measure_training_error_rates() -> None:
    for training_count in 3, 5, 10:
        for rater_count, caption_count, training_sd in TRAINING_DESIGNS:
            config = SimulationConfig(
                rater_count,
                caption_count,
                PAIRS_PER_RATER,
                rater_sd=0.3,
                caption_sd=1,
                training_count=training_count,
                training_sd=training_sd,
            )
            label = (
                f"{training_count} trainings of SD {training_sd}, {rater_count} x {caption_count}"
            )
            print_rejection_rates(f"False positives, {label}", config)
            if training_sd == 0.25:
                print_rejection_rates(f"Power at 59%, {label}", config, rate=0.59)


def measure_three_arm_error_rates() -> None:
    """Run the whole analysis on equal arms, whose true scores are then known exactly."""
    strengths = dict.fromkeys(ARM_STRENGTHS, 0.0)
    true_score = 1 / len(strengths)
    for caption_count, training_count, training_sd in (
        (20, 1, 0),
        (100, 1, 0),
        (100, 3, 0.25),
        (100, 10, 0.25),
    ):
        is_covered, has_false_positive = [], []
        for seed in range(ANALYSIS_RUN_COUNT):
            result = survey.analyze(
                simulate_arm_votes(
                    strengths, 30, caption_count, training_count, 0.5, training_sd, seed
                )
            )
            intervals = [item.ci for item in result.questions[0].ranking]
            is_covered += [low <= true_score <= high for low, high in intervals]
            has_false_positive.append(any(item.preferred for item in result.comparisons))
        print_result(
            f"Three arms, {caption_count} captions, {training_count} trainings",
            f"score coverage {np.mean(is_covered):.1%}, "
            f"any false positive {np.mean(has_false_positive):.1%}",
        )


def main() -> None:
    measurements = {
        "speed": measure_speed,
        "errors": measure_error_rates,
        "trainings": measure_training_error_rates,
        "arms": measure_three_arm_error_rates,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=measurements, help="(default: all)")
    for name in parser.parse_args().names or measurements:
        measurements[name]()


if __name__ == "__main__":
    main()
