"""Evidence of a shift from the last few windows together, which finds what no single window shows."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mlgate.stats.rows import Array
from mlgate.stats.shift import Floats, Shift, ShiftTest

POOLS = (1, 2, 4, 8, 16)
"""How many of the latest windows are added up, for one test each."""

ShiftTestFor = Callable[[Floats], ShiftTest]
"""Takes the number of windows in each row of counts, since a longer stretch evens out more of a season."""

_RECOVERED_SHARE = 1 / 3
_RECOVERED_Z = 2.5


class Pool(NamedTuple):
    """The latest windows, added up and compared with the reference."""

    windows: int
    counts: Floats
    size: float
    excess: float
    p_value: float
    """Corrected for the number of pools."""
    rows: int


def pools(test_for: ShiftTestFor, windows: Floats, level: float) -> list[Pool]:
    """The pools of these windows (newest first), smallest first. They reach back no further than a recovery."""
    windows = windows[: POOLS[-1]]
    sizes, (newest, lengths, members) = pool_sizes(len(windows)), _stretches(len(windows))
    shift_test, counts = test_for(lengths), members @ windows
    shift = shift_test.compare(counts)
    most = min(newest[_have_recovered(shift_test, shift, counts, newest, level / len(POOLS))], default=sizes[-1])
    corrected = np.minimum(shift.p_value * len(POOLS), 1)
    figures = (each.tolist() for each in (shift.size, shift.excess, corrected, counts.sum(axis=1).round().astype(int)))
    return [Pool(*each) for each in zip(sizes, counts, *figures, strict=False) if each[0] <= most]


@cache
def _stretches(windows: int) -> tuple[Array, Array, Floats]:
    """The pools, and then the stretches by which a larger one goes beyond a smaller.

    For each: how many windows are newer, how many it has, and which.
    """
    newest, whole = np.array(list(combinations([0, *pool_sizes(windows)], 2))).T
    places = np.arange(windows)
    return newest, whole - newest, ((newest[:, None] <= places) & (places < whole[:, None])).astype(float)


def batch_key(evidence: bytes) -> str:
    """Rows that are read again give the same evidence, and by this key are pooled only once."""
    return hashlib.sha256(evidence).hexdigest()[:12]


def pool_sizes(available: int) -> list[int]:
    return sorted({min(size, available) for size in POOLS})


def _have_recovered(shift_test: ShiftTest, shift: Shift, counts: Floats, newest: Array, level: float) -> Array:
    """For each stretch, whether it had a significant shift that has clearly gone in the `newest` windows after it.

    Without this, one broken window would keep an alert open until it had left the largest pool.
    """
    had_shifted: Array = (newest > 0) & (shift.p_value < level)
    if not had_shifted.any():
        return had_shifted
    leading = np.abs(shift.z).argmax(axis=1)
    older, newer = (np.arange(len(counts)), leading), (np.searchsorted(POOLS, newest), leading)
    was, now = np.abs(shift.gaps[older]), shift.gaps[newer] * np.sign(shift.gaps[older])
    # Not `was - now`: a short stretch is allowed more of a season, which would pass for a fall.
    statistics, rows = shift_test.statistics(counts), counts.sum(axis=1)
    fall = (statistics[older] - statistics[newer]) * np.sign(shift.gaps[older])
    error = np.sqrt(shift_test.variances(counts)[older] * shift_test.design_effect * (1 / rows + 1 / rows[newer[0]]))
    recovered: Array = had_shifted & (now < was * _RECOVERED_SHARE) & (fall > _RECOVERED_Z * error)
    return recovered
