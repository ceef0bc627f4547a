"""Windows whose rows begin late or end early, as when logging starts or stops, or another version takes over."""

from __future__ import annotations

import math

import numpy as np

from mlgate.checks.window import Window
from mlgate.profiles.columns.periods import DAY, WEEK
from mlgate.profiles.times import span, with_times

_BY_CHANCE = 0.001


def share_not_covered(window: Window) -> float:
    """Of the rows that the reference has in such a window, those before this one's first row or after its last.

    0 if that is not known, or if so few rows could leave such a gap by chance.
    """
    periods = min(window.profile.volume, key=lambda each: each.seconds, default=None)
    if not (periods and window.is_bounded and window.start):
        return 0
    dated = with_times(window.table, window.roles.time)
    if not (seen := dated and span(dated, str(window.roles.time))):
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
