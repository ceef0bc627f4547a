import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve

import mlgate
from mlgate import Scored
from tests.checks.performance.test_claims import disagreeing, finding


def calibrated(rows, seed=0):
    rng = np.random.default_rng(seed)
    chance = rng.random(rows)
    return pd.DataFrame({"y": (rng.random(rows) < chance) * 1, "score": chance})


def test_calibration_error_is_the_mean_gap_of_scikit_learns_curve():
    rows = calibrated(5000).eval("score = score ** 2")
    seen, promised = calibration_curve(rows.y, rows.score, n_bins=10, strategy="quantile")

    found = finding({"check": "calibration"}, rows, Scored(), None)

    assert (found.status, found.value) == ("fail", pytest.approx(np.abs(seen - promised).mean()))


def test_noise_in_small_bins_does_not_fail_a_calibrated_model():
    entry = {"check": "calibration", "max_error": 0.001}

    statuses = [finding(entry, calibrated(150, seed), Scored(), None).status for seed in range(40)]

    assert statuses.count("fail") <= 1


@pytest.mark.parametrize(("most", "value", "status"), [("1%", -0.03, "fail"), ("5%", -0.03, "pass"), (1, -3, "fail")])
def test_a_small_error_in_one_direction_is_bias(most, value, status):
    y = 100 + np.tile([20.0, -20.0], 5000)

    found = finding(
        {"check": "bias", "max": most}, pd.DataFrame({"y": y, "new": 97.0}), champion=None, task="regression"
    )

    assert (found.status, found.value) == (status, pytest.approx(value))


def test_negative_flips_count_though_the_candidate_is_better():
    found = finding({"check": "negative_flips", "max_share": 0.02}, disagreeing(300, 100))

    assert (found.status, found.value) == ("fail", pytest.approx(0.05))
    assert found.interval == pytest.approx(tuple(binomtest(100, 2000).proportion_ci(method="wilson")))


@pytest.mark.parametrize(("require", "status"), [(None, "pass"), ("proof", "inconclusive")])
def test_proof_makes_a_guard_a_claim(require, status):
    entry = {"check": "negative_flips", "max_share": 0.052, "require": require}

    assert finding(entry, disagreeing(300, 100)).status == status


@pytest.mark.parametrize(
    ("model", "status", "said"),
    [
        (lambda rows: rows.x * 2, "fail", "score is over 1 in 50 of 100 rows"),
        (lambda rows: rows.x * 0, "fail", "the same output"),
        (lambda rows: rows.x.where(rows.x > 0), "error", "not a number in 1 row"),
        (lambda rows: rows.x[1:], "error", "99 outputs for 100 rows"),
        (lambda rows: [None, *[1] * 99], "error", "missing in 1 row"),
        (lambda rows: None, "error", "returned nothing"),
    ],
)
def test_unusable_outputs(model, status, said):
    found = finding(
        {"check": "valid_output"}, pd.DataFrame({"x": np.linspace(0, 1, 100), "y": [0, 1] * 50}), model, None
    )

    assert (found.status, said in found.message) == (status, True), found.message


TEST = pd.DataFrame({"x": np.arange(100), "plan": ["a", "b", None, "7"] * 25, "y": [0, 1] * 50})


def overlap_report(train, check="overlap", **roles):
    return mlgate.gate(
        lambda rows: rows.x / 100, {"target": "y", "gate": [{"check": check}], **roles}, TEST, train=train
    )


@pytest.mark.parametrize("roles", [{}, {"id": "plan", "time": "x", "features": "x"}])
def test_overlap_is_found_whatever_the_order_and_types(roles):
    train = pl.from_pandas(TEST[:8].astype({"x": float, "plan": "category", "y": bool})).reverse()[:, ::-1]

    (found,) = overlap_report(train, **roles).findings

    assert (found.status, found.details["rows"]) == ("fail", 6 if roles else 8)


def test_overlap_without_training_data_is_an_error():
    assert overlap_report(None).findings[0].status == "error"


def test_overlap_is_a_warning_even_if_the_policy_does_not_ask():
    clean, leaky = (overlap_report(train, "valid_output") for train in (TEST.assign(x=-1), TEST))

    assert [each.check for each in clean.findings] == ["valid_output"]
    assert (leaky.findings[1].check, leaky.findings[1].severity, leaky.verdict) == ("overlap", "warn", "pass")


@pytest.mark.parametrize("roles", [{}, {"id": "customer", "time": "day"}])
@pytest.mark.parametrize("floats", ["float64", "float32"])
def test_overlap_is_found_between_a_file_and_what_pandas_read_from_it(tmp_path, roles, floats):
    rows = pd.DataFrame(np.random.default_rng(0).random((100, 4)), columns=list("abcd"))
    rows = rows.assign(customer=range(100), day="2026-03-02", fee=["29.85"] * 99 + [" "], y=[0, 1] * 50)
    rows.to_csv(file := tmp_path / "test.csv", index=False)
    train = pd.read_csv(file).astype({"a": floats}).tail(40)

    report = mlgate.gate(Scored(score="b"), {"target": "y", "gate": [{"check": "overlap"}], **roles}, file, train=train)

    assert (report.verdict, report.findings[0].details["rows"]) == ("fail", 40)


def test_overlap_does_not_pass_where_the_rows_cannot_be_matched(tmp_path):
    TEST.assign(day="03/31/2026").to_csv(file := tmp_path / "test.csv", index=False)
    policy = {"target": "y", "gate": [{"check": "overlap"}]}

    (found,) = mlgate.gate(lambda rows: rows.x / 100, policy, file, train=pd.read_csv(file)).findings

    assert (found.status, "day" in found.message) == ("inconclusive", True)
