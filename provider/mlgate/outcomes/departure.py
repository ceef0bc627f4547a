"""How far some rows' labels depart from what the outcome model expects. It takes sums, and fits nothing."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from mlgate.outcomes.expected_labels import Outcome
from mlgate.stats.codes import Codes
from mlgate.stats.rows import Array
from mlgate.stats.shift import Floats

_MAX_OUTCOMES = 4
"""Of many classes, only those that fit worst are worth the time."""
_MIN_ROWS = 5
"""The mean of a smaller group is far from normal."""


class Departure(NamedTuple):
    """In one respect, and as a share of the reference's typical error."""

    size: float
    """Less what luck alone would give, so it may be negative."""
    error: float
    p_value: float
    """It takes the outcome model to be exact and the rows to be independent, so it can only rule a change out."""


class Departures(NamedTuple):
    """Days differ far more in their base rate than in what leads to a label, so the two are judged apart."""

    rate: Departure
    effects: Departure


@dataclass(frozen=True)
class Misfit:
    """One outcome of some rows, beside what was expected of it."""

    outcome: Outcome
    features: Codes
    weights: Floats

    def departures(self, among: int) -> Departures:
        """`among` is how many outcomes were looked at."""
        outcome, weights = self.outcome, self.weights
        unit = math.sqrt(np.sum(weights**2 * outcome.variances)) / weights.sum() / outcome.typical

        def strongest(tests: list[tuple[float, int, int]]) -> Departure:
            return max(_departure(statistic, freedom, tried * among, unit) for statistic, freedom, tried in tests)

        rate = [(self._along(each, outcome.residuals), 1, 2) for each in (np.ones(len(weights)), outcome.slopes)]
        return Departures(strongest(rate), strongest(list(self._effects())))

    def _effects(self) -> Iterator[tuple[float, int, int]]:
        """Score tests: each one's chi-square, its degrees of freedom, and how many like it are tried."""
        outcome, weights, count = self.outcome, self.weights, len(self.features.names)
        rate = np.sum(weights * outcome.residuals) / np.sum(weights * outcome.slopes)
        residuals = outcome.residuals - rate * outcome.slopes
        yield self._along(outcome.expected - np.average(outcome.expected, weights=weights), residuals), 1, 3
        sums, variances = weights * residuals, weights**2 * outcome.variances
        for column in range(count):
            groups = self.features.groups(column)
            if freedom := max(int(np.count_nonzero(large := np.bincount(groups) >= _MIN_ROWS)) - 1, 0):
                parts = np.bincount(groups, sums)[large] ** 2 / np.bincount(groups, variances)[large]
                yield float(parts.sum()), freedom, 3 * count
        if count > 1:
            yield self._along(self.features.strongest_pair(sums)[1][:, 0], residuals), 1, 3 * math.comb(count, 2)

    def _along(self, direction: Floats, residuals: Floats) -> float:
        scaled = self.weights * direction
        return float(np.sum(scaled * residuals) ** 2 / (np.sum(scaled**2 * self.outcome.variances) or 1))


def departures(outcomes: list[Outcome], features: Codes, weights: Floats) -> Departures:
    """In each respect, the greatest of any outcome."""
    each = [Misfit(outcome, features, weights).departures(len(outcomes)) for outcome in worst_fitted(outcomes)]
    return Departures(max(one.rate for one in each), max(one.effects for one in each))


def worst_fitted(outcomes: list[Outcome], rows: Array | slice = slice(None)) -> list[Outcome]:
    def misfit(outcome: Outcome) -> float:
        residuals, variance = outcome.residuals[rows], outcome.variances[rows].sum()
        return float(max(abs(residuals.sum()), np.sum(residuals**2) - variance) / np.sqrt(variance))

    return nlargest(_MAX_OUTCOMES, outcomes, key=misfit)


def _departure(statistic: float, freedom: int, tried: int, unit: float) -> Departure:
    """The root of a chi-square is close to normal, with a standard deviation of at most one."""
    from scipy.special import chdtrc, chdtri

    by_luck = chdtri(freedom, 0.5 / tried)
    p_value = min(float(chdtrc(freedom, statistic)) * tried, 1.0)
    return Departure(unit * (math.sqrt(statistic) - math.sqrt(by_luck)), unit, p_value)
