import polars as pl

from mlgate.workflows.monitoring.monitor import replay
from tests.checks.monitoring.traffic import about, problems


def checks(*names):
    return [{"check": name} for name in names]


def test_a_second_year_of_bike_hires_has_more_riders_but_the_same_seasons(real_data):
    hours = pl.read_csv(real_data / "bike_hour.csv", try_parse_dates=True).drop("casual", "registered")
    hours = hours.with_columns(at=pl.col("dteday").cast(pl.Datetime) + pl.duration(hours="hr"))
    policy = {"task": "regression", "target": "cnt", "time": "at"}
    policy["monitor"] = checks("feature_drift", "correlation_drift", "label_drift")
    first, second = (hours.filter(yr=year).drop("yr") for year in (0, 1))

    weeks = list(replay(second, policy, first, every="7d"))[:52]

    assert all("cnt has moved up" in about(week, "cnt").message for week in weeks[20:40])
    assert not any({"temp", "season", "mnth", "instant", "dteday"} & set(problems(week)) for week in weeks)
    assert sum(None in problems(week) for week in weeks) <= 3


def test_victorias_prices_drift_from_the_row_where_they_stop_being_constant(real_data):
    rows = pl.read_csv(real_data / "electricity.csv")
    policy = {"target": "class", "monitor": checks("feature_drift")}

    windows = list(replay(rows[17_424 - 4 * 1344 : 17_424 + 2 * 1344], policy, rows[:8736], every=1344))

    assert ["vicprice" in problems(window) for window in windows] == [False] * 4 + [True] * 2
    assert not any("period" in problems(window) for window in windows)
