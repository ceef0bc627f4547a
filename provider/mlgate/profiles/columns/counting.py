"""Count a reference in its bins."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlgate.profiles.columns.binning import MAIN_DIRECTION, Binning, count, stored
from mlgate.profiles.columns.choosing import numbers_in
from mlgate.profiles.columns.clusters import with_clusters
from mlgate.profiles.columns.distribution import Distribution, Past
from mlgate.profiles.columns.periods import count_periods
from mlgate.profiles.columns.scale import Gauge, Scale, split
from mlgate.profiles.columns.seasons import with_seasons
from mlgate.roles import Roles
from mlgate.stats.shift import Floats
from mlgate.tables.bins import OTHER
from mlgate.tables.table import Table


def distributions(table: Table, sample: Table, binnings: Sequence[Binning], roles: Roles) -> list[Distribution]:
    """Counts over the whole table, and clusters and patterns in time from the sample."""
    if not binnings:
        return []
    gauges = [Gauge.over(each, _scale(each, sample)) for each in binnings]
    plain, sizes = zip(*map(split, gauges, count(table, gauges)), strict=True)
    fair = [_without_luck(binning, counts) for binning, counts in zip(binnings, plain, strict=True)]
    counted = [Distribution(binning=each, counts=stored(counts)) for each, counts in zip(binnings, fair, strict=True)]
    counted = with_clusters(counted, table, sample, roles)
    if roles.weight:
        heavy, sizes = zip(*map(split, gauges, count(table, gauges, roles.weight)), strict=True)
        weighted = map(_moved_alike, heavy, plain, fair)
        counted = [each.model_copy(update={"counts": stored(own)}) for each, own in zip(counted, weighted, strict=True)]
        sample = sample.filter(sample.numbers(roles.weight) > 0)
    pasts = (
        Past(scale=getattr(gauge, "scale", None), sizes=stored(own.round(4)), periods=periods)
        for gauge, own, periods in zip(gauges, sizes, count_periods(sample, gauges, roles), strict=True)
    )
    return [each.model_copy(update={"past": next(pasts)}) for each in with_seasons(counted, sample, roles)]


def _scale(binning: Binning, sample: Table) -> Scale | None:
    if binning.layout == "levels" or binning.aspect not in ("value", MAIN_DIRECTION):
        return None
    return Scale.of(numbers_in(sample, binning.name))


def _moved_alike(weighted: Floats, plain: Floats, fair: Floats) -> Floats:
    """Each level gives the same part of its weight to "other" as it gave of its rows."""
    moved = weighted * np.minimum(fair / np.maximum(plain, 1), 1)
    moved[OTHER] += weighted.sum() - moved.sum()
    return moved.round(4)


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
