"""The past of each series in the test rows, as the training rows have it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np

from mlgate.errors import CheckError
from mlgate.phrases import counted
from mlgate.predictions.blocks import local_seconds
from mlgate.predictions.units import Units
from mlgate.stats.rows import Array
from mlgate.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

MAX_WITHOUT_PAST = 0.2
"""Of the test rows. New and constant series are left out, but beyond this share the rest are no fair sample."""


@dataclass(frozen=True, eq=False)
class SeriesHistory:
    """Series are numbered as the test rows' `groups` are. A season is counted in steps of time, so gaps do no harm."""

    train: Table
    test: Units
    _scales: dict[int, Array] = field(default_factory=dict, init=False)

    def scales(self, season: int) -> Array:
        """For each series, the mean error of repeating the value of a season before. 0 where that is not known."""
        if season not in self._scales:
            places, series, values = self._past
            earlier = np.searchsorted(places, places - season).clip(max=len(places) - 1)
            paired = (places[earlier] == places - season) & (series[earlier] == series)
            size = int(self._series.max()) + 1
            totals = np.bincount(series, np.abs(values - values[earlier]) * paired, size)
            self._scales[season] = scales = totals / np.bincount(series, paired, size).clip(1)
            self._leave_out(scales[self._series] == 0, f"no change over {counted(season, 'step')}")
        return self._scales[season]

    def naive(self, season: int) -> Array:
        """For each test row, its series' last value at the same point of the season, or else its very last.

        A new series gets the mean of the others, since a forecast of 0 would let any model beat the baseline.
        """
        places, series, values = self._past
        steps = self._steps_of(self.test.table.values(self._times_in(self.test.table)).to_numpy())
        last = np.full((int(self._series.max()) + 1, season + 1), np.nan)
        last[series, places % self._span % season] = last[series, season] = values
        last = np.where(np.isnan(last), last[:, [season]], last)
        is_new = np.isnan(last[:, season])
        last[is_new] = last[~is_new].mean(axis=0)
        if rows := int(is_new[self._series].sum()):
            self.test.table.note(
                f"The series of {counted(rows, 'test row')} is not in the training rows, so its naive forecast is the "
                "mean of the others'."
            )
        return np.asarray(last[self._series, steps % season])

    def _leave_out(self, rows: Array, lack: str) -> None:
        message = f"For {rows.sum():,} of {counted(len(rows), 'test row')}, the training rows show {lack} in the series"
        if rows.mean() > MAX_WITHOUT_PAST:
            raise CheckError(
                f"{message}, so MASE cannot be scaled. Give a longer `train`, or leave them out by `where`."
            )
        if rows.any():
            self.test.table.note(f"{message}, so MASE leaves them out.")

    @cached_property
    def _series(self) -> Array:
        return np.zeros(self.test.table.row_count, np.intp) if self.test.groups is None else self.test.groups

    @cached_property
    def _rows(self) -> pl.DataFrame:
        roles, train = self.test.roles, self.train
        read = {"time": self._times_in(train), "value": train.numbers(roles.sole_target)}
        read |= {"key": train.text(roles.group)} if roles.group else {}
        rows = train.engine.collect(train.frame.select(**read).drop_nulls())
        return rows.filter(rows["value"].is_finite())

    @cached_property
    def _past(self) -> tuple[Array, Array, Array]:
        """In order of series and time, each once: its place on one line of all the series, its series and its value."""
        rows, series = self._rows, np.zeros(len(self._rows), np.intp)
        if group := self.test.roles.group:
            table, (codes, first) = self.test.table, np.unique(self._series, return_index=True)
            keys = table.values(table.text(group))[first]
            series = rows["key"].replace_strict(keys, codes, default=-1).to_numpy()
        if not (known := series >= 0).any():
            raise CheckError("The training rows hold no value of any series in the test rows.")
        places, first = np.unique(series[known] * self._span + self._steps_of(rows["time"].to_numpy()[known]), True)
        return places, series[known][first], rows["value"].to_numpy()[known][first]

    @cached_property
    def _calendar(self) -> tuple[Array, Array, float]:
        """The times, their steps, and a step's usual length. Each gap is rounded apart, since months are uneven."""
        times = self._rows["time"].unique().sort().to_numpy()
        length = float(np.quantile(np.diff(times), 0.5, method="lower")) if len(times) > 1 else 1.0
        steps = np.concatenate([[0], np.cumsum(np.rint(np.diff(times) / length))]).astype(np.int64)
        return times, steps, length

    @property
    def _span(self) -> int:
        return int(self._calendar[1][-1]) + 1

    def _steps_of(self, moments: Array) -> Array:
        times, steps, length = self._calendar
        if np.isnan(moments).any():
            raise CheckError(f"{self.test.roles.time} is missing in some rows, so their season is not known.")
        before = (np.searchsorted(times, moments, side="right") - 1).clip(0)
        return np.asarray(steps[before] + np.rint((moments - times[before]) / length).astype(np.int64))

    def _times_in(self, table: Table) -> nw.Expr:
        name = str(self.test.roles.time)
        seconds = local_seconds(table, name)
        return table.numbers(name) if seconds is None else seconds
