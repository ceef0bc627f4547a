"""Count a reference in its bins."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlgate.profiles.columns.binning import Binning, count
from mlgate.profiles.columns.clusters import with_clusters
from mlgate.profiles.columns.distribution import Distribution
from mlgate.profiles.columns.seasons import with_seasons
from mlgate.roles import Roles
from mlgate.stats.shift import Floats
from mlgate.tables.bins import OTHER
from mlgate.tables.table import Table


def distributions(table: Table, sample: Table, binnings: Sequence[Binning], roles: Roles) -> list[Distribution]:
    """Counts over the whole table, and clusters and patterns in time from the sample."""
    if not binnings:
        return []
    counted = [
        Distribution(binning=binning, counts=_without_luck(binning, counts).astype(int))
        for binning, counts in zip(binnings, count(table, binnings), strict=True)
    ]
    return with_seasons(with_clusters(counted, table, sample, roles), sample, roles.time)


def _without_luck(binning: Binning, counts: Floats) -> Floats:
    """Rare levels were kept for being commoner than others, partly by luck, which windows will not share.

    Leave-one-out (Good-Turing): a row whose level would have been dropped without it stands for an "other" row.
    """
    levels = counts[:OTHER]
    if binning.layout != "levels" or len(levels) < 3:
        return counts
    fewest = levels.min()
    if not 0 < fewest <= min(counts[OTHER], counts.sum() / 100):
        return counts
    marginal = levels <= 2 * fewest
    lost = np.round(marginal * levels[levels == fewest].sum() / marginal.sum())
    return np.array([*(levels - lost), counts[OTHER] + lost.sum(), counts[-1]])
