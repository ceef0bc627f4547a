"""One aspect of one column of the reference, as counts."""

from __future__ import annotations

from datetime import timedelta

import numpy as np
from pydantic import BaseModel, ConfigDict

from mlgate.profiles.binning import Binning
from mlgate.stats.shift import Usual, Yardstick, design_effect


class Season(BaseModel):
    """How a column varies within the reference, from one kind of period to the next."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    period: str
    evens_out_in_days: float | None
    """A window at least this long spans the whole cycle, so it does not show."""
    low: tuple[float, ...]
    high: tuple[float, ...]
    noise: float

    def shows_in(self, length: timedelta) -> bool:
        return self.evens_out_in_days is None or length < timedelta(days=self.evens_out_in_days)


class Distribution(BaseModel):
    """The reference's counts in some bins, and how they vary with time."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    binning: Binning
    counts: tuple[int, ...]
    seasons: tuple[Season, ...] = ()
    cluster_size: float = 1.0
    likeness: float = 0.0
    """The correlation between rows of one cluster."""

    def yardstick(self, length: timedelta, cluster_size: float = 1.0) -> Yardstick:
        """For windows of this length, whose clusters are of this size."""
        usual = None
        if seasons := [season for season in self.seasons if season.shows_in(length)]:
            usual = Usual(
                low=np.min([season.low for season in seasons], axis=0),
                high=np.max([season.high for season in seasons], axis=0),
                noise=max(season.noise for season in seasons),
            )
        counts = np.array(self.counts) / design_effect(self.cluster_size, self.likeness)
        return Yardstick(counts, self.binning.layout, usual, design_effect(cluster_size, self.likeness))
