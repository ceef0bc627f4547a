"""Rows that share a day share their luck, and every interval of the gate allows for that."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

import mlgate
from mlgate import Scored
from tests.checks.fairness.people import customers, gated

NEW, OLD = Scored(prediction="new"), Scored(prediction="old")
MONDAY = datetime(2026, 3, 2)


def mean_error(actual, predicted):
    return np.abs(actual - predicted).mean()


def stamps(rows, days):
    return pl.Series(np.datetime64(MONDAY, "us") + (np.arange(rows) * days * 86_400 // rows).astype("timedelta64[s]"))


def forecasts(days, rows=None, gain=1.0, seed=0):
    """The champion is off by 10. The candidate is `gain` better, give or take 1 from one day to the next."""
    rng, rows = np.random.default_rng(seed), rows or 48 * days
    day = (np.arange(rows) * days // rows).astype(int)
    new = 10 - gain + rng.normal(size=day.max() + 1)[day] + rng.normal(0, 0.3, rows)
    return pl.DataFrame({"at": stamps(rows, days), "day": day, "y": 0.0, "old": 10.0, "new": new})


def compared(rows, metric="mae", **roles):
    policy = {"task": "regression", "target": "y", "gate": [{"check": "beats_champion", "metric": metric}]}
    return mlgate.gate(NEW, policy | roles, rows, champion=OLD)


def t_interval(rows, by="day"):
    gains = rows.group_by(by).agg(gain=(pl.col("old") - pl.col("new")).mean())["gain"]
    return tuple(stats.ttest_1samp(gains, 0).confidence_interval())


@pytest.mark.parametrize("days", [3, 7, 28])
@pytest.mark.parametrize("metric", ["mae", {"name": f"{__name__}.mean_error", "better": "lower"}])
def test_a_gain_gets_the_t_interval_of_its_days(days, metric):
    (found,) = compared(forecasts(days), metric, time="at").findings

    assert found.interval == pytest.approx(t_interval(forecasts(days)))
    assert f"on {days} days" in found.message


@pytest.mark.parametrize(
    "spelled",
    [
        pl.col("at").dt.date(),
        pl.col("at").dt.strftime("%Y-%m-%dT%H:%M:%S"),
        pl.col("at").dt.epoch("ms"),
        pl.col("at").dt.replace_time_zone("Asia/Tokyo"),
        pl.col("at").dt.strftime("%Y%m%d").cast(pl.Int64),
        pl.col("at").dt.strftime("%A"),
    ],
    ids=["dates", "text", "epoch", "zoned", "digits", "names"],
)
def test_the_days_are_the_same_however_the_time_is_stored(spelled):
    (found,) = compared(forecasts(7).with_columns(at=spelled), time="at").findings

    assert found.interval == pytest.approx(t_interval(forecasts(7)))


@pytest.mark.parametrize(
    ("days", "basis"), [(210, "30 weeks"), (2, "8 6-hour blocks"), (1, "8 3-hour blocks"), (0.25, "6 hours")]
)
def test_a_long_or_short_span_is_cut_to_suit(days, basis):
    assert f"on {basis}" in compared(forecasts(days, rows=2100), time="at").findings[0].message


def test_a_few_stray_rows_do_not_make_days():
    rows = forecasts(1, rows=2400)
    strays = rows.head(3).with_columns(at=pl.Series([MONDAY - timedelta(days=each) for each in (1, 2, 3)]))

    assert "3-hour blocks" in compared(pl.concat([strays, rows]), time="at").findings[0].message


def test_days_that_agree_by_chance_are_no_surer_than_their_rows():
    rows = forecasts(7).with_columns(new=9.9 + pl.int_range(pl.len()) % 2 * 10 - 5)

    assert compared(rows, time="at").verdict == "hold"


def test_rows_with_no_time_are_one_more_block():
    rows = forecasts(7).with_columns(at=pl.when(pl.col("day") > 0).then("at"))

    assert compared(rows, time="at").findings[0].interval == pytest.approx(t_interval(rows))


@pytest.mark.parametrize("roles", [{"cluster": "day"}, {"time": "at"}, {"cluster": "day", "time": "at"}])
def test_a_clear_gain_passes_on_a_week(roles):
    (found,) = compared(rows := forecasts(7, gain=3), **roles).findings

    assert (found.status, found.interval) == ("pass", pytest.approx(t_interval(rows)))
    assert "on 7 days" in found.message


def test_the_luck_of_shops_and_of_days_adds_up():
    rows = forecasts(28).with_columns(shop=pl.int_range(pl.len()) % 24)
    rows = rows.with_columns(new=pl.col("new") + np.random.default_rng(1).normal(size=24)[rows["shop"]])
    errors = [stats.sem(rows.group_by(each).agg(pl.col("new").mean())["new"]) for each in ("day", "shop")]

    low, high = compared(rows, time="at", cluster="shop").findings[0].interval

    assert (high - low) / 2 == pytest.approx(stats.t.ppf(0.975, 23) * np.hypot(*errors), rel=0.03)


def moody(seed=0, days=10, rows=4000):
    """Each day the labels, and how often the model flags group b, are off by an amount of their own."""
    rng, day = np.random.default_rng(seed), np.arange(rows) * days // rows
    chance, is_b = rng.uniform(0.3, 0.7, rows), np.arange(rows) % 2
    y = (rng.random(rows) < chance + rng.uniform(-0.3, 0.3, days)[day]) * 1
    flagged = (rng.random(rows) < 0.5 + is_b * rng.uniform(-0.3, 0.3, days)[day]) * 1
    columns = {"y": y, "score": chance, "prediction": flagged, "old": y * (day % 2), "group": is_b.astype(str)}
    return pl.DataFrame(columns | {"at": stamps(rows, days)})


@pytest.mark.parametrize(
    "entry",
    [
        {"check": "metric", "metric": "precision", "min": 0.1},
        {"check": "bias", "max": 0.5},
        {"check": "calibration", "bins": 1},
        {"check": "negative_flips", "max_share": 0.5},
        {"check": "fairness", "by": "group", "against": {"group": "0"}, "max_gap": 0.5},
        {"check": "agreement", "column": "y", "min": -0.5},
        {"check": "parity", "source": {"column": "old"}, "max_disagreement": 0.9, "columns": "group"},
    ],
    ids=lambda entry: entry["check"],
)
def test_each_check_widens_its_interval_for_days_with_luck_of_their_own(entry):
    rows = moody().with_columns(prediction={"agreement": "old", "parity": "y"}.get(entry["check"], "prediction"))

    def width(rows):
        findings = gated(rows, entry, Scored(prediction="old"), time="at").findings
        return max(np.ptp(each.interval) for each in findings if each.interval)

    assert width(rows) > 1.8 * width(rows.with_columns(rows["at"].shuffle(0)))


def test_days_that_move_all_groups_alike_do_not_hide_unfairness():
    rng, day, is_b = np.random.default_rng(0), np.arange(8400) // 600, np.arange(8400) % 2
    flagged = rng.random(8400) < rng.uniform(0.15, 0.85, 14)[day] - 0.12 * is_b
    rows = pl.DataFrame({"at": stamps(8400, 14), "group": is_b.astype(str), "y": is_b, "prediction": flagged * 1})

    assert gated(rows, {"check": "fairness", "by": "group", "max_gap": 0.05}, time="at").verdict == "fail"


SLICES = {"check": "slices", "metric": "accuracy", "max_drop": 0.05}


def test_a_bad_day_is_no_weak_slice():
    rng, day = np.random.default_rng(0), np.arange(7000) // 500
    y, is_right = rng.integers(2, size=7000), rng.random(7000) < rng.uniform(0.6, 0.95, 14)[day]
    rows = pl.DataFrame({"heat": rng.normal(size=14)[day], "y": y, "prediction": np.where(is_right, y, 1 - y)})

    assert gated(rows, SLICES).verdict == "fail"
    assert gated(rows.with_columns(at=stamps(7000, 14)), SLICES, time="at").verdict == "pass"


@pytest.mark.parametrize(("days", "verdict"), [(28, "fail"), (7, "hold")])
def test_a_slice_that_is_weak_every_day_does_not_pass(days, verdict):
    rows = customers(np.random.default_rng(0), 20_000, planted=0.2).with_columns(at=stamps(20_000, days))

    report = gated(rows, SLICES, time="at")

    assert (report.verdict, set(report.findings[0].details["where"])) == (verdict, {"c0", "x0"})


def test_monitored_fairness_adds_up_the_days_of_its_windows():
    rng, is_b = np.random.default_rng(0), np.arange(1400) % 2
    policy = {"target": "y", "time": "at", "monitor": [{"check": "fairness", "by": "group"}]}

    def week(number):
        flagged = (rng.random(1400) < 0.4 - 0.2 * is_b) * 1
        at = stamps(1400, 7) + timedelta(weeks=number)
        return pl.DataFrame({"at": at, "group": is_b.astype(str), "y": is_b, "prediction": flagged})

    reference, history = mlgate.profile(week(0), policy), []
    for number in range(1, 5):
        history.append(mlgate.monitor(week(number), policy, reference, history=history))

    assert (history[0].verdict, history[-1].verdict) == ("hold", "fail")
    assert "on 28 periods" in history[-1].reason
