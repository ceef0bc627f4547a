"""Search every range and level of binned features, alone and in pairs, for the rows where harm gathers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from mlgate.stats.intervals import normal_quantile
from mlgate.stats.rows import Array

MAX_PAIRED = 30
"""Of more features, only those that show most on their own are searched in pairs."""

_BUNDLE_CELLS = 255
"""A bundle's joint bin fits in a byte, and that of two bundles in two."""
_FEW_AMOUNTS = 8

Combination = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Binned:
    """One feature, as each row's bin."""

    bins: Array
    """One byte each."""
    size: int
    spans: Sequence[tuple[int, int]]
    """The runs of bins that may form a slice, each as its first bin and the one after its last."""

    @cached_property
    def _members(self) -> Array:
        """For each bin and span, 1 if the bin is in it."""
        starts, stops = np.array(self.spans).T
        bins = np.arange(self.size)[:, None]
        return np.asarray((starts <= bins) & (bins < stops), float)

    def add_up(self, sums: Array, axis: int) -> Array:
        """From sums by bin to sums by span."""
        by_span: Array = sums.swapaxes(axis, -1) @ self._members
        return by_span.swapaxes(axis, -1)

    def holds(self, span: int) -> Array:
        start, stop = self.spans[span]
        return (self.bins >= start) & (self.bins < stop)


@dataclass(frozen=True, eq=False)
class Harm:
    """How much worse each row is than it should be. A slice's drop is the sum of `amounts` over that of `weights`."""

    amounts: Array
    weights: Array
    """0 for a row that does not count, as a negative one for recall."""
    paired: bool = False
    """The amounts are differences between two models, so that by chance they are as often negative as positive."""


@dataclass(frozen=True, eq=False)
class Lead:
    """A slice in which the harm is significant."""

    spans: dict[int, int]
    """For each of its features, the span."""
    rows: Array
    p_value: float
    level: float
    """The p-value under which it is significant, by Bonferroni's correction for all slices of as many features."""


def count_slices(features: Sequence[Binned], depth: int) -> list[int]:
    """How many slices there are of one feature and, if there are any at this depth, of two."""
    spans = [len(feature.spans) for feature in features]
    pairs = (sum(spans) ** 2 - sum(count**2 for count in spans)) // 2
    return [count for count in (sum(spans), pairs)[:depth] if count]


def search(
    features: Sequence[Binned], harm: Harm, *, level: float, beyond: float, min_rows: int, depth: int
) -> Iterator[Lead]:
    """Slices whose drop is significant and over `beyond`, strongest first, each among the rows that the others leave.

    A z test of each slice's sum, which assumes that rows are independent. The variance is the slice's own or the
    overall one, whichever is larger: either alone gives false finds in the far tail, when harm is rare or skewed.
    """
    left = harm.weights > 0
    counts = count_slices(features, depth)
    if not counts or not harm.amounts[left].any():
        return
    scan = _Scan(features, harm, beyond, min_rows)
    levels = [level / len(counts) / count for count in counts]

    sums = scan.sums([(index,) for index in range(len(features))], left)
    if len(counts) > 1:
        showing = sorted(sums, key=lambda single: -scan.scores(single, sums[single])[0].max())
        sums |= scan.sums(list(combinations(sorted(index for (index,) in showing[:MAX_PAIRED]), 2)), left)

    while leads := [best for each in sums if (best := scan.best(each, sums[each], levels[len(each) - 1]))]:
        _, spans, p_value = max(leads, key=lambda lead: lead[0])
        rows = np.logical_and.reduce([features[index].holds(span) for index, span in spans.items()])
        yield Lead(spans, rows, p_value, levels[len(spans) - 1])
        for combination, explained in scan.sums(list(sums), rows & left).items():
            sums[combination] -= explained
        left &= ~rows


class _Scan:
    def __init__(self, features: Sequence[Binned], harm: Harm, beyond: float, min_rows: int) -> None:
        self._features, self._harm, self._beyond, self._min_rows = features, harm, beyond, min_rows
        counted = harm.weights > 0
        self._rows = int(counted.sum())
        self._variance = float(np.square(harm.amounts[counted]).mean())
        self._even_weight = float(harm.weights.max()) if np.ptp(harm.weights[counted]) == 0 else None

    def sums(self, wanted: list[Combination], rows: Array) -> dict[Combination, Array]:
        """For each combination's bins: the rows, their amounts, the squares of those, and their weights.

        One pass counts two bundles of features jointly, and serves every pair among them.
        """
        chosen, add_up = self._adding(rows)
        bundles = self._bundles(sorted({index for combination in wanted for index in combination}))
        joint = {bundle: self._joint_bins(bundle, chosen) for bundle in bundles}
        bundle_of = {index: bundle for bundle in bundles for index in bundle}

        passes: dict[tuple[Combination, ...], list[Combination]] = {}
        for combination in wanted:
            passes.setdefault(tuple(dict.fromkeys(bundle_of[index] for index in combination)), []).append(combination)
        sums = {}
        for (first, *others), served in passes.items():
            bins, indexes = joint[first], first
            for other in others:
                bins, indexes = bins * self._cells(other) + joint[other], indexes + other
            shape = [self._features[index].size for index in indexes]
            table = add_up(bins, math.prod(shape)).reshape(-1, *shape)
            for combination in served:
                unwanted = tuple(axis for axis, index in enumerate(indexes, 1) if index not in combination)
                sums[combination] = table.sum(unwanted)
        return sums

    def _adding(self, rows: Array) -> tuple[Array, Callable[[Array, int], Array]]:
        """The positions of the rows, and what turns their bins, in that order, into the sums of each bin.

        A metric of labels gives rows only a few different amounts. Counting each amount's rows then gives all the sums.
        """
        chosen = np.flatnonzero(rows)
        amounts = self._harm.amounts[chosen]
        if (
            not self._even_weight
            or len(np.unique(amounts[:1_000])) > _FEW_AMOUNTS
            or len(few := np.unique(amounts)) > _FEW_AMOUNTS
        ):
            terms = [None, amounts, amounts**2, *([] if self._even_weight else [self._harm.weights[chosen]])]
            return chosen, lambda bins, size: np.stack([np.bincount(bins, term, size) for term in terms])
        runs = [chosen[amounts == amount] for amount in few]
        ends, powers = np.cumsum([len(run) for run in runs])[:-1], np.vander(few, 3, increasing=True).T
        return np.concatenate(
            runs
        ), lambda bins, size: powers @ [np.bincount(run, None, size) for run in np.split(bins, ends)]

    def _bundles(self, indexes: list[int]) -> list[Combination]:
        bundles: list[Combination] = []
        for index in indexes:
            if bundles and self._cells((*bundles[-1], index)) <= _BUNDLE_CELLS:
                bundles[-1] += (index,)
            else:
                bundles.append((index,))
        return bundles

    def _cells(self, bundle: Combination) -> int:
        return math.prod(self._features[index].size for index in bundle)

    def _joint_bins(self, bundle: Combination, rows: Array) -> Array:
        joint: Array = self._features[bundle[0]].bins
        for index in bundle[1:]:
            joint = joint * self._features[index].size + self._features[index].bins
        return joint[rows].astype(np.uint16)

    def scores(self, combination: Combination, sums: Array) -> tuple[Array, Array]:
        """Each slice's z score against no drop, and against a drop of `beyond`. 0 for one that is too small."""
        for axis, index in enumerate(combination, 1):
            sums = self._features[index].add_up(sums, axis)
        rows, amounts, squares = np.maximum(sums[0], 1), sums[1], sums[2]
        if self._harm.paired:
            variance = np.maximum(squares, rows * self._variance)
        else:
            # A slice is part of the whole that it is compared with.
            variance = np.maximum(squares - amounts**2 / rows, rows * self._variance) * (1 - rows / (self._rows + 1))
        scale = (sums[0] >= self._min_rows) / np.sqrt(variance)
        allowed = self._beyond * (rows * self._even_weight if self._even_weight else sums[3])
        return amounts * scale, (amounts - allowed) * scale

    def best(self, combination: Combination, sums: Array, level: float) -> tuple[float, dict[int, int], float] | None:
        """Of the significant slices, the one most surely over the limit: its strength, spans and p-value."""
        scores, excesses = self.scores(combination, sums)
        excesses[scores <= normal_quantile(1 - level)] = 0
        spans = np.unravel_index(excesses.argmax(), excesses.shape)
        if excesses[spans] <= 0:
            return None
        # The log of a corrected p-value, so that a second feature must earn its place.
        strength = excesses[spans] ** 2 / 2 + math.log(level)
        return strength, dict(zip(combination, map(int, spans), strict=True)), math.erfc(scores[spans] / math.sqrt(2))
