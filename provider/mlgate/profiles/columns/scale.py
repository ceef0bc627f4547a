"""How large a column's numbers are, which quantiles cannot tell: their last bin holds the high and the absurd alike."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from pydantic import BaseModel, ConfigDict

from mlgate.phrases import significant
from mlgate.profiles.columns.binning import Binning
from mlgate.stats.rows import Array
from mlgate.stats.shift import Floats
from mlgate.tables.bins import OTHER, Bins

RUNG = 4
"""Sizes are counted on a ladder, of which each rung is so many times the last."""
_RUNGS = np.arange(-5, 6)
_ZERO = 1e-30


class Sizes(NamedTuple):
    """Sums over rows, which add up across periods."""

    zeros: float
    small: float
    """Not zero, but under an eighth of the typical size."""
    outer: float
    """Outside the reference's range by more than its width."""
    far: float
    """Outside it by more than ten times its width, which even a long tail rarely is. Codes such as -999 are."""
    nonzero: float
    rungs: float
    squared_rungs: float


class Scale(BaseModel):
    """The median size of the reference's numbers other than zero, and the range of nearly all of them."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    typical: float
    low: float
    high: float

    @classmethod
    def of(cls, numbers: Floats) -> Scale | None:
        """Takes sorted numbers."""
        zeros = slice(numbers.searchsorted(-_ZERO), numbers.searchsorted(_ZERO, "right"))
        nonzero = np.delete(numbers, zeros) if zeros.stop > zeros.start else numbers
        if not len(nonzero):
            return None
        low, high = nonzero[len(nonzero) // 100], nonzero[-1 - len(nonzero) // 100]
        if len(nonzero) < len(numbers):
            low, high = min(low, 0), max(high, 0)
        typical, low, high = (significant(each, 4) for each in (typical_size(nonzero), low, high))
        return cls(typical=typical, low=low, high=high)

    @property
    def edges(self) -> Floats:
        ladder = self.typical * float(RUNG) ** (_RUNGS[:-1] + 0.5)
        return np.concatenate(
            [ladder, -ladder if self.low < 0 else [], [-_ZERO, _ZERO, *self._fences(1), *self._fences(10)]]
        )

    def sizes(self, numbers: Floats) -> Floats:
        """What a row with each of these numbers adds to each of the `Sizes`."""
        nonzero = np.abs(numbers) > _ZERO
        rungs = np.log(np.maximum(np.abs(numbers), _ZERO) / self.typical) / np.log(RUNG)
        rungs = np.clip(rungs.round(), _RUNGS[0], _RUNGS[-1]) * nonzero
        outer, far = ((numbers < low) | (numbers > high) for low, high in (self._fences(1), self._fences(10)))
        return np.column_stack([~nonzero, rungs < -1, outer, far, nonzero, rungs, rungs**2])

    def _fences(self, widths: int) -> tuple[float, float]:
        width = self.high - self.low or self.typical
        if self.low >= 0:
            # What is never negative has no long tail downwards, so a code such as -999 stands out sooner.
            return self.low - min(widths, 3) * (self.typical - self.low or self.typical), self.high + widths * width
        return self.low - widths * width, self.high + widths * width


def typical_size(numbers: Floats) -> float:
    """The median size of those that are not zero."""
    sizes = np.abs(numbers if numbers.all() else numbers[numbers != 0])
    sizes.partition(len(sizes) // 2)  # That is quicker than `np.median`.
    return float(sizes[: (len(sizes) + 1) // 2].max() / 2 + sizes[len(sizes) // 2] / 2)


class Gauge(Binning):
    """A binning whose counts are followed by the column's `Sizes`. Its finer bins give both from one histogram."""

    scale: Scale

    @classmethod
    def over(cls, binning: Binning, scale: Scale | None) -> Binning:
        return binning if scale is None else cls(**dict(binning), scale=scale)

    @cached_property
    def bins(self) -> Bins:
        return Bins(tuple(np.unique([*self._coarse_edges, *self.scale.edges]).tolist()))

    def tally(self, histograms: Array) -> Floats:
        ends, sizes = self._parts
        counts = super().tally(np.diff(histograms.cumsum(axis=-1)[..., ends], prepend=0))
        weights = histograms if histograms.ndim == 2 else histograms[:, 0]
        worth = counts.sum(axis=1, keepdims=True) / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        return np.hstack([counts, weights[:, :OTHER] @ sizes * worth])

    @property
    def _coarse_edges(self) -> tuple[float, ...]:
        return cast(Bins, super().bins).edges

    @cached_property
    def _parts(self) -> tuple[list[int], Floats]:
        """Where each coarse bin ends among the fine ones, and the sizes of a row in each fine one."""
        edges = np.array(self.bins.edges)
        ends = [*np.searchsorted(edges, self._coarse_edges), *range(len(edges), len(edges) + 3)]
        return ends, self.scale.sizes(np.array([2 * edges[0], *(edges[:-1] / 2 + edges[1:] / 2), 2 * edges[-1]]))


def split(binning: Binning, tally: Floats) -> tuple[Floats, Floats]:
    """The counts, and the sizes if the binning is a gauge."""
    end = tally.shape[-1] - len(Sizes._fields) * (type(binning) is Gauge)
    return tally[..., :end], tally[..., end:]
