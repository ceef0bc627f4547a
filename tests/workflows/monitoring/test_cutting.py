from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate import progress
from mlgate.tables import polars_engine, spool
from mlgate.workflows.monitoring import cutting

START = datetime(2026, 3, 2, tzinfo=UTC)
DRIFT = [{"check": "volume"}, {"check": "feature_drift"}, {"check": "prediction_drift"}]
ON_LABELS = [
    {"check": "feature_drift", "where": {"plan": "pro"}},
    {"check": "label_drift"},
    {"check": "performance", "metric": "roc_auc"},
]


def days(*numbers, rows=300):
    def day(number):
        rng = np.random.default_rng(100 + number)
        score, at = rng.random(rows), START + pl.duration(days=number, seconds=pl.int_range(rows) * (86_400 // rows))
        values = {"age": rng.normal(40 + 10 * (number == 3), 5, rows), "plan": rng.choice(["basic", "pro"], rows)}
        outcome = {"score": score, "y": (rng.random(rows) < score) * 1, "w": rng.integers(1, 4, rows) * 1.0}
        return pl.DataFrame(values | outcome).with_columns(at=at, id=pl.int_range(rows) + 1000 * number)

    return pl.concat(map(day, numbers))


def policy(checks, **roles):
    return {"time": "at", "target": "y", "id": "id", "features": ["age", "plan"], "monitor": checks, **roles}


def found(reports):
    return [[(each.subject, each.status, each.message, each.n) for each in report.findings] for report in reports]


def one_by_one(rows, rules, reference, labels=None):
    history = []
    for number in range(6):
        window = START + timedelta(days=number), START + timedelta(days=number + 1)
        history.append(mlgate.monitor(rows, rules, reference, labels, history, window))
    return history


@pytest.mark.parametrize("checks", [DRIFT, ON_LABELS], ids=["counted in place", "read in groups"])
@pytest.mark.parametrize("roles", [{}, {"weight": "w"}], ids=["plain", "weighted"])
def test_a_replay_of_rows_in_any_order_finds_what_each_window_does_alone(checks, roles, monkeypatch):
    monkeypatch.setattr(cutting, "MAX_BYTES_IN_GROUP", 40_000)
    monkeypatch.setattr(spool, "MAX_BYTES_IN_MEMORY", 40_000)
    monkeypatch.setattr(polars_engine, "_ROWS_PER_BATCH", 400)
    rules = policy(checks, **roles)
    reference = mlgate.profile(days(*range(-14, 0)), rules)
    rows = days(0, 1, 3, 4, 5).with_columns(w=pl.when(pl.col("id") != 4007).then("w").otherwise(-1))
    rows, labels = rows.drop("y").sample(fraction=1, shuffle=True, seed=0).lazy(), rows.select("id", "y")[:-40]

    replayed = list(mlgate.replay(rows, rules, reference, labels))

    assert found(replayed) == found(one_by_one(rows, rules, reference, labels))
    assert [report.data.rows for report in replayed] == [300, 300, 0, 300, 300, 300]
    assert ("age", "fail") in [(each.subject, each.status) for each in replayed[3].findings]
    assert any(each.status == "error" for each in replayed[4].findings) == bool(roles)


@pytest.mark.parametrize("checks", [DRIFT[:1], [{"check": "volume", "where": {"plan": "pro"}}]])
@pytest.mark.parametrize(("first", "hours"), [((3, 28), [24, 23, 24]), ((10, 24), [24, 25, 24])])
def test_days_follow_the_clocks_of_the_zone(checks, first, hours):
    start = datetime(2026, *first, tzinfo=ZoneInfo("Europe/Paris")).astimezone(UTC)
    edges = [start + timedelta(hours=hour) for hour in range(sum(hours) + 1)]
    times = [*edges[:-1], *(edge - timedelta(microseconds=1) for edge in edges[1:]), None]
    rows = pl.DataFrame({"at": times, "plan": "pro"})

    reports = list(mlgate.replay(rows, {"time": "at", "monitor": checks}, timezone="Europe/Paris"))

    assert [report.data.rows for report in reports] == [2 * each for each in hours]
    assert "at is missing in 1 of the rows, which are in no window." in reports[0].notes


def test_a_long_replay_says_how_far_it_has_got(monkeypatch, capsys, caplog):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_REPORTS", 0)

    mlgate.backtest(days(0, 1, 2), policy(DRIFT[:1]))

    assert "Judging windows: 2 of 3" in capsys.readouterr().err + caplog.text
