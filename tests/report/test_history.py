import re
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate.report.drawing import Area, Event
from mlgate.report.history import Episode, History, Rollout, Window
from mlgate.report.history.figures import Metric
from tests.checks.monitoring.traffic import policy, traffic
from tests.report.samples import MARKUP, Page

DAY = 86_400
START = datetime(2026, 1, 5, tzinfo=UTC)
RULES = policy("volume", "feature_drift", {"check": "performance", "metric": "roc_auc", "max_drop": 0.05})


def key(day):
    return "/".join(f"{START + timedelta(days=each):%Y-%m-%dT%H:%M:%SZ}" for each in (day, day + 1))


def at(day):
    return START.timestamp() + day * DAY


def window(day, value=0.8, tone="pass", **fields):
    return Window(key(day), at(day), tone, 100, metrics={"roc_auc": Metric(0.8, realised=value)}, **fields)


def layer(plot, name):
    (found,) = [each for each in plot.layers if each.name == name]
    return found


def cells(plot, lane_name):
    """Each stretch of a lane: its name, and the days from and to."""
    (lane,) = [each for each in plot.lanes if each.name == lane_name]
    boxes = [(each.name, box) for each in lane.layers if each.style != "hover" for box in each.boxes]
    return sorted(
        ((name, (box.start - at(0)) / DAY, (box.end - at(0)) / DAY) for name, box in boxes), key=lambda c: c[1]
    )


def stacked(plot, place):
    """Each band's share of one bar, by its name without the reference's share."""
    bands = [each for each in reversed(plot.layers) if isinstance(each, Area)]
    heights = np.diff([0, *(each.bars[place][2] for each in bands)])
    return {each.name.rpartition(" (")[0]: height for each, height in zip(bands, heights, strict=True)}


@pytest.fixture(scope="module")
def days():
    rows = [traffic(1000, seed=day + 1, day=day, shift=float(day >= 4)) for day in range(6)]
    rows[2] = rows[2].with_columns(plan=pl.when(pl.col("id") % 4 > 0).then("plan"))
    return rows


@pytest.fixture(scope="module")
def reference():
    return traffic(4000, seed=0, day=-4, days=4)


@pytest.fixture(scope="module")
def result(days, reference):
    return mlgate.backtest(pl.concat(days), RULES, reference)


def test_a_gap_keeps_its_length_breaks_the_line_and_is_named():
    history = History([window(day) for day in (0, 1, 2, 55, 56)])

    (plot,) = history.metrics

    places = [plot.across(time) for time, value in layer(plot, "Measured").points if value]
    assert places == pytest.approx([100 * (day + 0.5) / 57 for day in (0, 1, 2, 55, 56)], abs=0.01)
    assert [value for _, value in layer(plot, "Measured").points] == [0.8, 0.8, 0.8, None, 0.8, 0.8]
    assert history.summary == "5 windows, 5 Jan to 2 Mar 2026: 5 passed. Not monitored: 8 Jan to 28 Feb 2026."


def test_windows_lie_in_the_order_of_time_and_not_of_running(result):
    history = History.of([*result.reports[3:], *result.reports[:3], result.reports[0]])

    assert [each.key for each in history.windows] == list(map(key, range(6)))


def test_a_metric_is_drawn_with_its_values_its_limit_and_its_normal_range(result, days, reference):
    from sklearn.metrics import roc_auc_score

    usual, *daily = (roc_auc_score(rows["churn"] == "Yes", rows["score"]) for rows in (reference, *days))

    (plot,) = History.of(result.reports).metrics

    assert plot.title == "ROC AUC (higher is better)"
    assert [value for _, value in layer(plot, "Measured").points] == pytest.approx(daily, abs=0.002)
    assert [value for _, value in layer(plot, "Limit").points] == pytest.approx([usual - 0.05] * 2, abs=0.002)
    # The standard error of such an AUC on 1,000 rows is about 0.012.
    assert layer(plot, "Normal range").points[1][1:] == pytest.approx((usual - 0.024, usual + 0.024), abs=0.008)


def test_of_a_metric_on_many_segments_the_one_that_fails_is_drawn_under_its_name():
    rules = policy({"check": "performance", "metric": "roc_auc", "each": "region"})
    reference, rows = (
        traffic(6000, seed).with_columns(region=pl.format("r{}", pl.col("id") % 1000 % 6)) for seed in (0, 1)
    )
    rows = rows.with_columns(score=pl.when(pl.col("region") == "r5").then(1 - pl.col("score")).otherwise("score"))

    plots = History.of([mlgate.monitor(rows, rules, reference)]).metrics

    assert [plot.y.title for plot in plots if layer(plot, "Failed").points] == ["ROC AUC for region=r5"]
    assert plots[0].note.endswith("The reports have 2 more metrics.")


def test_the_map_shows_which_column_broke_or_drifted_and_when(result):
    plot = History.of(result.reports).columns.map(str)

    def troubles(name):
        return [cell for cell in cells(plot, name) if cell[0].startswith(("Broken", "Drifted"))]

    assert [troubles(name) for name in ("plan", "usage", "age")] == [[("Broken", 2, 3)], [("Drifted far", 4, 6)], []]


def test_a_columns_chart_has_each_windows_own_shares(result, days, reference):
    columns = History.of(result.reports).columns
    plans, usage = stacked(columns.distribution("plan"), 2), stacked(columns.distribution("usage"), 5)

    expected = {name or "(missing)": count / 1000 for name, count in days[2]["plan"].value_counts().iter_rows()}
    assert plans == pytest.approx(expected, abs=0.002)
    assert [*usage.values()][-1] == pytest.approx(
        (days[5]["usage"] > reference["usage"].quantile(0.9)).mean(), abs=0.03
    )


def test_a_column_of_many_whole_numbers_is_drawn_by_its_ranges():
    hours = pl.DataFrame({"hour": list(range(24)) * 50})
    report = mlgate.monitor(hours.filter(pl.col("hour") < 12), {"monitor": [{"check": "feature_drift"}]}, hours)

    shares = [*stacked(History.of([report]).columns.distribution("hour"), 0).values()]

    assert (sum(shares[:5]), sum(shares[5:])) == pytest.approx((1, 0))


def test_a_new_champions_reference_does_not_hide_that_a_column_has_moved():
    def judged(day, shift):
        rows, reference = (traffic(4000, seed, day=day, shift=shift) for seed in (1, 2))
        return mlgate.monitor(rows, policy("feature_drift"), reference, window=key(day))

    plot = History.of([judged(0, 0), judged(1, 1)]).columns.distribution("usage")

    under_the_new_median = [sum([*stacked(plot, day).values()][:5]) for day in (0, 1)]
    assert under_the_new_median == pytest.approx([0.84, 0.5], abs=0.03)
    assert "earlier reference" in plot.note


def test_alerts_rollouts_and_changes_of_champion_lie_where_they_happened():
    history = History(
        [window(day, champion=1 + (day >= 5) + (day >= 8)) for day in range(10)],
        episodes=[Episode("performance", True, key(1), key(3)), Episode("performance", True, key(7))],
        moves=[(1, Event(at(-30), "v1")), (2, Event(at(4.75), "v2"))],
        rollouts=[Rollout(2, at(2), at(4.75), "promoted")],
    )

    assert [cell[1:] for cell in cells(history.overview, "performance")] == [(1, 3), (7, 10)]
    assert [cell[1:] for cell in cells(history.overview, "Rollouts")] == [(2, 4.75)]
    assert [event[:2] for event in history.metrics[0].events] == [(at(4.75), "v2"), (at(8), "v3")]


def test_one_failure_among_thousands_of_windows_shows_and_leads_to_its_report():
    windows = [window(day, tone="fail" if day == 1234 else "pass", run_id=str(day)) for day in range(2000)]

    overview = History(windows, report_url="/reports/{}".format).overview

    ((_, start, end),) = [cell for cell in cells(overview, "Windows") if cell[0] == "Failed"]
    assert start <= 1234 < end <= start + 10
    assert [box.url for box in overview.lanes[0].layers[-1].boxes if "failed" in box.tip] == ["/reports/1234"]


def test_windows_without_times_are_drawn_by_their_numbers(days, reference):
    result = mlgate.backtest(pl.concat(days[:2]), policy("feature_drift", time=None), reference, every=500)

    assert "4 windows: 4 passed." in Page(result.to_html()).text


def test_a_backtest_of_no_rows_has_a_page(days, reference):
    assert "0 messages in 0 windows" in mlgate.backtest(days[0].clear(), RULES, reference).to_html()


def test_each_name_on_a_backtests_map_leads_to_its_chart(result):
    page = Page(result.to_html())

    assert len(set(page.links)) == 4
    assert set(page.links) == {f"#{each['id']}" for each in page.all("div", "column")}


def test_a_long_wide_and_restless_backtest_stays_under_400_kb():
    rng, names = np.random.default_rng(0), [f"{MARKUP} with a long name {number}" for number in range(40)]

    def rows(seed):
        return traffic(300, seed).with_columns(
            pl.Series(name, rng.normal(rng.choice([0, 3]), 1, 300)) for name in names
        )

    metrics = [
        {"check": "performance", "metric": name} for name in ("roc_auc", "brier", "log_loss", "average_precision")
    ]
    rules = policy("volume", "feature_drift", *metrics, time=None)
    result = mlgate.backtest(pl.concat(map(rows, range(1, 7))), rules, rows(0), every=300)
    result.reports[:] = [
        (report := rng.choice(np.array([*result.reports, None], object)[:-1])).model_copy(
            update={"window": report.window.model_copy(update={"key": key(day), "position": at(day)})}
        )
        for day in range(400)
    ]
    result.alerts[:] = [
        alert.model_copy(update={"window": key(day)}) for day in range(400) for alert in result.alerts[:2]
    ]
    result.open[:] = [None] * 400

    page = result.to_html()

    assert len(page.encode()) < 400_000
    assert not re.search("<script", page)
