"""Whether a label depends on the window that its row is in, once the features are known."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlgate.stats.codes import Codes
from mlgate.stats.shift import Floats

_MAX_CONTROLS = 80
_ROWS_PER_CONTROL = 25
"""More controls than these two allow would cost time, and soak up the residuals themselves."""
_HINT = 1.5
"""In standard errors of a quick screening. A feature that shows less is not looked at closely."""
_MAX_CANDIDATES = 12
"""So that a wide table takes no longer than a narrow one."""
_MAX_NAMED = 5
_MIN_SHARE_OF_STRONGEST = 0.15
"""A large change leaves traces in other features, which are not worth naming."""


@dataclass(frozen=True, kw_only=True)
class Residuals:
    """The rows of the reference and of the window, with what two models of their features leave unexplained."""

    features: Codes
    in_window: NDArray[np.bool_]
    window: Floats
    """`in_window`, less its probability given the features."""
    expected: Floats
    """The outcome's mean given the features."""
    outcome: Floats
    """The outcome less that mean, from a model that was not fitted on the row."""
    variance: Floats
    """The outcome's variance given the features."""
    slope: Floats
    """How far the outcome's mean moves with a new base rate."""
    weights: Floats
    clusters: NDArray[np.intp] | None = None


@dataclass(frozen=True)
class Dependence:
    p_value: float
    """Corrected for all the effects that were tried."""
    size: float
    """The root mean square change in the expected outcome, over the mean absolute residual of the reference."""
    features: tuple[str, ...]
    """Those whose effect changed, strongest first."""


class _Evidence(NamedTuple):
    statistic: float
    freedom: int

    @property
    def p_value(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.freedom, self.statistic)) if self.freedom else 1.0

    @property
    def strength(self) -> float:
        """Wilson and Hilferty's normal score, which still ranks evidence whose p-value rounds to zero."""
        if not self.freedom:
            return -np.inf
        spread = 2 / (9 * self.freedom)
        return float(((self.statistic / self.freedom) ** (1 / 3) - 1 + spread) / np.sqrt(spread))


def dependence(rows: Residuals, level: float) -> Dependence:
    """A weighted generalised covariance measure (Shah and Peters), with Bonferroni's correction over the effects.

    The product of the two residuals is tested against the overall rate, the expected outcome, each feature and each
    pair of features. It assumes that rows, or clusters, are independent, and that the two models do not err in the
    same places. A feature is named if it is significant at `level` given the stronger ones.
    """
    names, test = rows.features.names, _Test(rows)
    unnamed = [test.evidence(test.overall, given=None), test.evidence(rows.expected[:, None], given=test.overall)]
    # Only the likeliest features are worth the full test. All count in the correction.
    suspects = rows.features.strongest(rows.window * rows.outcome, rows.weights, _MAX_CANDIDATES, _HINT).tolist()
    by_feature = {column: test.evidence(test.terms(column), given=test.overall) for column in suspects}
    pair, product = rows.features.strongest_pair(rows.weights * rows.window * rows.outcome)
    by_pair = test.evidence(product, given=test.overall)

    # Fixed parts of the error rate, so that a wide table does not drown the two effects that have no name.
    for_feature, for_pair = 0.4 / max(len(names), 1), 0.2 / max(math.comb(len(names), 2), 1)
    p_value = min(
        1.0,
        *(each.p_value / 0.2 for each in unnamed),
        *(each.p_value / for_feature for each in by_feature.values()),
        by_pair.p_value / for_pair,
    )
    changed = test.select(by_feature, level * for_feature)
    effects = [test.overall, rows.expected, *map(test.terms, changed)]
    if by_pair.p_value < level * for_pair and all(by_pair.strength > by_feature[each].strength for each in changed):
        changed, effects = list(dict.fromkeys([*pair, *changed])), [*effects, product]
    return Dependence(p_value, test.size(np.column_stack(effects)), tuple(names[column] for column in changed))


class _Test:
    """Score tests of effects that differ in the window. All arrays are scaled by the root of the rows' weights."""

    def __init__(self, rows: Residuals) -> None:
        self.rows = rows
        self.scale = np.sqrt(rows.weights)[:, None]
        self.overall = np.column_stack([np.ones(len(rows.outcome)), rows.slope])
        self.controls = _orthonormal(self.scale * self._controls())
        self.outcome = _without(self.controls, self.scale[:, 0] * rows.outcome)

    def _controls(self) -> Floats:
        """Effects that both sides share. Taking them out removes the outcome model's smooth error where it matters."""
        rows = self.rows
        controls = np.column_stack([self.overall, rows.expected])
        room = min(_MAX_CONTROLS, len(controls) // _ROWS_PER_CONTROL)
        shifted = rows.features.strongest(rows.in_window, rows.weights, _MAX_CANDIDATES, above=_HINT)
        for column in shifted:
            if controls.shape[1] + (terms := self.terms(column)).shape[1] <= room:
                controls = np.hstack([controls, terms])
        return controls

    def terms(self, column: int) -> Floats:
        return self.rows.features.terms(column, self.rows.in_window)

    def contrasts(self, terms: Floats, given: Floats | None) -> Floats:
        """An orthonormal basis of how the terms differ between the sides, beyond what the given terms do."""
        window = self.scale * self.rows.window[:, None]
        shared = self.scale * terms if given is None else np.hstack([self.scale * terms, window * given])
        others = _orthonormal(_without(self.controls, shared), like=shared)
        return _orthonormal(_without(others, _without(self.controls, window * terms)), like=window * terms)

    def evidence(self, terms: Floats, given: Floats | None) -> _Evidence:
        from scipy.linalg import eigh

        contrasts, rows = self.contrasts(terms, given), self.rows
        if not contrasts.size:
            return _Evidence(0.0, 0)
        parts = contrasts * self.outcome[:, None]
        if rows.clusters is not None:
            parts = np.column_stack([np.bincount(rows.clusters, part) for part in parts.T])
        # With rare outcomes, the observed variance is too small where none occurred and the modelled one is too
        # small where several did. Taking the larger in each direction keeps both tails honest.
        modelled = contrasts.T @ (contrasts * (rows.weights * rows.variance)[:, None])
        ratios, directions = eigh(parts.T @ parts, modelled)
        statistic = np.sum((parts.sum(axis=0) @ directions) ** 2 / np.maximum(ratios, 1))
        return _Evidence(float(statistic), contrasts.shape[1])

    def select(self, by_feature: dict[int, _Evidence], level: float) -> list[int]:
        """Forward selection, so that a feature is not named for resembling one that changed."""
        left = {column: each for column, each in by_feature.items() if each.p_value < level}
        chosen: list[int] = []
        while left and len(chosen) < _MAX_NAMED:
            chosen.append(max(left, key=lambda column: left[column].strength))
            given = np.hstack([self.overall, *map(self.terms, chosen)])
            least = _MIN_SHARE_OF_STRONGEST * by_feature[chosen[0]].statistic
            again = {column: self.evidence(self.terms(column), given) for column in left if column not in chosen}
            left = {column: each for column, each in again.items() if each.p_value < level and each.statistic > least}
        return chosen

    def size(self, effects: Floats) -> float:
        """The size of the change that least squares finds along these effects, less what noise alone would add."""
        rows, found = self.rows, self.evidence(effects, given=None)
        if found.statistic <= found.freedom:
            return 0.0
        explained = np.sum((self.contrasts(effects, None).T @ self.outcome) ** 2)
        change = explained * (1 - found.freedom / found.statistic) / np.sum(rows.weights * rows.window**2)
        typical = np.average(np.abs(rows.outcome), weights=rows.weights * ~rows.in_window)
        return float(np.sqrt(change) / max(typical, 1e-9))


def _without(basis: Floats, values: Floats) -> Floats:
    return values - basis @ (basis.T @ values)


def _orthonormal(columns: Floats, like: Floats | None = None) -> Floats:
    """A basis of the columns' span, without directions that are negligible beside the columns of `like`."""
    lengths = np.linalg.norm(columns if like is None else like, axis=0)
    columns = columns / np.where(lengths > 0, lengths, 1)
    squares, directions = np.linalg.eigh(columns.T @ columns)
    kept = squares > 1e-6
    basis: Floats = columns @ (directions[:, kept] / np.sqrt(squares[kept]))
    return basis
