"""Features as small integer codes, and the coarse views of them that tests are made of."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlgate.stats.shift import Floats

NULL = 255
"""The code of a missing value. All other codes are below it."""

_GROUPS = 12
_MAX_LEVELS = 30
"""Each level with a term of its own adds a degree of freedom, which weakens the test."""
_MIN_ROWS = 10
"""A level with fewer on either side gets no term, since its mean would be far from normal."""
_FEW = 5


@dataclass(frozen=True)
class Codes:
    """One row for each row of data, and one column for each feature."""

    names: tuple[str, ...]
    ordered: NDArray[np.bool_]
    """For each feature, whether its codes rise with its value."""
    values: NDArray[np.uint8]

    def take(self, rows: NDArray[Any]) -> Codes:
        return replace(self, values=self.values[rows])

    def select(self, columns: NDArray[np.intp]) -> Codes:
        return Codes(tuple(self.names[column] for column in columns), self.ordered[columns], self.values[:, columns])

    def followed_by(self, other: Codes) -> Codes:
        return replace(self, values=np.concatenate([self.values, other.values]))

    @cached_property
    def columns(self) -> NDArray[np.uint8]:
        return np.ascontiguousarray(self.values.T)

    @cached_property
    def varying(self) -> NDArray[np.intp]:
        """The features that take more than one value."""
        return np.flatnonzero(np.ptp(self.columns, axis=1))

    def lack(self, other: Codes) -> NDArray[np.bool_]:
        """For each of the other's cells, whether it has a level, or a missing value, that is never seen here."""
        lacking = np.empty(other.columns.shape, dtype=bool)
        for column, codes in enumerate(self.columns):
            unseen = np.bincount(codes, minlength=NULL + 1) == 0
            unseen[:NULL] &= self._ranks(column) is None
            lacking[column] = unseen[other.columns[column]]
        return lacking.T

    def beyond(self, other: Codes) -> NDArray[np.bool_]:
        """The same, or a number further out than all but the few most extreme here."""
        outside = self.lack(other)
        for column, codes in enumerate(self.columns):
            if self.ordered[column]:
                counts = np.bincount(codes, minlength=NULL + 1)[:NULL]
                is_far = np.minimum(counts.cumsum(), counts[::-1].cumsum()[::-1]) <= _FEW
                outside[:, column] |= np.append(is_far, False)[other.columns[column]]
        return outside

    def blanked(self, names: Collection[str]) -> Codes:
        """With these features the same in every row, so that nothing can be learnt from them."""
        return replace(self, values=self.values * ~np.isin(self.names, list(names))) if names else self

    def groups(self, column: int) -> NDArray[np.uint8]:
        """The codes of a feature with few levels, else about a dozen groups of equal size. Missing is a group."""
        codes, ranks = self.columns[column, :], self._ranks(column)
        if ranks is None:
            return codes
        group_of_code = np.minimum(ranks * _GROUPS, _GROUPS - 1).astype(np.uint8)
        group_of_code[NULL] = NULL
        return group_of_code[codes]

    def terms(self, column: int, side: NDArray[np.bool_]) -> Floats:
        """A few columns that span a feature's smooth effects: a cubic in its rank, or an indicator for each level.

        A level needs rows on both sides to get an indicator, since nothing can be compared otherwise.
        """
        codes, ranks = self.columns[column, :], self._ranks(column)
        shared = np.minimum(*(np.bincount(codes[rows], minlength=NULL + 1) for rows in (side, ~side)))
        if ranks is not None:
            shared[:NULL] = 0
        levels = np.argsort(-shared, kind="stable")[:_MAX_LEVELS]
        terms_of_code = np.eye(NULL + 1)[:, levels[shared[levels] >= _MIN_ROWS]]
        if ranks is not None:
            cubic = np.polynomial.legendre.legvander(2 * ranks - 1, 3)[:, 1:]
            cubic[NULL] = 0
            terms_of_code = np.hstack([cubic, terms_of_code])
        return terms_of_code[codes]

    def associations(self, values: NDArray[Any], weights: Floats) -> Floats:
        """How far each feature's groups differ in their mean value, in standard errors of a one-way analysis.

        It only ranks features, so it takes the values to be independent and equally variable.
        """
        centred = weights * (values - np.average(values, weights=weights))
        noise = float(np.sum(centred**2) / np.sum(weights)) or 1.0
        scores = np.zeros(len(self.names))
        for column in range(len(self.names)):
            groups = self.groups(column)
            sums, sizes = np.bincount(groups, centred), np.bincount(groups, weights)
            if freedom := np.count_nonzero(sizes) - 1:
                between = np.sum(sums[sizes > 0] ** 2 / sizes[sizes > 0]) / noise
                scores[column] = (between - freedom) / np.sqrt(2 * freedom)
        return scores

    def strongest(self, values: NDArray[Any], weights: Floats, most: int, above: float = -np.inf) -> NDArray[np.intp]:
        """The features that say most about the values, strongest first, if their association is `above` this."""
        scores = self.associations(values, weights)
        return np.argsort(-scores, kind="stable")[: min(most, int(np.count_nonzero(scores > above)))]

    def strongest_pair(self, values: Floats) -> tuple[tuple[int, ...], Floats]:
        """The two features whose product goes most with the values, and that product as a column."""
        if len(self.names) < 2:
            return (), np.empty((len(values), 0))
        scaled = self.columns.astype(np.float32)
        scaled -= scaled.mean(axis=1, keepdims=True)
        scaled /= scaled.std(axis=1, keepdims=True) + 1e-6
        np.clip(scaled, -2, 2, out=scaled)
        sums = (scaled * (values - values.mean()).astype(np.float32)) @ scaled.T
        first, second = np.triu_indices(len(self.names), 1)
        best = np.abs(sums[first, second]).argmax()
        pair = int(first[best]), int(second[best])
        return pair, (scaled[pair[0]] * scaled[pair[1]]).astype(float)[:, None]

    def _ranks(self, column: int) -> Floats | None:
        """Each code's mid-rank from 0 to 1, or None for a feature that is taken level by level."""
        counts = np.bincount(self.columns[column], minlength=NULL + 1)
        counts[NULL] = 0
        if not self.ordered[column] or np.count_nonzero(counts) <= _GROUPS:
            return None
        ranks: Floats = (np.cumsum(counts) - counts / 2) / counts.sum()
        return ranks
