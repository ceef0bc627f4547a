"""Windows that do not cover what the reference's do: their rows begin late or end early, or their days are local."""

from __future__ import annotations

import math
from datetime import datetime, timedelta

import numpy as np

from mlgate.checks.window import Window
from mlgate.profiles.columns.periods import DAY, WEEK, unit_of
from mlgate.profiles.times import span, with_times

_BY_CHANCE = 0.001


def share_not_covered(window: Window) -> float:
    """Of the rows that the reference has in such a window, those before this one's first row or after its last.

    0 if that is not known, or if so few rows could leave such a gap by chance.
    """
    periods = min(window.profile.volume, key=lambda each: each.seconds, default=None)
    if not (periods and window.is_bounded and window.start and (seen := _span_of_rows(window))):
        return 0
    unit, start = periods.seconds, window.start.timestamp()
    cycle = (WEEK if len(periods.places) * unit >= WEEK else DAY) // unit
    phases = np.array(periods.places) % cycle
    usual = np.bincount(phases, np.ravel(periods.tallies), cycle) / np.bincount(phases, minlength=cycle).clip(1)

    places = np.arange(round(start / unit), round((start + window.days * DAY) / unit))
    first, last = (moment.timestamp() / unit for moment in seen)
    is_covered = (places >= math.floor(first)) & (places < max(math.ceil(last), math.floor(first) + 1))
    rows = usual[places % cycle]
    share = float(rows[~is_covered].sum() / (rows.sum() or 1))
    return share if (1 - share) ** window.rows < _BY_CHANCE else 0


def may_have_begun_late(window: Window) -> bool:
    """By its own rows alone, for where there may be no reference."""
    if not (window.is_bounded and window.start):
        return False
    seen = _span_of_rows(window)
    return not seen or seen[0] > window.start + timedelta(days=window.days / 10)


def straddles_days(window: Window) -> bool:
    """Whether its days begin at another hour than the reference's, which are UTC's. Dates have no zone."""
    time = window.roles.time
    if not (window.start and time and unit_of(window.days) == DAY):
        return False
    start = window.start.timestamp() / DAY
    if math.ceil(round(start + window.days, 6)) - math.floor(start) <= math.ceil(window.days - 0.1):
        return False
    dated = with_times(window.table, time)
    return dated is not None and dated.kind(time) == "datetime"


def _span_of_rows(window: Window) -> tuple[datetime, datetime] | None:
    dated = with_times(window.table, window.roles.time)
    return span(dated, str(window.roles.time)) if dated else None
