"""Rows that share a cluster, or repeat an id, are less evidence than so many independent rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlgate.predictions.units import UNIT, Units
from mlgate.profiles.columns.binning import count_by
from mlgate.profiles.columns.distribution import Distribution
from mlgate.roles import Roles
from mlgate.stats.shift import ShiftTest, intraclass_correlation
from mlgate.tables.table import Table

_MAX_CLUSTERS = 400
"""Enough to measure how alike the rows of a cluster are. Each is counted on its own."""


def cluster_size(table: Table, roles: Roles) -> float:
    return Units(table, roles).size


def with_clusters(
    distributions: Sequence[Distribution], table: Table, sample: Table, roles: Roles
) -> list[Distribution]:
    """The distributions, with how alike the rows of a cluster are in each."""
    units = Units(sample, roles)
    if not all(map(sample.find, units.columns)) or (unit := units.key) is None:
        return list(distributions)
    sample = sample.with_columns(**{UNIT: unit})
    repeated = [key for key, rows in sample.frequent([UNIT], _MAX_CLUSTERS)[UNIT].items() if rows > 1]
    if len(repeated) < 2:
        return list(distributions)
    binnings, size = [each.binning for each in distributions], Units(table, roles).size
    counted = count_by(sample.filter(sample.is_in(UNIT, repeated)), binnings, sample.column(UNIT))
    clustered = []
    for index, each in enumerate(distributions):
        clusters = np.array([counted[key][index] for key in repeated])
        likeness = intraclass_correlation(ShiftTest(np.array(each.counts), each.binning.layout), clusters)
        clustered.append(each.model_copy(update={"likeness": round(likeness, 5), "cluster_size": round(size, 2)}))
    return clustered
