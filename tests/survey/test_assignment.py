"""Assignment of captions, arms and sides."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survey.assignment import TrialAssigner, derive_practice_trial
from survey.design import Arm, Design
from survey.sessions import SessionService
from tests.survey.helpers import (
    TOKEN_A,
    TOKEN_B,
    TOKEN_C,
    create_service,
    finish_session,
    make_token,
    mark_idle,
    read_trials,
)


def create_assigner(arm_count=2, caption_count=100, seed=0, training_count=1, **design_fields):
    arms = {f"model{index}": Arm(folder=["images"] * training_count) for index in range(arm_count)}
    captions = [str(index) for index in range(caption_count)]
    design = Design(name="study", arms=arms, captions=captions, **design_fields)
    return TrialAssigner(design, random.Random(seed))


@given(st.integers(2, 4), st.integers(1, 12), st.integers(0, 9), st.integers(0, 3), st.integers())
def test_each_rater_gets_distinct_captions_and_balanced_sides(
    arm_count, pair_count, spare_count, check_count, seed
):
    assigner = create_assigner(
        arm_count,
        pair_count + spare_count,
        seed,
        pairs=pair_count,
        attention_checks=check_count,
        questions=["clarity", "match"],
    )
    for _ in range(5):
        trials = assigner.assign_trials()
        assert len(trials) == 2 * pair_count + check_count
        judged = [trial for trial in trials if not trial.is_attention_check]
        for question in 0, 1:
            block = [trial for trial in judged if trial.question == question]
            sides = Counter((trial.left_arm, trial.right_arm) for trial in block)
            assert len({trial.caption for trial in block}) == pair_count
            assert all(abs(count - sides[arms[::-1]]) <= 1 for arms, count in sides.items())


@pytest.mark.parametrize(("caption_count", "pair_count"), [(100, 20), (20, 20), (37, 9), (21, 21)])
def test_captions_are_covered_evenly_on_both_sides(caption_count, pair_count):
    assigner = create_assigner(caption_count=caption_count, pairs=pair_count)
    counts = Counter()
    sequences = set()
    for _ in range(50):
        trials = assigner.assign_trials()
        sequences.add(tuple(trials))
        counts.update((trial.caption, trial.left_arm) for trial in trials)
        side_counts = [(counts[caption, 0], counts[caption, 1]) for caption in range(caption_count)]
        totals = list(map(sum, side_counts))
        assert max(totals) - min(totals) <= 1
        assert all(abs(left - right) <= 1 for left, right in side_counts)
    assert len(sequences) == 50


@given(st.integers(1, 8), st.integers(0, 6), st.integers(0, 4), st.integers(0, 2**52))
def test_checks_and_practice_use_spare_captions(pair_count, spare_count, check_count, seed):
    assigner = create_assigner(
        2, pair_count + spare_count, seed, pairs=pair_count, attention_checks=check_count
    )
    trials = assigner.assign_trials()
    judged = {trial.caption for trial in trials if not trial.is_attention_check}
    blurred = {trial.caption for trial in trials if trial.is_attention_check}
    blurred.add(derive_practice_trial(assigner.design, trials, seed).caption)
    assert len(blurred - judged) == min(check_count + 1, spare_count)
    assert not (spare_count and blurred & judged)


def read_captions(service, token):
    return {trial.caption for trial in read_trials(service, token)}


def test_captions_of_an_idle_session_are_assigned_again(database):
    service = create_service(database, pairs=2)
    for token in TOKEN_A, TOKEN_B, TOKEN_C:
        service.start_session(token, "browser")
    mark_idle(service, TOKEN_B)
    SessionService(service.engine, service.study).start_session(make_token(1), "browser")
    assert read_captions(service, make_token(1)) == read_captions(service, TOKEN_B)


@pytest.mark.parametrize("caption_count", [4, 20])
@pytest.mark.parametrize("leavers_per_finisher", [1, 3])
def test_abandoned_sessions_leave_votes_even_and_sides_balanced(
    database, caption_count, leavers_per_finisher
):
    service = create_service(database, captions=[str(index) for index in range(caption_count)])
    tokens = map(make_token, itertools.count())
    counts = np.zeros((caption_count, 2), int)  # votes by caption and left arm
    for _ in range(10):
        for token in itertools.islice(tokens, leavers_per_finisher):
            service.start_session(token, "browser")
        token = next(tokens)
        finish_session(service, token)
        for trial in read_trials(service, token):
            counts[trial.caption, trial.left_arm] += 1
    assert counts.sum(axis=1).min() >= 1
    assert np.ptp(counts.sum(axis=1)) <= 2
    assert np.abs(counts[:, 0] - counts[:, 1]).max() <= 2


@pytest.mark.parametrize(
    ("training_count", "caption_count", "pair_count"), [(3, 100, 20), (3, 20, 20), (5, 37, 9)]
)
def test_trainings_are_spread_evenly_over_raters_captions_and_sides(
    training_count, caption_count, pair_count
):
    assigner = create_assigner(2, caption_count, training_count=training_count, pairs=pair_count)
    counts = np.zeros((40, caption_count, training_count, 2), int)  # by rater first, side last
    for rater_counts in counts:
        for trial in assigner.assign_trials():
            rater_counts[trial.caption, trial.training, trial.left_arm] += 1
    assert np.ptp(counts.sum(axis=(1, 3)), axis=1).max() <= 1
    assert np.ptp(counts.sum(axis=(0, 3)), axis=1).max() <= 2
    assert np.ptp(counts.sum(axis=(0, 2, 3))) <= 2
    assert np.ptp(counts.sum(axis=(0, 1, 3))) <= 1
    assert np.ptp(counts.sum(axis=(0, 1))) <= 4


def test_reference_is_in_every_pair_and_meets_each_arm_equally():
    assigner = create_assigner(4, pairs=6, reference="model2")
    trials = [trial for _ in range(5) for trial in assigner.assign_trials()]
    sides = Counter((trial.left_arm, trial.right_arm) for trial in trials)
    assert sides == dict.fromkeys([(2, 0), (0, 2), (2, 1), (1, 2), (2, 3), (3, 2)], 5)
