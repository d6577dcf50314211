"""No statistic depends on the names in a table, or on the order of its rows."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survey.analysis.analyze import analyze_votes
from survey.models import CHOICES
from survey.storage.table_votes import read_table_votes

LABEL_COUNT = 12


def sample_votes(rng, vote_count, model_count):
    """Return integer-coded votes with unequal raters, repeats, ties and same-model pairs."""
    columns = {
        "rater": rng.binomial(LABEL_COUNT - 1, 0.5, vote_count),
        "caption": rng.integers(8, size=vote_count),
        "question": rng.integers(2, size=vote_count),
        "left": rng.integers(model_count, size=vote_count),
        "right": rng.integers(model_count, size=vote_count),
        "choice": rng.choice(CHOICES, vote_count, p=[0.5, 0.4, 0.1]),
        "excluded": rng.choice(["", "bot", "slow"], vote_count, p=[0.9, 0.05, 0.05]),
        "response_ms": rng.integers(500, 3000, vote_count),
    }
    return pd.DataFrame(columns)


def analyze_with_labels(votes, labels):
    labeled = votes.copy()
    for column in "rater", "caption", "question", "left", "right":
        labeled[column] = labels[votes[column]]
    with tempfile.TemporaryDirectory() as directory:
        labeled.to_csv(Path(directory, "votes.csv"), index=False)
        return asdict(analyze_votes(read_table_votes(Path(directory, "votes.csv"))))


def swap_models(record):
    """Exchange a and b in a comparison, in place."""
    for first, second in ("a", "b"), ("wins_a", "wins_b"), ("a_left", "a_right"):
        if first in record:
            record[first], record[second] = record[second], record[first]
    if record.get("rate_a") is not None:
        record["rate_a"] = 1 - record["rate_a"]
    for key in "binomial_ci", "clustered_ci", "verdict_ci":
        if record.get(key):
            record[key] = (1 - record[key][1], 1 - record[key][0])
    for tally in record.get("by_rater", []) + record.get("by_caption", []):
        swap_models(tally)
    if "side_balance" in record:
        swap_models(record["side_balance"])


def flatten_result(value, codes, path=()):
    """Yield (path, value) for each leaf. Labels become `codes`, which also key the records."""
    if isinstance(value, dict):
        if "verdict" in value:
            value["verdict"] = value["verdict"].split()[0]
            if codes[value["a"]] > codes[value["b"]]:
                swap_models(value)
        if "groups" in value:
            value["groups"] = sorted(sorted(map(codes.get, group)) for group in value["groups"])
        identity = [
            codes[item] for item in value.values() if isinstance(item, str) and item in codes
        ]
        for key, item in value.items():
            yield from flatten_result(item, codes, (*path, *identity, codes.get(key, key)))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from flatten_result(
                item, codes, path if isinstance(item, dict) else (*path, index)
            )
    else:
        yield json.dumps(path), codes.get(value, value)


@given(seed=st.integers(0, 2**32), vote_count=st.integers(1, 300), model_count=st.integers(2, 4))
def test_result_is_invariant_to_names_and_row_order(seed, vote_count, model_count):
    rng = np.random.default_rng(seed)
    votes = sample_votes(rng, vote_count, model_count)
    results = []
    for _ in range(2):
        labels = rng.permutation([f"name {index}" for index in range(LABEL_COUNT)])
        result = analyze_with_labels(votes.sample(frac=1, random_state=rng), labels)
        codes = {label: code for code, label in enumerate(labels)}
        results.append(dict(flatten_result(result, codes)))
    assert results[0] == pytest.approx(results[1], abs=1e-8)


def test_label_spelling_is_invariant_to_row_order(analyze_table):
    columns = {"rater": ["Ann", "ann"], "caption": "c", "left": "a", "right": "b", "choice": "left"}
    votes = pd.DataFrame(columns)
    assert analyze_table(votes) == analyze_table(votes[::-1])
