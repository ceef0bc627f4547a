"""What is ordinary for a column, and what is told when it moves further."""

import numpy as np
import polars as pl
import pytest

import mlgate
from tests.checks.monitoring.traffic import DAY, MONDAY

POLICY = {"time": "at", "monitor": [{"check": "feature_drift"}]}


def days(first, last, rows=200, **means):
    """Each column is normal around what its function makes of the time, in days."""
    rng, time = np.random.default_rng(first), np.arange(first * rows, last * rows) / rows
    return pl.DataFrame({"at": MONDAY + time * DAY} | {name: rng.normal(mean(time)) for name, mean in means.items()})


def judged(window, reference):
    (finding,) = mlgate.monitor(window, POLICY, reference).findings
    return finding


def season(time):
    return -3 * np.cos(time * 2 * np.pi / 365)


@pytest.fixture(scope="module")
def year():
    return mlgate.profile(days(0, 365, rows=24, heat=season), POLICY)


def test_winter_passes_in_winter_and_the_message_says_what_was_allowed_for(year):
    finding = judged(days(371, 378, rows=24, heat=season), year)

    assert (finding.status, finding.value > 0.5) == ("pass", True)
    assert "allowing for how the reference varies by" in finding.message
    assert "month" in finding.message
    assert "small" not in finding.message


def test_winter_fails_in_late_summer(year):
    finding = judged(days(595, 602, rows=24, heat=lambda time: season(time - 224)), year)

    assert finding.status == "fail"
    assert "in the reference at this time of year" in finding.message


def test_one_odd_month_does_not_excuse_a_year_that_is_mostly_like_it():
    reference = days(0, 240, rows=24, x=lambda time: 8.0 * (time // 30 == 5))

    assert judged(days(240, 605, rows=24, x=lambda time: 8.0 * (time < 480)), reference).status == "fail"


def test_a_weekend_is_ordinary_only_at_the_weekend():
    reference = mlgate.profile(days(0, 28, x=lambda time: 1.5 * (time % 7 >= 5)), POLICY)
    tuesday, saturday = (judged(days(day, day + 1, x=lambda time: 1.5 + 0 * time), reference) for day in (29, 33))

    assert (tuesday.status, saturday.status) == ("fail", "pass")
    assert "on the same weekday" in tuesday.message


def test_the_night_is_ordinary_only_at_night():
    reference = mlgate.profile(days(0, 7, rows=2400, x=lambda time: 2.0 * (time % 1 < 0.25)), POLICY)
    stuck_in_the_night = days(7, 8, rows=2400, x=lambda time: 2 + 0 * time)

    verdicts = [report.verdict for report in mlgate.replay(stuck_in_the_night, POLICY, reference, every="1h")]

    assert verdicts == ["pass"] * 6 + ["fail"] * 18


def test_days_that_each_have_their_own_luck_raise_no_alert_but_a_jump_does():
    luck = np.random.default_rng(0).normal(0, 0.3, 100)

    def mean(time):
        return luck[time.astype(int)] + 2.5 * (time >= 99)

    result = mlgate.backtest(days(28, 100, rows=2000, x=mean), POLICY, days(0, 28, rows=2000, x=mean))

    assert [(alert.window, alert.action) for alert in result.alerts] == [(result.reports[-1].window.key, "trigger")]
    assert "It came suddenly" in result.alerts[0].summary


def test_slow_drift_is_shown_in_each_report_and_told_once_while_a_jump_under_it_is_news():
    def rising(pace):
        return lambda time: pace * np.maximum(time - 14, 0)

    means = {"score": rising(0.02), "a": rising(0.04), "b": rising(0.015), "c": lambda time: 1.0 * (time >= 69)}
    policy = POLICY | {
        "monitor": [{"check": name, "severity": "warn"} for name in ("feature_drift", "prediction_drift")]
    }

    result = mlgate.backtest(days(14, 70, **means), policy, days(0, 14, **means))

    assert [(alert.action, alert.subjects) for alert in result.alerts] == [("trigger", ("a",)), ("trigger", ("c",))]
    assert {each.subject for each in result.reports[-2].findings if each.status == "fail"} >= {"a", "b", "score"}


@pytest.mark.parametrize("seed", range(4))
def test_values_that_a_small_reference_happened_to_miss_are_not_drift(seed):
    rng, plain = np.random.default_rng(seed), {"monitor": [{"check": "feature_drift"}]}

    def visits(rows):
        return pl.DataFrame(
            {"visits": np.where(rng.random(rows) < 0.93, rng.poisson(2, rows), rng.integers(9, 900, rows))}
        )

    assert mlgate.backtest(visits(32_000), plain, visits(300), every=2000).alerts == []


def test_a_report_says_when_its_profile_was_built_without_the_times():
    rows = days(0, 7, x=np.zeros_like)

    assert mlgate.monitor(rows, POLICY, rows).notes == ()
    assert "built without the times in at" in mlgate.monitor(rows, POLICY, rows.drop("at")).notes[0]
