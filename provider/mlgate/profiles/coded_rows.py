"""Rows of the reference or of a window, in the form that the outcome model reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mlgate.predictions.predictions import Predictions, logged
from mlgate.predictions.task import Task
from mlgate.profiles.coding import Coding, encode
from mlgate.profiles.columns.periods import DAY, MAX_PERIODS, unit_of
from mlgate.stats.codes import Codes
from mlgate.stats.rows import Array, Outputs, Truth

FOLDS = 3
_PERIODS = 3 * FOLDS
"""Enough for each fold to hold early, middle and late rows."""
_MAX_TWINS = 50
"""More rows than this that are alike are a common case, and not one record repeated."""
_ENOUGH_STRETCHES = 8


def whole_hours(days: float) -> int:
    """A window's length, in whole days if it is about a day or more."""
    return 24 * round(days) if unit_of(days) == DAY else max(round(24 * days), 1)


@dataclass(frozen=True, eq=False)
class CodedRows:
    task: Task
    features: Codes
    truth: Truth
    """Where the labels are not known, only its weights and clusters mean anything."""
    outputs: Outputs | None
    hours: Array | None = None
    """Whole hours since the midnight before the first row, or -1. Only a reference with a `time` has them."""

    @classmethod
    def of(cls, sample: Predictions, codings: Sequence[Coding], hours: Array | None = None) -> CodedRows:
        kept, truth, outputs = replace(sample, roles=sample.roles.model_copy(update={"time": None})).usable()
        if sample.task.kind != "ranking":
            # Windows have the same series as the reference, so how those differ is no error of a comparison.
            truth = replace(truth, groups=None)
        features = encode(codings, sample.table).take(kept)
        return cls(sample.task, features, truth, outputs, None if hours is None else hours[kept])

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Array) -> CodedRows:
        outputs = None if self.outputs is None else self.outputs[rows]
        hours = None if self.hours is None else self.hours[rows]
        return CodedRows(self.task, self.features.take(rows), self.truth[rows], outputs, hours)

    def stretches(self, days: float) -> list[Array]:
        """The rows of each stretch of time as long as a window, oldest first. None are known without `hours`.

        Where that would give too few to show how they vary, they are shorter, though not under a day.
        """
        if self.hours is None or not len(dated := np.flatnonzero(self.hours >= 0)):
            return []
        dated = dated[np.argsort(self.hours[dated], kind="stable")]
        longest = 24 * max((int(self.hours[dated[-1]]) // 24 + 1) // _ENOUGH_STRETCHES, 1)
        starts = np.flatnonzero(np.diff(self.hours[dated] // min(whole_hours(days), longest))) + 1
        return np.split(dated, starts)[-MAX_PERIODS:]

    def require_outputs(self) -> Outputs:
        return logged(self.outputs)

    @cached_property
    def folds(self) -> NDArray[np.intp]:
        """By stretches of time, where it is known: rows that share a day would give each other's labels away."""
        if self.hours is None:
            return self.random_folds
        hours = self.hours[np.unique(self._units, return_index=True)[1]][self._units]
        edges = np.quantile(hours, np.arange(1, _PERIODS) / _PERIODS, method="lower")
        if len(np.unique(edges)) < len(edges):
            return self.random_folds
        return np.searchsorted(edges, hours) % FOLDS

    @cached_property
    def random_folds(self) -> NDArray[np.intp]:
        return np.random.default_rng(0).permutation(int(self._units.max()) + 1)[self._units] % FOLDS

    @cached_property
    def _units(self) -> NDArray[np.intp]:
        """What stays whole in a fold: a cluster, or else a row."""
        if self.truth.clusters is None or self.truth.units < FOLDS:
            return np.arange(len(self))
        return np.unique(self.truth.clusters, return_inverse=True)[1]

    def with_twins_as_clusters(self) -> CodedRows:
        """Rows that are alike in every feature are often one record repeated, and then are no further evidence.

        Counting them as one unit is safe if they are not. A pattern that fills over 1% of the rows is just common.
        """
        if self.truth.clusters is not None:
            return self
        factors = np.random.default_rng(0).integers(2**63, size=len(self.features.names), dtype=np.uint64)
        hashes = np.zeros(len(self), dtype=np.uint64)
        for factor, codes in zip(factors, self.features.columns, strict=True):
            hashes += factor * codes
        _, patterns, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        has_twin = ((counts > 1) & (counts <= min(_MAX_TWINS, len(self) / 100)))[patterns]
        if not has_twin.any():
            return self
        units = np.where(has_twin, patterns, len(counts) + np.arange(len(self)))
        return replace(self, truth=replace(self.truth, clusters=np.unique(units, return_inverse=True)[1]))
