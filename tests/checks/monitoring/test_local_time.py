"""A shop that keeps local time, while the reference is cut by UTC. Nothing changes, unless a test says so."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

import mlgate

POLICY = {"time": "at", "monitor": [{"check": "feature_drift"}]}
ZONES = ["America/New_York", "America/Los_Angeles", "Asia/Kolkata", "Australia/Brisbane"]


def orders(first, last, zone, every="3m"):
    """Between two dates of 2026. Baskets are larger at the weekend."""
    times = pl.datetime_range(datetime(2026, *first), datetime(2026, *last), every, closed="left", eager=True)
    rows = pl.DataFrame({"at": times.dt.replace_time_zone(zone, non_existent="null")}).drop_nulls()
    weekday, luck = rows["at"].dt.weekday(), np.random.default_rng(first).normal(size=len(rows))
    return rows.with_columns(weekday=weekday - 1, is_weekend=weekday > 5, basket=luck + 2 * (weekday > 5).to_numpy())


def backtest(rows, zone, every="3m"):
    return mlgate.backtest(rows, POLICY, orders((2, 2), (3, 2), zone, every), every="1d", timezone=zone)


@pytest.mark.parametrize("every", ["3m", "1h"])
@pytest.mark.parametrize("zone", ZONES)
def test_local_days_send_nothing(zone, every):
    assert not backtest(orders((3, 2), (3, 16), zone, every), zone, every).alerts


@pytest.mark.parametrize("zone", ZONES)
def test_in_local_days_a_weekend_basket_on_a_wednesday_and_a_missing_weekday_are_told(zone):
    day = pl.col("at").dt.day()
    rows = orders((3, 2), (3, 7), zone).with_columns(
        basket=pl.col("basket") + 2 * (day == 4).cast(int), weekday=pl.when(day != 6).then("weekday")
    )

    told = [each.subjects for each in backtest(rows, zone).alerts if each.action == "trigger"]

    assert told == [("basket",), ("weekday",)]


def test_a_shop_that_is_shut_at_night_is_not_taken_for_silent_when_the_clocks_change():
    is_open = pl.col("at").dt.hour().is_between(8, 19)
    reference, rows = (orders(*days, ZONES[0], "1m").filter(is_open) for days in [((2, 14), (3, 7)), ((3, 7), (3, 11))])
    outage = (pl.col("at").dt.day() == 10) & (pl.col("at").dt.hour() == 12)

    reports = mlgate.replay(rows.filter(~outage), POLICY, reference, every="1h")

    failed = ((report.window.key, each.check) for report in reports for each in report.findings if each.is_problem)
    assert [key[:13] for key, check in failed if check == "window"] == ["2026-03-10T16"]
