"""The harmless differences between one stretch of the reference and another: hour, weekday, season."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from mlgate.profiles.columns.binning import count_by
from mlgate.profiles.columns.distribution import Distribution, Season
from mlgate.profiles.columns.periods import MAX_PERIODS
from mlgate.profiles.times import span
from mlgate.roles import Roles
from mlgate.stats.shift import UsualRange, usual_range
from mlgate.tables.table import Table

_MIN_ROWS = 20
"""A period with fewer shows only noise."""
_PATTERN_LEVEL = 0.004
"""An allowance for a pattern that is not there costs power, so the reference as a whole must show it clearly."""
_COLUMN_LEVEL = 0.5
"""Once it does, a hint is enough for each column."""


class Period(NamedTuple):
    """One way to cut the reference by time."""

    name: str
    cycle_days: float | None
    reference_days: float
    key: nw.Expr
    keys: list[Any]
    """Those with enough rows to compare, in order."""


def periods(sample: Table, column: str | None) -> list[Period]:
    """The ways that give at least two stretches. `column` holds dates or times, if it is there at all."""
    if column is None or not sample.find(column) or sample.kind(column) not in ("date", "datetime"):
        return []
    return sample.once(("seasons", column), lambda: _periods(sample, column))


def _periods(sample: Table, column: str) -> list[Period]:
    time = sample.column(column).cast(nw.Datetime) if sample.kind(column) == "date" else sample.column(column)
    year = time.dt.year().cast(nw.Int64)
    day = year * 371 + time.dt.ordinal_day()
    first, last = span(sample, column) or (datetime.min, datetime.min)
    found = []
    for name, cycle_days, key in (
        ("hour of the day", 1, time.dt.hour()),
        ("weekend", 7, time.dt.weekday() > 5),
        ("weekday", 7, time.dt.weekday()),
        ("day", 7, day),
        ("week", 30, day // 7),
        ("month", None, year * 12 + time.dt.month()),
    ):
        sizes = sample.grouped({"key": key}, {"rows": nw.len()}).drop_nulls()
        keys = sizes.filter(sizes["rows"] >= _MIN_ROWS)["key"].tail(MAX_PERIODS).to_list()
        found.append(Period(name, cycle_days, (last - first) / timedelta(days=1), key, keys))
    return [period for period in found if len(period.keys) > 1]


def with_seasons(distributions: Sequence[Distribution], sample: Table, roles: Roles) -> list[Distribution]:
    """The distributions, with each pattern in time that the sample shows."""
    seasons: list[list[Season]] = [[] for _ in distributions]
    for period in periods(sample, roles.time):
        for index, usual in _patterns(distributions, sample, period, roles.weight):
            season = Season(
                period=period.name,
                cycle_days=period.cycle_days,
                reference_days=period.reference_days,
                below=usual.below.round(5),
                above=usual.above.round(5),
                noise=float(usual.noise),
            )
            seasons[index].append(season)
    return [each.model_copy(update={"seasons": tuple(own)}) for each, own in zip(distributions, seasons, strict=True)]


def _patterns(
    distributions: Sequence[Distribution], sample: Table, period: Period, weight: str | None
) -> Iterator[tuple[int, UsualRange]]:
    from scipy.special import chdtrc

    in_periods = sample.filter(period.key.is_in(period.keys))
    counted = count_by(in_periods, [each.binning for each in distributions], period.key, weight)
    ranges = [
        usual_range(np.array([counted[key][index] for key in period.keys]), each.binning.layout, np.array(each.counts))
        for index, each in enumerate(distributions)
    ]
    p_values = np.array([p_value for _, p_value in ranges])
    fisher = chdtrc(2 * len(p_values), -2 * np.log(np.maximum(p_values, 1e-300)).sum())
    if min(fisher, p_values.min() * len(p_values)) < _PATTERN_LEVEL:
        yield from ((index, usual) for index, (usual, p_value) in enumerate(ranges) if p_value < _COLUMN_LEVEL)
