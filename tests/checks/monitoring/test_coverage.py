"""Windows in which logging began or ended. Nothing about the rows changes, unless a test says so."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import mlgate
from tests.checks.monitoring.traffic import DAY, MONDAY

POLICY = {"time": "at", "monitor": [{"check": "feature_drift"}]}


def orders(first, last, *, shift=0.0):
    """480 a day, between two times in days. The shop's own days begin at 05:00."""
    time = np.arange(round(first * 480), round(last * 480)) / 480
    amount = np.random.default_rng(round(first * 480)).normal(shift, 1, len(time))
    weekday = ((time - 5 / 24) // 1 % 7).astype(int)
    return pl.DataFrame({"at": MONDAY + time * DAY, "hour": time % 1 * 24, "weekday": weekday, "amount": amount})


@pytest.fixture(scope="module")
def reference():
    return mlgate.profile(orders(0, 28), POLICY)


def statuses(reports, subject):
    return [finding.status for report in reports for finding in report.findings if finding.subject == subject]


@pytest.mark.parametrize("part", [0.1, 0.3, 0.6, 0.9])
def test_a_log_that_begins_and_ends_within_a_day_sends_nothing(reference, part):
    result = mlgate.backtest(orders(28 + part, 33 + part), POLICY, reference, every="1d")

    assert not result.alerts
    assert statuses(result.reports, "hour") == ["inconclusive", *["pass"] * 4, "inconclusive"]
    assert statuses(result.reports, "amount") == ["pass"] * 6


def test_half_a_day_without_rows_is_no_drift_and_the_finding_says_why(reference):
    reports = list(mlgate.replay(pl.concat([orders(28, 30.5), orders(31, 34)]), POLICY, reference, every="1d"))

    (hour,) = (each for each in reports[2].findings if each.subject == "hour")
    assert "cover only part of the window" in hour.message
    assert "50% of" in hour.message
    assert statuses(reports, "hour") == ["pass", "pass", "inconclusive", "pass", "pass", "pass"]


def test_a_shift_that_is_there_from_the_start_is_told_in_the_first_whole_window(reference):
    result = mlgate.backtest(orders(28.5, 32, shift=1), POLICY, reference, every="1d")

    assert [(each.window[:10], each.subjects) for each in result.alerts] == [("2026-02-03", ("amount",))]


def test_rows_that_keep_to_the_mornings_are_told_in_the_second_window(reference):
    mornings = orders(28, 34).filter(pl.col("hour") < 12)

    assert statuses(mlgate.replay(mornings, POLICY, reference, every="1d"), "hour") == ["inconclusive", *["fail"] * 5]


def test_a_gap_in_a_column_is_told_even_in_part_of_a_window(reference):
    evening = orders(28.7, 29).with_columns(amount=pl.lit(None, pl.Float64))

    assert statuses(mlgate.replay(evening, POLICY, reference, every="1d"), "amount") == ["fail"]


def test_a_whole_day_that_is_scored_in_one_nightly_batch_is_judged_at_once(reference):
    rows = pl.concat([orders(28, 31), orders(31, 32, shift=1)])
    nightly = rows.with_columns(pl.col("at").dt.truncate("1d") + timedelta(hours=2))

    assert statuses(mlgate.replay(nightly, POLICY, reference, every="1d"), "amount") == ["pass"] * 3 + ["fail"]


def test_hours_in_which_the_reference_has_no_rows_either_are_not_missed():
    by_day = pl.col("hour").is_between(9, 17, closed="left")
    reference, shifted = orders(0, 28).filter(by_day), orders(28, 29, shift=1).filter(by_day)

    assert statuses(mlgate.replay(shifted, POLICY, reference, every="1d"), "amount") == ["fail"]
