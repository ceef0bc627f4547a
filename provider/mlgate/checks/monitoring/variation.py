"""How far a column ordinarily moves between windows, and which earlier windows a new one should resemble."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlgate.checks.monitoring.breaks import MARGIN, first_records
from mlgate.profiles.columns.distribution import Distribution
from mlgate.profiles.columns.periods import DAY, HOUR, WEEK, Stretches, cut
from mlgate.profiles.columns.scale import split
from mlgate.stats.pooling import POOLS
from mlgate.stats.shift import Floats, Ruler
from mlgate.tables.bins import MISSING

MIN_ROWS = 20
"""With fewer, even a large shift would not show."""
_MIN_PAIRS = 3


class Like(NamedTuple):
    """The reference's windows that a new one should resemble, added up."""

    counts: Floats
    name: str


@dataclass(frozen=True, eq=False)
class Variation:
    """Of one aspect of a column, in windows of one length."""

    distribution: Distribution
    own: Stretches | None

    @staticmethod
    def of(distribution: Distribution, days: float) -> Variation:
        """A replay asks for the same one in every window."""
        own = cut(distribution.past.periods if distribution.past else (), days)

        def variation() -> Variation:
            kept = own and own.where(split(distribution.gauge, own.tallies)[0].sum(axis=1) >= MIN_ROWS)
            return Variation(distribution, kept if kept and len(kept.starts) else None)

        return distribution.once(("variation", own), variation)

    @cached_property
    def records(self) -> dict[str, float]:
        return first_records(self.distribution, self.own.tallies if self.own else None)

    @cached_property
    def stride(self) -> float:
        """The furthest that any of the reference's windows lay from all those just before it.

        The first week only sets the scene. A reference that shows no pattern in time has no stride but luck.
        """
        if self.own is None or not self.distribution.seasons:
            return 0.0
        starts, length, steps = self.own.starts, self.own.seconds, [0.0]
        scene = min(max(WEEK if length >= DAY else DAY, 2 * length), np.ptp(starts) * 0.7)
        for index in np.flatnonzero(starts >= starts[0] + scene):
            apart = starts[index] - starts
            earlier = (apart > 0) & (apart % length == 0) & (apart <= max(POOLS[-1] * length, DAY))
            steps += [self.ruler.step(self._counts[index], self._counts[earlier])] if earlier.any() else []
        return max(steps)

    def step(self, counts: Floats, recent: Floats, start: float | None) -> float:
        """How far the window lies from the nearest of the recent ones, and of the reference's for the season."""
        earlier = [recent, self.ruler.reference[None]]
        if self.own is not None:
            season = None if start is None else self.own.in_season(start)
            earlier += [self._counts if season is None else self._counts[season]]
        return self.ruler.step(counts, np.concatenate(earlier))

    @cached_property
    def tells_weekday(self) -> bool:
        """It has about a value for each day of the week, so that a UTC weekday holds those of two local ones."""
        if self.own is None or self.own.seconds != DAY or len(self.own.starts) < 2 * WEEK // DAY:
            return False
        weekdays = self.own.starts % WEEK
        held = np.array([self._counts[weekdays == each, :MISSING].any(axis=0) for each in np.unique(weekdays)])
        return bool(held.sum(axis=1).max() <= 2 and 4 <= held.any(axis=0).sum() <= 7)

    def unlike(self, counts: Floats, start: float | None, least: float, *, straddles: bool = False) -> Like | None:
        """The reference's windows of its weekday, hour and season, if the window is far from every one of them.

        A window that `straddles` the reference's days may resemble either.
        """
        if self.own is None or start is None or not self.distribution.seasons or self._like_stride is None:
            return None
        phase, season = self.own.in_phase(start), self.own.in_season(start)
        if straddles:
            phase = self.own.in_phase(start // DAY * DAY) | self.own.in_phase(start // DAY * DAY + DAY)
        alike = phase if season is None else phase & season
        if alike.all() or not alike.any():
            return None
        if self.ruler.step(counts, self._counts[alike]) <= max(least, MARGIN * self._like_stride):
            return None
        names = [] if phase.all() else ["on the same weekday" if self.own.seconds >= DAY else "at the same hour"]
        names += [] if season is None else ["at this time of year"]
        # Stretches overlap, and no row may count twice.
        overlap = max(self.own.seconds // (DAY if self.own.seconds >= DAY else HOUR), 1) if phase.all() else 1
        return Like(self._counts[alike].sum(axis=0) / overlap, " ".join(names))

    @cached_property
    def ruler(self) -> Ruler:
        return Ruler(np.array(self.distribution.counts, dtype=float), self.distribution.binning.layout)

    @cached_property
    def _like_stride(self) -> float | None:
        """The furthest that a window lay from the last of its like."""
        assert self.own
        cycle = WEEK if self.own.seconds >= DAY else DAY
        lag = -(-self.own.seconds // cycle) * cycle
        _, later, earlier = np.intersect1d(self.own.starts, self.own.starts + lag, return_indices=True)
        steps = [
            self.ruler.step(self._counts[one], self._counts[[other]]) for one, other in zip(later, earlier, strict=True)
        ]
        return max(steps) if len(steps) >= _MIN_PAIRS else None

    @cached_property
    def _counts(self) -> Floats:
        assert self.own
        return split(self.distribution.gauge, self.own.tallies)[0]
