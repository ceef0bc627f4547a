"""A gate on test data that is in a database, or too large to hold."""

from importlib import import_module

import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate.checks.base import Needs
from mlgate.checks.trial import GateCheck
from mlgate.measurements import Rule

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


@pytest.fixture
def little_memory(monkeypatch):
    """Room for about 1,200 of the rows."""
    monkeypatch.setattr(import_module("mlgate.workflows.gate.gate"), "MAX_BYTES_HELD", 60_000)


def gated(*checks, rows=ROWS, candidate=model, **roles):
    return mlgate.gate(candidate, {"target": "bought", "gate": checks, **roles}, rows).findings


def test_large_test_data_is_scored_in_batches(in_memory, little_memory):
    sizes = []

    report = mlgate.gate(lambda rows: sizes.append(len(rows)) or model(rows), POLICY, ROWS, train=ROWS.head(30))

    assert max(sizes) < 1500
    assert exact_figures(report) == exact_figures(in_memory)
    assert (report.findings[5].value, report.data.fingerprint) == (0.01, in_memory.data.fingerprint)
    assert [each.message.endswith(" of 3,000 rows.") for each in report.findings] == [*[False] * 6, *[True] * 2]


def test_a_sample_of_large_test_data_is_the_one_that_memory_would_give(request):
    swap = {"check": "invariance", "change": {"kind": "shuffle", "column": "a"}, "sample_size": 200}
    (held,) = gated(swap | {"where": {"group": "x"}}, threshold={"top": 0.3})
    request.getfixturevalue("little_memory")

    assert gated(swap | {"where": {"group": "x"}}, threshold={"top": 0.3}) == (held,)
    assert held.message.endswith(f"a sample of 200 of {(ROWS['group'] == 'x').sum():,} rows.")


def test_long_text_counts_by_its_size(little_memory):
    sizes, rows = [], ROWS.head(800).with_columns(note=pl.lit("word " * 20))

    gated(EXACT[0], rows=rows, candidate=lambda rows: sizes.append(len(rows)) or model(rows))

    assert (sum(sizes), max(sizes) <= 60_000 / 100) == (800, True)


def test_a_slice_that_is_found_in_a_sample_is_measured_on_all_rows(little_memory):
    def upside_down_in_x(rows):
        return (rows.a > 0) != (rows.group == "x")

    in_x = ROWS.filter(group="x")
    (found,) = gated(SAMPLED[1] | {"max_drop": 0.1, "columns": "group"}, candidate=upside_down_in_x)

    assert (found.subject, found.n) == ("group=x", len(in_x))
    assert found.details["in_slice"] == pytest.approx(((in_x["a"] <= 0) == in_x["bought"]).mean())


def test_a_fault_is_counted_over_all_batches(little_memory):
    (found,) = gated(EXACT[0], candidate=lambda rows: rows.a.where(rows.group == "x"))

    assert found.message.endswith(f"in {(ROWS['group'] == 'y').sum():,} rows.")


def test_a_lazy_frame_may_give_its_rows_in_another_order_each_time(in_memory, little_memory):
    shuffled = ROWS.lazy().map_batches(lambda rows: rows.sample(fraction=1, shuffle=True))

    assert exact_figures(mlgate.gate(model, POLICY, shuffled, train=ROWS.head(30))) == exact_figures(in_memory)


class NoneIsHuge(GateCheck):
    by_column: bool = False
    says_so: bool = True

    def needs(self):
        return Needs(every_column=self.says_so)

    def measure(self, trial):
        values = trial.column("d") if self.by_column else trial.rows["d"]
        yield Rule("d", "No value is huge.", holds=not (values > 99).any())


def test_an_exact_rule_is_never_passed_on_a_sample(little_memory):
    rows = ROWS.with_columns(ROWS["d"].clone().scatter(2345, 100))

    whole, by_column = gated(NoneIsHuge(), NoneIsHuge(by_column=True), rows=rows)

    assert (whole.status, "not judged on a sample" in whole.message, by_column.status) == ("error", True, "fail")


def test_a_column_that_was_not_read_is_not_taken_for_blank():
    (found,) = gated(NoneIsHuge(by_column=True, says_so=False), id="b", features=["a"])

    assert (found.status, found.message) == ("error", "The check reads d, so its `needs()` must name that column.")
