"""Rare values whose rows nearly all have one class, as those of a planted trigger do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import betainc

from mlgate.stats.rows import Array, Truth

_FORCING_SHARE, _LEANING_SHARE = 0.9, 0.7


@dataclass(frozen=True, eq=False)
class Suspect:
    column: str
    value: Any
    rows: Array
    label: int
    share: float
    """Of the rows, those with that label."""
    units: int
    """How many rows or clusters there are."""

    def chance(self, expected: float, likeness: float = 0) -> float:
        """The binomial test of so great a share. Correlated rows count as fewer, by Kish's design effect."""
        units = self.units / (1 + (self.units - 1) * likeness)
        return float(betainc(self.share * units, (1 - self.share) * units + 1, expected))


class RareValues:
    """The values of one column that repeat, but in no more than `max_rows` rows."""

    def __init__(self, values: pl.Series, max_rows: float) -> None:
        self._values = values
        # In the order of their values, the rows of each are one run.
        self._order = values.arg_sort(nulls_last=True).to_numpy()[: values.count()]
        sizes = values.gather(self._order).rle().struct.field("len").to_numpy().astype(np.intp)
        is_rare = (sizes > 1) & (sizes <= max_rows)
        self._starts, self.sizes = (np.cumsum(sizes) - sizes)[is_rare], sizes[is_rare]

    def suspects(self, truth: Truth, min_rows: int) -> Iterator[Suspect]:
        labels, usual = truth.values[self._order], np.bincount(truth.values) / len(truth)
        is_tested, is_ordered = self.sizes >= min_rows, self._values.dtype.is_numeric()
        for start, size in zip(self._starts[is_tested].tolist(), self.sizes[is_tested].tolist(), strict=True):
            counts, rows = np.bincount(labels[start : start + size]), self._order[start : start + size]
            label = int(counts.argmax())
            if counts[label] < _FORCING_SHARE * size or (is_ordered and _is_trend(labels, start, size, label, usual)):
                continue
            units = size if truth.clusters is None else len(np.unique(truth.clusters[rows]))
            if units >= min_rows:
                yield Suspect(self._values.name, self._values[int(rows[0])], rows, label, counts[label] / size, units)

    def likeness(self, has_label: Array, expected: Array, *, but: Sequence[Suspect]) -> float:
        """How alike the rows of one value are, in having a label and also in departing from what is expected.

        By the second alone, a learner's own mistakes about a value would count as that value's effect.
        """
        others = has_label.astype(float)
        others[np.concatenate([suspect.rows for suspect in but])] = np.nan
        return min(self._correlation(others - np.nanmean(others)), self._correlation(others - expected))

    def _correlation(self, residuals: Array) -> float:
        """The intraclass one, less two standard errors so that a few values do not raise it. NaN is left out."""
        ordered = residuals[self._order]
        is_kept = ~np.isnan(ordered[self._starts])
        starts, sizes = self._starts[is_kept], self.sizes[is_kept]
        running = (np.append(0, np.nancumsum(each)) for each in (ordered, ordered**2))
        sums, squares = (each[starts + sizes] - each[starts] for each in running)
        products, scale = (sums**2 - squares) / sizes, np.sum(squares * (sizes - 1) / sizes)
        error = np.sqrt(2 * np.sum((squares / sizes) ** 2))
        return float(np.clip((products.sum() - 2 * error) / scale, 0, 1)) if scale > 0 else 0.0


def _is_trend(labels: Array, start: int, size: int, label: int, usual: Array) -> bool:
    """Whether the numbers on one side lean to the same class. That says nothing if rows do so everywhere."""
    sides = labels[max(start - size, 0) : start], labels[start + size : start + 2 * size]
    shares = [np.count_nonzero(side == label) / len(side) for side in sides if len(side)]
    return bool(max(shares, default=0) >= _LEANING_SHARE > min(usual[label], *shares))
