"""What the checks for drift in one column at a time have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from mlgate.charts import Shares
from mlgate.checks.monitoring.change import Change, change_in
from mlgate.checks.monitoring.column_window import ColumnWindow, PooledShift
from mlgate.checks.monitoring.shift_account import chart, describe
from mlgate.checks.monitoring.variation import MIN_ROWS
from mlgate.checks.window import SearchOverTime, Window
from mlgate.judge import Finding
from mlgate.measurements import Measurement, Rule, Search, Skipped, Unmeasured
from mlgate.options import Share
from mlgate.phrases import counted, figure, listed, percent
from mlgate.profiles.columns.distribution import Distribution
from mlgate.profiles.columns.scale import split
from mlgate.stats.pooling import batch_key
from mlgate.stats.shift import Floats
from mlgate.tables.bins import OTHER

MIN_TELLING_BINS = 10
"""With so many filled, two sets of rows all but never have the same counts in every one."""

_NOTABLE = 0.05
_NOT_COMPARED = "That was accepted as normal, so it is not compared with the reference."
_GAPS = "Its missing values were accepted as normal, and are left out."
_PACES = {"sudden": " It came suddenly.", "slow": " No single step towards it stood out."}


def _in_words(look: PooledShift, window: Window) -> Search:
    shift, distribution, pool = look.shift, look.distribution, look.pool
    rows = rows_worth(pool.rows, window) + (f" from the last {pool.windows} windows" if pool.windows > 1 else "")
    size, allowed = f"{figure(pool.size)} in {rows}", ""
    if shift.stands_out or pool.size >= _NOTABLE:
        allowed = _allowance(look, window)
    moved = describe(distribution, pool.counts, look.like) if pool.size and (shift.stands_out or allowed) else ""
    if distribution.binning.aspect == "presence":
        quiet = "is missing as often as before. It looks like an id or a time, so its values are not compared."
        quiet = f"{shift.subject} {quiet}"
    elif allowed and pool.size >= _NOTABLE:
        quiet = f"{moved} That shift of {size} is ordinary, allowing for {allowed}."
    else:
        why = "is small" if pool.size < _NOTABLE else "may be noise"
        quiet = f"{shift.subject} shows no drift: its shift of {size} {why}."
    shares, figures = chart(distribution, pool.counts)
    return replace(
        shift,
        message=quiet,
        if_found=f"{moved} The shift is {size}{f', too much even allowing for {allowed}' if allowed else ''}.",
        details={"windows": pool.windows, **figures} | ({"gist": moved} if shift.stands_out else {}),
        chart=shares,
    )


def _allowance(look: PooledShift, window: Window) -> str:
    pool = look.pool
    periods = look.distribution.main_periods(pool.windows * window.days) if pool.excess < pool.size else []
    seasons = [f"how the reference varies by {listed(periods)}"] if periods else []
    steps = [f"steps of up to {figure(look.stride)} between windows"] if look.stride else []
    return ", and for ".join([*seasons, *steps])


def lost(name: str, how: str, window: Window) -> Rule | Skipped:
    """For a column that cannot be counted any more."""
    if window.accepted_sizes(name, "lost"):
        return Skipped(name, f"{name} {how}. {_NOT_COMPARED}")
    return Rule(name, f"{name} {how}.", holds=False, value=1.0, n=window.rows, state=Change(broken="lost"))


class PooledDrift(SearchOverTime):
    """Looks for breaks, and compares counts with the reference's, in this window alone and with the last few."""

    names_breaks: ClassVar[bool] = True
    reads_rows: ClassVar[bool] = False

    min_shift: Share = Field(0.05, description="The least shift worth an alert, from 0 to 1.")

    def least_shift(self, distribution: Distribution, counts: Floats) -> float:
        return self.min_shift

    def calls_for_retraining(self, failure: Finding) -> bool:
        """Not for a column that is broken, or constant and so may be. A model would learn the pipeline's fault."""
        is_constant = isinstance(shares := failure.chart, Shares) and max(shares.window) == 1
        return not (change_in(failure).broken or is_constant)

    def search(
        self,
        window: Window,
        columns: Mapping[str, Sequence[Distribution]],
        tell: Callable[[PooledShift, Window], Search] = _in_words,
    ) -> Iterator[Measurement]:
        """One measurement for each column, from one scan."""
        gauges = [each.gauge for aspects in columns.values() for each in aspects]
        tallies = window.count(gauges)
        batch = _fingerprint([split(gauge, tally)[0] for gauge, tally in zip(gauges, tallies, strict=True)])
        for name, aspects in columns.items():
            column = ColumnWindow(
                window=window,
                name=name,
                aspects=aspects,
                tallies=[tallies.pop(0) for _ in aspects],
                batch=batch,
                level=self.level(window, len(columns)),
                min_shift=self.min_shift,
                least_shift=self.least_shift,
                names_breaks=self.names_breaks,
            )
            measured = self._measure_column(column, tell)
            state = column.memory(has_shifted=isinstance(measured, Search) and measured.stands_out)
            if isinstance(measured, Search) and state.pace in _PACES:
                measured = replace(measured, if_found=f"{measured.if_found}{_PACES[state.pace]}")
            known = {"importance": window.profile.importance[name]} if name in window.profile.importance else {}
            yield replace(measured, state=state, details={**measured.details, **known})

    def _measure_column(self, column: ColumnWindow, tell: Callable[[PooledShift, Window], Search]) -> Measurement:
        name, window = column.name, column.window
        rows = round(float(column.counts[0].sum()))
        if column.not_covered:
            message = (
                f"{name} looks different, but the rows cover only part of the window. "
                f"The rest usually has {percent(column.not_covered)} of them. The next window will tell."
            )
            return Unmeasured(name, message, n=rows, doubt_only_warns=True)
        if found := column.broken and column.inspection.found:
            shares, figures = chart(column.aspects[0], column.counts[0])
            details = {"windows": 1, **figures}
            return Rule(name, found.message, holds=False, value=found.share, n=rows, chart=shares, details=details)
        if column.broken:
            return Unmeasured(name, f"{name} was broken, and {rows_worth(rows, window)} cannot show it mended.", n=rows)
        if column.excused:
            return Skipped(name, f"{column.excused.message} {_NOT_COMPARED}")
        if column.is_local_weekday:
            return Skipped(name, f"{name} follows the weekday, and this window's days are not the reference's, in UTC.")
        if (rows := min(column.look.pool.rows, int(sum(column.look.distribution.counts)))) < MIN_ROWS:
            message = f"{name} has {rows_worth(rows, window)} to compare; it takes at least {MIN_ROWS}."
            return Unmeasured(name, message, n=rows)
        told = tell(column.look, window)
        return replace(told, message=f"{told.message} {_GAPS}") if column.inspection.accepted else told


def rows_worth(rows: int, window: Window) -> str:
    return f"weights worth {counted(rows, 'row')}" if window.roles.weight else counted(rows, "row")


def _fingerprint(counts: Sequence[Floats]) -> str | None:
    """What tells these counts from those of other rows. None if other rows could well give the same."""
    if sum(np.count_nonzero(each) - 1 for each in counts) < MIN_TELLING_BINS:
        return None
    return batch_key(np.concatenate(counts).tobytes())


class OutputDrift(PooledDrift):
    """For predictions and labels, where a rare class matters however small its share."""

    min_change: float = Field(
        0.33, gt=0, description="A class whose share changes by this part of itself counts even under `min_shift`."
    )

    def least_shift(self, distribution: Distribution, counts: Floats) -> float:
        if distribution.binning.layout != "levels":
            return self.min_shift
        before = np.array(distribution.counts[:OTHER]) / sum(distribution.counts)
        moved, least = np.abs(counts[:OTHER] / (counts.sum() or 1) - before), self.min_change * before
        return float(least[moved > least].min(initial=self.min_shift))
