"""The power simulation and `survey plan`."""

import json

import pytest

from survey.analysis.power import SimulationConfig, estimate_rejection_rates


def test_false_positive_rate_with_caption_effects_is_near_five_percent():
    rates = estimate_rejection_rates(SimulationConfig(21, 20, 20, 0.3, 1.0), 0.5, run_count=1500)
    assert 0.03 < rates.clustered < 0.075
    assert rates.binomial > 0.25


@pytest.mark.parametrize(("finisher_count", "dropout_count"), [(1, 6), (2, 8), (3, 10), (6, 15)])
def test_false_positive_rate_with_dropouts_is_at_most_six_percent(finisher_count, dropout_count):
    config = SimulationConfig(finisher_count, 100, 20, 1.0, 1.0, dropout_count)
    assert estimate_rejection_rates(config, 0.5, run_count=1500).clustered <= 0.06


@pytest.mark.parametrize(("training_count", "training_sd"), [(3, 0.25), (10, 0.5)])
def test_false_positive_rate_about_methods_is_at_most_six_percent(training_count, training_sd):
    config = SimulationConfig(21, 100, 20, 0.3, 1, 0, training_count, training_sd)
    rates = estimate_rejection_rates(config, 0.5, run_count=1500)
    assert rates.verdict <= 0.06 < 0.1 < rates.clustered


def test_plan_gains_power_with_trainings_and_loses_it_with_comparisons(run_command):
    def get_power(*options):
        return json.loads(run_command("plan", "--runs", 200, "--json", *options))["power"][
            "verdict"
        ]

    assert get_power("--trainings", 10) > get_power("--trainings", 3) + 0.2
    assert get_power("--comparisons", 10) < get_power() - 0.15


def test_plan_with_more_captions_reports_more_power(run_command):
    powers = [
        json.loads(run_command("plan", "--captions", count, "--runs", 200, "--json"))["power"]
        for count in (20, 100)
    ]
    assert powers[1]["clustered"] > powers[0]["clustered"] + 0.2


def test_plan_prints_a_table(run_command):
    assert "Power at 70.0%" in run_command("plan", "--rate", 0.7, "--runs", 10)


@pytest.mark.parametrize(
    ("option", "value"),
    [("--rate", 59), ("--raters", 1), ("--pairs", 101), ("--caption-sd", -1), ("--trainings", 0)],
)
def test_plan_with_invalid_option_names_it(run_command, option, value):
    with pytest.raises(SystemExit, match=f"{option}.*{value}"):
        run_command("plan", option, value)
