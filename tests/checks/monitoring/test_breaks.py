"""What the person on call hears when a pipeline breaks a column."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import mlgate
from tests.checks.monitoring.traffic import DAY, MONDAY, about, policy, traffic

POLICY = {"time": "at", "monitor": [{"check": "feature_drift", "severity": "warn"}]}
REFERENCE_DAYS, ROWS = 21, 400
ROW = pl.int_range(pl.len())


def day(number):
    """Each day has its own weather, which warms all the while. Nearly every refund is zero."""
    rng = np.random.default_rng(number)
    return pl.DataFrame(
        {
            "at": MONDAY + (number + np.arange(ROWS) / ROWS) * DAY,
            "heat": rng.normal(15 + 0.3 * number + rng.normal(), 3, ROWS).round(1),
            "price": rng.lognormal(3, 0.5, ROWS),
            "refund": rng.lognormal(3, 0.5, ROWS) * (rng.random(ROWS) < 0.03),
            "plan": rng.choice(["basic", "plus", "pro"], ROWS, p=[0.6, 0.3, 0.1]),
            "weekday": number % 7,
        }
    )


@pytest.fixture(scope="module")
def reference():
    return mlgate.profile(pl.concat(map(day, range(REFERENCE_DAYS))), POLICY)


def backtest(reference, faults, *, first=REFERENCE_DAYS):
    """A day for each list of faults."""
    days = [day(first + number).with_columns(own) for number, own in enumerate(faults)]
    return mlgate.backtest(pl.concat(days, how="vertical_relaxed"), POLICY, reference)


def heard(result):
    keys = [report.window.key for report in result.reports]
    return [(keys.index(alert.window), alert.action, *alert.subjects) for alert in result.alerts]


def missing(column, every=25):
    return pl.when(ROW % every > 0).then(column)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (missing("price"), "price is missing in 4% of rows, against 0%"),
        (pl.col("price").first(), "price is stuck"),
        (pl.col("price") * (ROW % 4 > 0), "price is zero in 25% of rows"),
        (pl.col("price") * 100, "price is about 100 times larger than before, as if it were in another unit"),
        (pl.col("price") / 1000, "about 1,000 times smaller"),
        (pl.col("refund") * 100, "another unit"),
        (missing("heat").fill_null(-999), "heat is far outside its usual range in 4% of rows"),
        (pl.col("plan").replace("pro", "Pro"), "No row holds pro, which may have a new spelling"),
        (missing("price").fill_null(-99), "price is far outside its usual range in 4% of rows"),
        (pl.col("plan").min(), "plan is stuck"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_break_is_named_in_its_first_window_and_resolved_in_the_first_sound_one(reference, fault, words):
    result = backtest(reference, [[], [fault], []])

    column = fault.meta.output_name()
    assert heard(result) == [(1, "trigger", column), (2, "resolve", column)]
    assert words in result.alerts[0].summary
    assert not mlgate.load_policy(POLICY).monitor[0].calls_for_retraining(about(result.reports[1], column))


def test_a_break_stays_open_for_longer_than_any_window_is_remembered(reference):
    result = backtest(reference, [[missing("price")]] * 20 + [[]])

    assert [each for each in heard(result) if "price" in each] == [(0, "trigger", "price"), (20, "resolve", "price")]


def test_a_break_is_news_under_drift_and_under_another_break_and_again_when_it_returns(reference):
    stuck, gone = pl.col("price").first(), pl.lit(None, pl.Float64).alias("heat")
    faults = [[], [stuck], [stuck, gone], [stuck], [stuck, gone], [missing("price")], []]

    result = backtest(reference, faults, first=70)

    assert heard(result) == [
        (0, "trigger", "heat"),
        (1, "trigger", "price"),
        (2, "trigger", "heat"),
        (4, "trigger", "heat"),
        (5, "trigger", "price"),
        (6, "resolve", "price"),
    ]
    assert len({alert.key for alert in result.alerts[1:]} - {result.alerts[0].key}) == 1


def test_a_window_too_small_to_hold_a_broken_row_does_not_end_the_break(reference):
    history = [mlgate.monitor(day(21).with_columns(missing("price")), POLICY, reference)]

    assert about(mlgate.monitor(day(22).head(22), POLICY, reference, history=history), "price").status == "inconclusive"
    assert about(mlgate.monitor(day(22), POLICY, reference, history=history), "price").status == "pass"


def test_nulls_that_the_references_own_days_have_shown_are_no_break():
    def gusty(number, every):
        return day(number).with_columns(missing("price", every)).drop("heat")

    reference = pl.concat(gusty(number, 5 if number % 5 == 0 else ROWS) for number in range(REFERENCE_DAYS))

    assert about(mlgate.monitor(gusty(21, 5), POLICY, reference), "price").status == "pass"
    assert "at most 20% in any window before" in about(mlgate.monitor(gusty(21, 2), POLICY, reference), "price").message


def test_a_calendar_that_turns_and_a_counter_that_grows_are_no_breaks():
    def days(first, last):
        rows = pl.concat(map(day, range(first, last, 2))).select(
            "at", serial=(pl.col("at") - MONDAY).dt.total_hours() * 1.5
        )
        return rows.with_columns(month=pl.col("at").dt.month(), name=pl.col("at").dt.strftime("%B"))

    result = mlgate.backtest(days(300, 420), POLICY, days(250, 300), every="2d")

    assert result.alerts
    assert [alert.summary for alert in result.alerts if "broken" in alert.title] == []


def test_a_profile_of_the_first_release_names_missing_values_and_says_that_it_is_old():
    old = mlgate.Profile.load(Path(__file__).parents[2] / "profiles" / "format_1")

    report = mlgate.monitor(traffic(1000, seed=2).with_columns(missing("age")), policy("feature_drift"), old)

    assert "age is missing in 4% of rows" in about(report, "age").message
    assert "Build it again" in report.notes[0]
