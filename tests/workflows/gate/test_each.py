from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

import mlgate
from mlgate import Scored
from mlgate.errors import PolicyError

MAE = {"check": "metric", "metric": "mae", "max": 1.5}
BIAS = {"check": "bias", "max": 0.01}


def rows(values=(1, 2, 10), each=400, seed=0):
    rng, count = np.random.default_rng(seed), len(values) * each
    return pl.DataFrame({"horizon": list(values) * each, "y": rng.normal(size=count), "said": np.zeros(count)})


def gate(data, check, **options):
    policy = {"task": "regression", "target": "y", "gate": [{"each": "horizon"} | check | options]}
    return mlgate.gate(Scored(prediction="said"), policy, data)


def test_the_value_that_misses_is_the_one_that_fails():
    data = rows().with_columns(said=(pl.col("horizon") == 2) * 3.0)

    findings = gate(data, MAE).findings

    assert [(each.subject, each.status, each.n) for each in findings] == [
        ("mae (horizon=1)", "pass", 400),
        ("mae (horizon=2)", "fail", 400),
        ("mae (horizon=10)", "pass", 400),
    ]
    assert findings[0].value == pytest.approx(data.filter(horizon=1)["y"].abs().mean())
    assert findings[1].message.startswith("For horizon=2: ")
    assert len({each.identity for each in findings}) == 1


def test_a_claim_is_proven_as_it_would_be_alone():
    alone = gate(rows(), MAE, each=None, where={"horizon": 1}).findings[0]

    assert gate(rows(), MAE).findings[0].interval == alone.interval


def test_a_claim_that_may_miss_by_luck_is_held_and_not_failed():
    hair_under = rows().filter(horizon=1)["y"].abs().mean() - 0.001

    assert gate(rows(), MAE, max=hair_under, each=None, where={"horizon": 1}).verdict == "fail"
    assert gate(rows(), MAE, max=hair_under).findings[0].status == "inconclusive"


def test_the_values_share_a_guards_chance_of_a_false_failure():
    errors = -rows().filter(horizon=1)["y"].to_numpy()

    found = gate(rows(), BIAS).findings[0]

    assert found.interval == pytest.approx([*stats.ttest_1samp(errors, 0).confidence_interval(1 - 0.05 / 3)], abs=0.002)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1.0, 2.5, float("nan"), None], ["horizon=1", "horizon=2.5", "horizon is missing"]),
        (["b", " ", "a", None], ["horizon=a", "horizon=b", "horizon is missing"]),
        (["\N{LATIN SMALL LETTER E WITH ACUTE}", "e\N{COMBINING ACUTE ACCENT}"], ["horizon=é"]),
        ([True, False], ["horizon=false", "horizon=true"]),
        ([date(2024, 1, 31)], ["horizon=2024-01-31"]),
        ([timedelta(hours=6), timedelta(days=2)], ["horizon=6h", "horizon=2d"]),
    ],
)
def test_every_row_belongs_to_one_value(values, labels):
    findings = gate(rows(values, 50), MAE).findings

    assert [each.scope.each for each in findings] == labels
    assert sum(each.n for each in findings) == 50 * len(values)


def test_where_comes_first():
    findings = gate(rows(), MAE, where={"horizon": {"below": 5}}).findings

    assert [each.scope.each for each in findings] == ["horizon=1", "horizon=2"]


def test_a_personal_identifier_is_not_named():
    report = gate(rows(["ann@example.org", "bob@example.org"]), MAE)

    assert [each.status for each in report.findings] == ["pass", "pass"]
    assert "example.org" not in report.to_json()


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (rows(range(1001), 1), "more than the 1,000 values"),
        (rows(["word " * 30]), "over 100 characters"),
        (rows([[1], [2]]), "holds list values"),
        (rows().rename({"horizon": "horizons"}), "the nearest is 'horizons'"),
        (rows().clear(), "no rows"),
    ],
)
def test_a_column_that_cannot_be_split_is_one_error(data, said):
    (found,) = gate(data, MAE).findings

    assert found.status == "error"
    assert said in found.message


@pytest.mark.parametrize(
    "check", [{"check": "examples", "cases": [{"a": 1, "y": 1}]}, {"check": "fairness", "by": "horizon"}]
)
def test_a_check_that_it_makes_no_sense_for_is_refused(check):
    with pytest.raises(PolicyError, match="`each`"):
        gate(rows(), check)


@pytest.mark.parametrize(
    ("stage", "check"),
    [
        ("data", {"check": "row_count", "min": 1}),
        ("data", {"check": "row_count", "min": 1, "each": "Customer"}),
        ("gate", {"check": "valid_output"}),
        ("monitor", {"check": "fairness", "by": "sex"}),
    ],
)
def test_ids_are_no_values_to_name(stage, check):
    with pytest.raises(PolicyError, match="is the `id`"):
        mlgate.load_policy({"id": "customer", stage: [{"each": "customer"} | check]})
