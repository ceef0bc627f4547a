"""How far several models differ in a metric, apart from the luck of the rows that they were scored on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlgate.stats.intervals import Linearised
from mlgate.stats.rows import Array, Truth


class Spread(NamedTuple):
    values: list[float]
    noise: float
    """The variance among the values that a finite set of rows would give to equally good models."""
    noise_degrees: float

    @property
    def variance(self) -> float:
        return float(np.var(self.values, ddof=1))


def spread_of(figures: Sequence[Linearised], truth: Truth) -> Spread:
    """The noise is the model-by-row interaction of a two-way analysis of variance, on each row's influence.

    It is taken between rows or clusters, or between blocks of time if it is larger there.
    """

    def variances(units: Array | None) -> Array:
        parts = [each.influence if units is None else np.bincount(units, each.influence) for each in figures]
        return np.asarray(np.var(parts, axis=0, ddof=1))

    groupings = [truth.clusters] if truth.blocks is None else [truth.clusters, truth.blocks]
    by_unit = max(map(variances, groupings), key=lambda each: float(each.sum()))
    noise = float(by_unit.sum())
    # Satterthwaite: where the models differ on a few rows, the noise is known only roughly.
    degrees = noise**2 / float(np.square(by_unit).sum()) if noise > 1e-24 else 1.0
    return Spread([figure.value for figure in figures], noise, degrees)


def excess_spread(stressed: Spread, ordinary: Spread) -> tuple[float, float]:
    """The standard deviation under stress that neither the ordinary spread nor noise explains, and its p-value.

    An F test, which assumes that the metric is roughly normal over seeds.
    """
    from scipy.special import fdtrc

    degrees = len(stressed.values) - 1
    usual = max(ordinary.variance - ordinary.noise, 0)
    expected = usual + stressed.noise
    if stressed.variance <= max(expected, 1e-24):
        return 0.0, 1.0
    excess = math.sqrt(stressed.variance - expected)
    if expected <= 1e-24:
        return excess, 0.0
    expected_degrees = expected**2 / (usual**2 / degrees + stressed.noise**2 / stressed.noise_degrees)
    return excess, float(fdtrc(degrees, expected_degrees, stressed.variance / expected))
