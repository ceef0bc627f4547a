"""Evidence of a shift from the last few windows together, which finds what no single window shows."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mlgate.stats.shift import Floats, ShiftTest

POOLS = (1, 2, 4, 8, 16)
"""How many of the latest windows are added up, for one test each."""

ShiftTestFor = Callable[[Floats], ShiftTest]
"""Takes the number of windows in each row of counts, since a longer stretch evens out more of a season."""

_RECOVERED_SHARE = 1 / 3
_RECOVERED_Z = 2.5


@dataclass(frozen=True)
class Pool:
    """The latest windows, added up and compared with the reference."""

    windows: int
    counts: Floats
    size: float
    excess: float
    p_value: float
    """Corrected for the number of pools."""

    @property
    def rows(self) -> int:
        return round(float(self.counts.sum()))


def pools(test_for: ShiftTestFor, windows: Floats, level: float) -> list[Pool]:
    """The pools of these windows (newest first), smallest first. They reach back no further than a recovery."""
    windows = windows[: POOLS[-1]]
    totals = windows.cumsum(axis=0)
    sizes = pool_sizes(_since_recovery(test_for, totals, level / len(POOLS)))
    shift = test_for(np.array(sizes)).compare(totals[np.array(sizes) - 1])
    corrected = np.minimum(shift.p_value * len(POOLS), 1)
    return [
        Pool(size, totals[size - 1], float(shift.size[index]), float(shift.excess[index]), float(corrected[index]))
        for index, size in enumerate(sizes)
    ]


def batch_key(evidence: bytes) -> str:
    """Rows that are read again give the same evidence, and by this key are pooled only once."""
    return hashlib.sha256(evidence).hexdigest()[:12]


def pool_sizes(available: int) -> list[int]:
    return sorted({min(size, available) for size in POOLS})


def _since_recovery(test_for: ShiftTestFor, totals: Floats, level: float) -> int:
    """How many windows have passed since a significant shift clearly went away, or all of them if none did.

    Without this, one broken window would keep an alert open until it had left the largest pool.
    """
    if len(totals) == 1:
        return 1
    newest, whole = np.array(list(combinations(pool_sizes(len(totals)), 2))).T
    newer = totals[newest - 1]
    older = totals[whole - 1] - newer
    shift_test = test_for(whole - newest)
    before = shift_test.compare(older)
    if not (before.p_value < level).any():
        return len(totals)

    leading = np.arange(len(older)), np.abs(before.z).argmax(axis=1)
    was, direction = np.abs(before.gaps[leading]), np.sign(before.gaps[leading])
    now = test_for(newest).compare(newer).gaps[leading] * direction
    # Not `was - now`: a short stretch is allowed more of a season, which would pass for a fall.
    fall = (shift_test.statistics(older) - shift_test.statistics(newer))[leading] * direction
    variance = shift_test.variances(older)[leading] * shift_test.design_effect
    error = np.sqrt(variance * (1 / older.sum(axis=1) + 1 / newer.sum(axis=1)))
    recovered = (before.p_value < level) & (now < was * _RECOVERED_SHARE) & (fall > _RECOVERED_Z * error)
    return int(newest[recovered].min(initial=len(totals)))
