"""A gate on test data that is in a database, or too large to hold."""

from importlib import import_module

import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate.tables import polars_engine

RNG = np.random.default_rng(0)
ROWS = pl.DataFrame(RNG.normal(size=(3000, 4)), list("abcd")).with_columns(
    group=RNG.choice(["x", "y"], 3000), bought=pl.col("a") + RNG.normal(size=3000) > 0
)
EXACT = [
    {"check": "valid_output"},
    {"check": "metric", "metric": "roc_auc", "min": 0.7},
    {"check": "metric", "metric": "precision", "min": 0.7, "where": {"group": "x"}},
    {"check": "fairness", "by": ["group"], "metric": "selection_rate", "min_ratio": 0.5},
    {"check": "overlap"},
]
SAMPLED = [
    {"check": "direction", "change": {"kind": "add", "column": "a", "amount": 1}, "expect": "never_down"},
    {"check": "slices", "metric": "accuracy", "against": "overall", "max_drop": 0.4},
]
POLICY = {"target": "bought", "threshold": {"top": 0.2}, "gate": EXACT + SAMPLED}


def model(features):
    return 1 / (1 + np.exp(-features["a"].to_numpy()))


def exact_figures(report):
    return [(each.subject, each.status, pytest.approx(each.value), each.n) for each in report.findings[:6]]


@pytest.fixture(scope="module")
def in_memory():
    return mlgate.gate(model, POLICY, ROWS, train=ROWS.head(30))


def test_test_data_in_a_database_gives_the_same_figures(database, in_memory):
    report = mlgate.gate(model, POLICY, database.put(ROWS), train=database.put(ROWS.head(30)))

    assert exact_figures(report) == exact_figures(in_memory)
    assert report.data.fingerprint == in_memory.data.fingerprint


def test_large_test_data_is_scored_in_batches(in_memory, monkeypatch):
    monkeypatch.setattr(import_module("mlgate.workflows.gate"), "MOST_CELLS", 17_000)
    monkeypatch.setattr(polars_engine, "_ROWS_PER_BATCH", 500)
    sizes = []

    report = mlgate.gate(lambda rows: sizes.append(len(rows)) or model(rows), POLICY, ROWS, train=ROWS.head(30))

    assert max(sizes) <= 500
    assert exact_figures(report) == exact_figures(in_memory)
    assert (report.findings[5].value, report.data.fingerprint) == (0.01, in_memory.data.fingerprint)
    assert [each.message.endswith("a sample of 283 of the 3,000 test rows.") for each in report.findings] == [
        *[False] * 6,
        *[True] * 2,
    ]
