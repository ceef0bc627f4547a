"""The harmless differences between one stretch of the reference and another: hour, weekday, season."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import narwhals as nw
import numpy as np

from mlgate.profiles.binning import count_by
from mlgate.profiles.distribution import Distribution, Season
from mlgate.stats.shift import Usual, usual_range
from mlgate.tables.table import Table

_FEWEST_ROWS = 20
_MOST_PERIODS = 400
_PATTERN_LEVEL = 0.004
"""An allowance for a pattern that is not there costs power, so the reference as a whole must show it clearly."""
_COLUMN_LEVEL = 0.1
"""Once it does, a hint is enough for each column."""


def with_seasons(distributions: Sequence[Distribution], sample: Table, time: nw.Expr) -> list[Distribution]:
    """The distributions, with each pattern in time that the sample shows."""
    seasons: list[list[Season]] = [[] for _ in distributions]
    dated = sample.filter(~time.is_null())
    for period, evens_out_in_days, by in _periods(time):
        for index, season in _patterns(distributions, dated, by):
            low, high = season.low.round(6), season.high.round(6)
            seasons[index].append(
                Season(period=period, evens_out_in_days=evens_out_in_days, low=low, high=high, noise=season.noise)
            )
    return [each.model_copy(update={"seasons": tuple(own)}) for each, own in zip(distributions, seasons, strict=True)]


def _periods(time: nw.Expr) -> list[tuple[str, float | None, nw.Expr]]:
    day = time.dt.year().cast(nw.Int64) * 371 + time.dt.ordinal_day()
    return [
        ("hour of the day", 0.8, time.dt.hour()),
        ("weekend", 5.5, time.dt.weekday() > 5),
        ("weekday", 5.5, time.dt.weekday()),
        ("day", 5.5, day),
        ("week", 25, day // 7),
        ("month", None, time.dt.year().cast(nw.Int64) * 12 + time.dt.month()),
    ]


def _patterns(distributions: Sequence[Distribution], sample: Table, by: nw.Expr) -> Iterator[tuple[int, Usual]]:
    from scipy.special import chdtrc

    sizes = sample.grouped({"period": by}, {"rows": nw.len()})
    large = sizes.filter(sizes["rows"] >= _FEWEST_ROWS)["period"].tail(_MOST_PERIODS).to_list()
    if len(large) < 2:
        return
    counted = count_by(sample.filter(by.is_in(large)), [each.binning for each in distributions], by)
    ranges = [
        usual_range(np.array([counted[period][index] for period in large]), each.binning.layout, np.array(each.counts))
        for index, each in enumerate(distributions)
    ]
    p_values = np.array([p_value for _, p_value in ranges])
    fisher = chdtrc(2 * len(p_values), -2 * np.log(np.maximum(p_values, 1e-300)).sum())
    if min(fisher, p_values.min() * len(p_values)) < _PATTERN_LEVEL:
        yield from ((index, usual) for index, (usual, p_value) in enumerate(ranges) if p_value < _COLUMN_LEVEL)
