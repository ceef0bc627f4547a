"""One aspect of one column of the reference, as counts."""

from __future__ import annotations

import numpy as np
from pydantic import BaseModel, ConfigDict

from mlgate.profiles.columns.binning import Binning
from mlgate.stats.shift import Floats, ShiftTest, Usual, design_effect


def stored(counts: Floats) -> tuple[int | float, ...]:
    """Whole numbers where they can be, which are shorter in JSON."""
    return tuple((counts if (counts % 1).any() else counts.astype(int)).tolist())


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

    def usual(self, days: Floats) -> Usual:
        """For stretches of these lengths, in which only what is left over from whole cycles shows."""
        showing = np.ones((len(days), 1))
        if self.cycle_days is not None:
            lengths = np.array(np.broadcast_arrays(days, self.reference_days))
            left_over = np.abs(lengths - np.round(lengths / self.cycle_days) * self.cycle_days)
            showing[:, 0] = np.minimum((np.minimum(left_over, self.cycle_days / 4) / lengths).sum(axis=0), 1)
        reach = showing * np.add(self.below, self.above)
        return Usual(np.minimum(self.below, reach), np.minimum(self.above, reach), showing**2 * self.noise)


class Distribution(BaseModel):
    """The reference's counts in some bins, and how they vary with time and between clusters."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    binning: Binning
    counts: tuple[int | float, ...]
    """Rows or, where they have weights, what those are worth in rows."""
    seasons: tuple[Season, ...] = ()
    cluster_size: float = 1.0
    likeness: float = 0.0
    """The correlation between rows of one cluster."""

    def shift_test(self, days: Floats, cluster_size: float = 1.0) -> ShiftTest:
        """For rows of counts that span so many days each, and whose clusters are of this size."""
        counts = np.array(self.counts) / design_effect(self.cluster_size, self.likeness)
        seasons = [season.usual(days) for season in self.seasons]
        usual = Usual(*(np.max(each, axis=0) for each in zip(*seasons, strict=True))) if seasons else None
        return ShiftTest(counts, self.binning.layout, usual, design_effect(cluster_size, self.likeness))
