"""The gate and monitoring read the same rows alike, wherever the rows are."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import mlgate
from mlgate.models import Scored
from mlgate.stats.pooling import POOLS
from tests.stats.test_metrics import PEERS

UNITS = {
    "weights": {"weight": "w"},
    "repeated ids": {"id": "customer"},
    "days": {"time": "at"},
    "all at once": {"weight": "w", "cluster": "shop", "id": "customer", "time": "at"},
}
FAIRNESS = {
    2: ["selection_rate", "equalised_odds", "precision", "calibration"],
    4: ["accuracy", "recall"],
    0: ["mae", "rmse", "mean_error", "mean_prediction"],
}


def visits(classes):
    """Customers come one to five times and look alike each time. A few rows have no id, or weigh nothing."""
    rng = np.random.default_rng(classes)
    customer = np.repeat(np.arange(500), rng.integers(1, 6, 500))
    odds = rng.normal(size=(500, classes or 1))[customer] + rng.normal(0, 0.2, (len(customer), classes or 1))
    if classes:
        scores = softmax(odds, axis=1)
        logged = {"score": scores[:, 1]} if classes == 2 else {f"score_{c}": each for c, each in enumerate(scores.T)}
        logged |= {"prediction": odds.argmax(1), "y": (odds + rng.gumbel(size=(500, classes))[customer]).argmax(1)}
    else:
        logged = {"prediction": 10 + odds[:, 0], "y": 10 + odds[:, 0] + rng.normal(size=500)[customer]}
    return pl.DataFrame(logged).with_columns(
        customer=pl.Series(customer).scatter(range(0, len(customer), 40), None),
        shop=customer // 8,
        at=np.datetime64("2026-03-02", "us") + (customer * 1500).astype("timedelta64[s]"),
        group=np.array(["a", "b"])[customer % 2],
        w=rng.lognormal(0, 0.5, len(customer)) * (np.arange(len(customer)) % 50 > 0),
    )


def findings(stage, rows, source, classes, roles):
    metrics = [name for name, _ in PEERS[classes]]
    fairness = [{"check": "fairness", "by": "group", "metric": each, "max_gap": 0.5} for each in FAIRNESS[classes]]
    policy = {"task": "classification" if classes else "regression", "target": "y", "features": ["group"], **roles}
    if stage == "gate":
        # Monitoring shares its error rate among the pools that it tries.
        checks = [each | {"confidence": 1 - 0.05 / len(POOLS)} for each in fairness]
        checks += [{"check": "metric", "metric": each, "min": -1} for each in metrics]
        scores = {code: f"score_{code}" for code in range(classes)}
        scored = Scored(prediction="prediction", score=scores) if classes > 2 else Scored()
        return mlgate.gate(scored, policy | {"gate": checks}, source).findings
    policy["monitor"] = [each | {"per_windows": 1} for each in fairness]
    policy["monitor"] += [{"check": "performance", "metric": each} for each in metrics]
    return mlgate.monitor(source, policy, mlgate.profile(rows, policy)).findings


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("classes", PEERS)
def test_each_metric_and_fairness_have_one_figure_and_one_sampling_error(classes, units, duck):
    rows = visits(classes)
    expected = findings("gate", rows, rows, classes, UNITS[units])
    assert all(np.isfinite(each.interval).all() for each in expected)

    for stage, source in [("monitor", rows), ("monitor", duck.put(rows)), ("gate", duck.put(rows))]:
        for ours, theirs in zip(findings(stage, rows, source, classes, UNITS[units]), expected, strict=True):
            assert (ours.subject, ours.value) == (theirs.subject, pytest.approx(theirs.value, abs=1e-8)), stage
            reach = np.subtract(ours.interval, ours.value)
            assert reach == pytest.approx(np.subtract(theirs.interval, theirs.value), rel=1e-6, abs=1e-9), (
                stage,
                ours.subject,
            )


@pytest.mark.parametrize("days", [9, 1])
def test_every_database_finds_the_gates_blocks_of_time(database, days):
    rows = (
        visits(2)
        .drop_nulls()
        .with_columns(at=datetime(2026, 3, 2) + pl.duration(seconds=pl.col("customer") * days * 172))
    )
    policy = {"target": "y", "time": "at"}
    entry = {"check": "fairness", "by": "group", "max_gap": 0.5}
    gated = mlgate.gate(Scored(), policy | {"gate": [entry | {"confidence": 1 - 0.05 / len(POOLS)}]}, rows)
    policy["monitor"] = [entry | {"per_windows": 1}]

    monitored = mlgate.monitor(database.put(rows), policy, mlgate.profile(rows, policy))

    for ours, theirs in zip(monitored.findings, gated.findings, strict=True):
        assert (ours.message, ours.interval) == (theirs.message, pytest.approx(theirs.interval))


def test_a_customer_who_comes_four_times_is_no_more_evidence_of_unfairness(database):
    once = visits(2).drop_nulls().unique("customer", maintain_order=True)
    policy = {"target": "y", "id": "customer", "monitor": [{"check": "fairness", "by": "group", "per_windows": 1}]}
    reference = mlgate.profile(once, policy)

    plain, repeated = (mlgate.monitor(database.put(pl.concat([once] * times)), policy, reference) for times in (1, 4))

    for ours, theirs in zip(repeated.findings, plain.findings, strict=True):
        assert (ours.n, *ours.interval) == pytest.approx((4 * theirs.n, *theirs.interval), rel=0.01)
