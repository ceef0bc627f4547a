"""One aspect of one column of the reference, as counts."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict

from mlgate.profiles.columns.binning import Binning
from mlgate.profiles.columns.periods import Periods
from mlgate.profiles.columns.scale import Gauge, Scale
from mlgate.remembering import Remembers
from mlgate.stats.shift import Floats, ShiftTest, UsualRange, design_effect
from mlgate.tables.bins import OTHER


class Season(BaseModel):
    """How a column varies within the reference, from one kind of period to the next."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    period: str
    cycle_days: float | None
    """Over this long the differences even out, or else show in a longer period."""
    reference_days: float
    below: tuple[float, ...]
    above: tuple[float, ...]
    noise: float

    def usual(self, days: Floats) -> UsualRange:
        """For stretches of these lengths, in which only what is left over from whole cycles shows."""
        showing = np.ones((len(days), 1))
        if self.cycle_days is None:
            # One odd month cannot fill a stretch that is nearly as long as the whole reference.
            showing[:, 0] = np.clip(2 - 2 * days / self.reference_days, 0, 1)
        else:
            lengths = np.append(days, self.reference_days)
            left_over = np.abs(lengths - np.rint(lengths / self.cycle_days) * self.cycle_days)
            parts = np.minimum(left_over, self.cycle_days / 4) / lengths
            showing[:, 0] = np.minimum(parts[:-1] + parts[-1], 1)
        below, above = np.array(self.below), np.array(self.above)
        reach = showing * (below + above)
        return UsualRange(np.minimum(below, reach), np.minimum(above, reach), showing**2 * self.noise)


class Past(BaseModel):
    """What else tells a broken or moved column from an ordinary window of it. Profiles have it from format 2."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    scale: Scale | None = None
    sizes: tuple[int | float, ...] = ()
    """The whole reference's `Sizes`, if it has a scale."""
    periods: tuple[Periods, ...] = ()
    """By day and by hour, as far as the reference has times."""


class Distribution(BaseModel, Remembers):
    """The reference's counts in some bins, and how they vary with time and between clusters."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    binning: Binning
    counts: tuple[int | float, ...]
    """Rows or, where they have weights, what those are worth in rows."""
    seasons: tuple[Season, ...] = ()
    cluster_size: float = 1.0
    likeness: float = 0.0
    """The correlation between rows of one cluster."""
    past: Past | None = None

    @cached_property
    def gauge(self) -> Binning:
        """What windows are counted in."""
        return Gauge.over(self.binning, self.past.scale if self.past else None)

    def main_periods(self, days: float) -> list[str]:
        """Those of the seasons that count most in a stretch of this length."""

        def main() -> list[str]:
            reach = {each.period: np.add(*each.usual(np.array([days]))[:2]).sum() for each in self.seasons}
            return [period for period, own in reach.items() if own > 0.75 * max(reach.values())]

        return self.once("periods", main, given=days)

    def shift_test(self, days: Floats, cluster_size: float = 1.0) -> ShiftTest:
        """For rows of counts that span so many days each, and whose clusters are of this size."""
        return self.once("test", lambda: self._shift_test(days, cluster_size), given=(days.tolist(), cluster_size))

    def _shift_test(self, days: Floats, cluster_size: float) -> ShiftTest:
        counts = np.array(self.counts) / design_effect(self.cluster_size, self.likeness)
        # The reference chose its own values, so it has no others. Those that it saw once stand for them (Good-Turing).
        lone = np.flatnonzero(counts[:OTHER] <= 1).tolist() if self.binning.layout == "values" else []
        seasons = [season.usual(days) for season in self.seasons]
        usual = UsualRange(*(np.max(each, axis=0) for each in zip(*seasons, strict=True))) if seasons else None
        return ShiftTest(counts, self.binning.layout, usual, design_effect(cluster_size, self.likeness), lone)
