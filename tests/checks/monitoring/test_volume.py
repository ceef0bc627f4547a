import numpy as np
import polars as pl
import pytest

import mlgate
from tests.checks.monitoring.traffic import DAY, MONDAY

POLICY = {"time": "at", "monitor": [{"check": "volume"}]}
WEEK = np.array([1000] * 5 + [300] * 2)


def rows(sizes, first=0, length=DAY):
    noisy = np.random.default_rng(first).poisson(sizes)
    times = [first + place + np.arange(size) / size for place, size in enumerate(noisy) if size]
    return pl.DataFrame({"at": MONDAY + np.concatenate(times) * length, "x": 1})


def heard(sizes, reference=None, first=28, **options):
    result = mlgate.backtest(rows(sizes, first), POLICY, reference, **options)
    keys = [report.window.key for report in result.reports]
    return [(keys.index(alert.window), alert.action) for alert in result.alerts]


def test_half_the_rows_is_told_against_the_same_weekday_and_quiet_weekends_are_not():
    sizes = np.tile(WEEK, 3)
    sizes[15] //= 2

    result = mlgate.backtest(rows(sizes), POLICY)

    assert [alert.action for alert in result.alerts] == ["trigger", "resolve"]
    assert "of the usual" in result.reports[15].reason
    assert [report.findings[0].status for report in result.reports[:8]] == ["inconclusive"] * 7 + ["pass"]


@pytest.mark.parametrize("sampled", [1, 0.2])
def test_the_references_week_serves_from_the_second_day_even_if_it_is_only_a_sample(sampled):
    sizes = WEEK * [1, 1, 0.5, 1, 1, 1, 1]

    assert heard(sizes, rows(np.tile(WEEK, 4) * sampled)) == [(2, "trigger"), (3, "resolve")]


@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_change_stays_open_while_it_lasts_and_after_90_days_is_the_new_normal(factor):
    assert heard([*[500] * 7, *[500 * factor] * 40, 500]) == [(7, "trigger"), (47, "resolve")]
    assert heard([*[500] * 7, *[500 * factor] * 100]) == [(7, "trigger"), (104, "resolve")]


def test_a_change_near_the_limit_is_told_once():
    assert heard([*[5000] * 7, *[3200, 3450] * 5, 5000]) == [(7, "trigger"), (17, "resolve")]


def test_growth_and_traffic_that_always_swings_are_quiet():
    assert heard(np.tile(WEEK, 12) * 1.01 ** np.arange(84)) == []
    swinging = np.random.default_rng(0).lognormal(6, 0.3, 100)
    assert heard(swinging[28:], rows(swinging[:28])) == []


@pytest.mark.parametrize("part", [0.07, 0.5, 0.68])
@pytest.mark.parametrize("sampled", [None, 1, 0.2])
def test_a_log_that_begins_within_a_window_has_not_gained_rows_in_the_next(part, sampled):
    log = rows([5000] * 10, 28).slice(round(5000 * (1 - part)))

    assert mlgate.backtest(log, POLICY, sampled and rows([5000 * sampled] * 14)).alerts == []


def test_a_first_window_that_begins_late_but_agrees_with_the_reference_lets_the_second_fail():
    result = mlgate.backtest(rows([1000, 500], 28).slice(200), POLICY, rows(np.tile(WEEK, 4)))

    assert [report.verdict for report in result.reports] == ["pass", "fail"]


def test_a_weekday_that_is_first_seen_during_a_change_does_not_take_it_for_the_usual():
    log = rows([*[500] * 7, 0, 500, 500, *[200] * 9, *[500] * 3]).slice(250)

    statuses = [report.findings[0].status for report in mlgate.replay(log, POLICY)]

    assert statuses[10:20] == [*["fail"] * 4, "inconclusive", *["fail"] * 4, "pass"]


def test_a_history_that_ends_within_a_window_has_not_lost_rows():
    assert heard([500] * 23, every="7d") == []


def test_hours_are_compared_with_their_like_though_the_clocks_change():
    hour, day = DAY // 24, np.array([40] * 7 + [400] * 17)
    sizes = np.tile(np.roll(day, -1), 2)
    sizes[36] //= 3

    result = mlgate.backtest(rows(sizes, 14 * 24, hour), POLICY, rows(np.tile(day, 14), 0, hour), every="1h")

    assert [index for index, report in enumerate(result.reports) if report.verdict == "fail"] == [36]


def test_a_new_reference_does_not_make_it_forget():
    history = list(mlgate.replay(rows([500] * 7), POLICY, rows([100])))

    report = mlgate.monitor(rows([200], 7), POLICY, rows([300]), history=history, window="2026-01-12/2026-01-13")

    assert report.verdict == "fail"


def test_a_shop_that_closes_on_sundays_is_missed_only_on_other_days():
    week = np.array([500] * 6 + [0])

    result = mlgate.backtest(rows([*week, 500, 0, 500], 28), POLICY, rows(np.tile(week, 4)))

    assert [(alert.window[:10], alert.check) for alert in result.alerts] == [
        ("2026-02-10", "window"),
        ("2026-02-11", "window"),
    ]
    assert result.reports[6].verdict == "hold"
