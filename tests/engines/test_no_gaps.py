"""The expected times come from pandas' calendars."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mlgate
from mlgate.errors import PolicyError

STEPS = {"h": "1h", "15min": "15m", "D": "1d", "W": "1w", "4W": "4w", "B": "business_day"}
STEPS |= {"MS": "month", "ME": "month", "QS": "quarter", "YE": "year"}


def series(frequency, skipped=(), start="1969-12-01", **options):
    """Two series, of which the second starts later and skips these places. Some rows repeat, and none is in order."""
    times = pd.date_range(start, periods=40, freq=frequency, **options)
    rows = pd.concat(
        [pd.DataFrame({"sku": "a", "at": times}), pd.DataFrame({"sku": "b", "at": times.delete([0, *skipped])})]
    )
    return pl.from_pandas(pd.concat([rows, rows[:5]]).sample(frac=1, random_state=0))


def found(rows, group="sku", **options):
    policy = {"task": "regression", "time": "at", "group": group, "data": [{"check": "no_gaps", **options}]}
    (finding,) = mlgate.validate(rows, policy).findings
    return finding


@pytest.mark.parametrize("is_given", [True, False])
@pytest.mark.parametrize("frequency", STEPS)
def test_skipped_times_are_counted(frequency, is_given):
    step = STEPS[frequency] if is_given else None

    whole, holed = (found(series(frequency, skipped), step=step) for skipped in ((), (5, *range(10, 30))))

    assert (whole.status, whole.value, whole.n) == ("pass", 0, 79)
    assert (holed.status, holed.value, holed.n) == ("fail", 21, 79)


@pytest.mark.parametrize("frequency", ["h", "B", "MS"])
def test_every_engine_finds_the_same(engine, frequency):
    rows = series(frequency, (5, 11, 12), start="2024-01-01")
    rows = pl.concat(
        [rows, rows.filter(sku="b").with_columns(sku=None), rows[:1].with_columns(at=None)], how="vertical_relaxed"
    )
    holidays = [date(2024, 1, 8) + timedelta(days=100 * each) for each in range(5)]

    finding = found(engine.put(rows), holidays=holidays)

    assert finding == found(rows, holidays=holidays)
    assert finding.value == (4 if frequency == "B" else 6)
    assert found(engine.put(rows.filter(sku="b")), group=None).value == 3


def test_the_message_names_the_longest_gap():
    assert found(series("D", (5, 11, 12), start="2024-01-01")).message == (
        "at skips 3 of 79 times (one every 1d, as is usual in these rows), in 1 of 2 series; none may be skipped. "
        "The longest gap lacks 2, after 2024-01-11, for sku=b."
    )


def test_one_series_fills_no_gap_of_another():
    assert (found(series("D", [5])).value, found(series("D", [5]), group=None).value) == (1, 0)


def test_one_lost_weekend_is_a_gap():
    assert found(pl.DataFrame({"at": pd.bdate_range("2024-01-01", "2024-01-12")}), group=None).value == 2


@pytest.mark.parametrize("frequency", ["h", "D", "B"])
def test_a_change_of_the_clocks_is_no_gap(frequency):
    assert found(series(frequency, start="2024-03-29 12:00", tz="Europe/Paris", normalize=frequency != "h")).value == 0


def test_late_rows_are_no_gap():
    rows = series("h", [5]).unique(maintain_order=True)
    late = pl.Series(np.random.default_rng(0).integers(200_000, size=len(rows))).cast(pl.Duration("ms"))

    assert found(rows.with_columns(pl.col("at") + late)).value == 1


def test_times_as_text_and_numbered_periods():
    assert found(series("D", [5]).with_columns(pl.col("at").dt.strftime("%Y-%m-%d"))).value == 1
    assert found(pl.DataFrame({"at": [2, 4, 6, 12]}), group=None).value == 2
    assert found(pl.DataFrame({"at": [2, 4, 6, 12]}), group=None, step=1).value == 7


def test_mostly_allows_a_share():
    assert [found(series("D", [5, 6]), mostly=share).status for share in (0.97, 0.98)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("rows", "step", "said"),
    [
        (series("D").unique("sku"), None, "No series has two different times"),
        (series("D"), 1, "must be a duration"),
        (series("D").with_columns(at=pl.int_range(pl.len())), "1d", "must be a number"),
        (series("D").with_columns(at=pl.lit("soon")), None, "neither times nor numbers"),
    ],
)
def test_what_cannot_be_checked_is_an_error(rows, step, said):
    finding = found(rows, step=step)

    assert finding.status == "error"
    assert said in finding.message


@pytest.mark.parametrize("step", ["0d", -1, "monthly"])
def test_a_step_that_is_none_is_refused(step):
    with pytest.raises(PolicyError, match="step"):
        found(series("D"), step=step)
