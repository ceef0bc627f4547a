"""How a column moved, in words and as a chart."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from mlgate.charts import Shares
from mlgate.identifiers import pseudonym
from mlgate.phrases import figure, percent, significant
from mlgate.profiles.columns.binning import Binning
from mlgate.profiles.columns.distribution import Distribution
from mlgate.stats.shift import Floats, jensen_shannon_distance, population_stability_index
from mlgate.tables.bins import MISSING, OTHER
from mlgate.tables.durations import spell_seconds

_BARS = 10
_LONGEST_LEVEL = 40
_TOPICS = {
    "length": "The length of {0}",
    "wording": "The share of familiar words in {0}",
    "mean": "The mean of the items of {0}",
    "item": "Item {1} of {0}",
    "direction": "The extent of {0} along the reference's direction {1}",
    "diagonal": "The extent of {0} along the diagonal",
    "likeness": "The likeness of {0} to the reference's vectors",
    "norm": "The length of the vectors in {0}",
}


def missing_in(binning: Binning) -> str:
    """How a sentence about the rows that have no value begins."""
    if binning.directions:
        return f"{binning.column} is missing, or is not {len(binning.directions[0]):,} finite numbers,"
    what, _, place = binning.aspect.partition(" ")
    return f"{_TOPICS[what].format(binning.column, place) if what in ('mean', 'item') else binning.column} is missing"


def unseen_in(binning: Binning) -> str:
    """The same for the rows whose value has no bin."""
    what = "text that is not a number" if binning.layout == "ranges" else "a value that was rare or unseen"
    return f"{binning.column} holds {what}"


def describe(distribution: Distribution, counts: Floats, like: str = "") -> str:
    """The plainest account of the difference, in a sentence. `like` says which of the reference's rows these are."""
    binning = distribution.binning
    before, after = np.array(distribution.counts) / sum(distribution.counts), counts / counts.sum()
    gaps = after - before
    what, _, place = binning.aspect.partition(" ")
    name = _TOPICS.get(what, "{0}").format(binning.column, place)

    def against(place: Any) -> str:
        now, then = percent(after[place].sum()), percent(before[place].sum())
        return f"{now} of rows, against {then} in the reference {like}".rstrip()

    # A gain in one place is a loss in the others, so missing and unknown values are named even when they only tie.
    notable = 0.75 * np.abs(gaps.cumsum() if binning.layout == "ranges" else gaps).max()
    if abs(gaps[MISSING]) >= notable:
        return f"{missing_in(binning)} in {against(MISSING)}."
    if abs(gaps[OTHER]) >= notable:
        return f"{unseen_in(binning)} in {against(OTHER)}."
    if what == "holds":
        return f"{name} holds {binning.words[0][:_LONGEST_LEVEL]} in {against(1)}."
    if binning.aspect == "ending":
        return f"The mix of rare values in {name} has changed."
    if binning.layout != "ranges":
        moved = np.abs(gaps[:OTHER])
        tied = np.flatnonzero(moved >= 0.999 * moved.max())
        level = tied[before[tied].argmin()]
        return f"{name} is {level_names(distribution)[level]} in {against(level)}."

    below = gaps[:OTHER].cumsum()[:-1]
    most, least = int(below.argmax()), int(below.argmin())
    if min(below[most], -below[least]) > 0.5 * max(below[most], -below[least]):
        low, high = sorted((most, least))
        span = f"between {_edge(binning, low)} and {_edge(binning, high)}"
        change = "spread out" if most < least else "narrowed"
        return f"{name} has {change}: it is {span} in {against(np.s_[low + 1 : high + 1])}."
    if below[most] > -below[least]:
        return f"{name} has moved down: it is at most {_edge(binning, most)} in {against(np.s_[: most + 1])}."
    return f"{name} has moved up: it is above {_edge(binning, least)} in {against(np.s_[least + 1 : OTHER])}."


def chart(distribution: Distribution, counts: Floats) -> tuple[Shares, dict[str, Any]]:
    """The shares in a dozen bars at most, and the familiar figures."""
    binning = distribution.binning
    both = np.array([distribution.counts, counts], dtype=float)
    has_ranges = binning.layout == "ranges" or (binning.layout == "values" and len(binning.points) > _BARS)
    if has_ranges:
        names, starts, edges = distribution.once("deciles", lambda: _deciles(binning, both[0]))
        bars = np.add.reduceat(both, starts, axis=1)
    else:
        edges, (names, bars) = [], _largest_levels(level_names(distribution), both)
    shown = np.nonzero(bars.sum(axis=0))[0].tolist()
    before, after = (bars / bars.sum(axis=1, keepdims=True)).round(4).take(shown, axis=1).tolist()
    # Other tools compute both figures on deciles, or on all levels.
    compared = bars if binning.layout == "ranges" else both
    edges = [edges[index] for index in shown if index < len(edges)]
    return Shares(bins=[names[index] for index in shown], reference=before, window=after, edges=edges), {
        "aspect": binning.aspect,
        "psi": round(population_stability_index(*compared), 4),
        "jensen_shannon": round(jensen_shannon_distance(*compared), 4),
    }


def _deciles(binning: Binning, counts: Floats) -> tuple[list[str], list[int], list[float]]:
    """The name of each bar, the bin at which it starts, and the edges between them."""
    reached = counts[:OTHER].cumsum() / max(counts[:OTHER].sum(), 1)
    tenths = np.searchsorted(reached, np.arange(1, _BARS) / _BARS - 0.01)
    cuts = np.unique(np.minimum(tenths, len(binning.points) - 1)).tolist()
    edges = [_edge(binning, cut) for cut in cuts]
    names = [f"up to {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"over {edges[-1]}"]
    starts = [0, *(cut + 1 for cut in cuts), len(counts) + OTHER, len(counts) + MISSING]
    return [*names, "(other)", "(missing)"], starts, [_rounded_edge(binning, cut) for cut in cuts]


def _largest_levels(names: list[str], both: Floats) -> tuple[list[str], Floats]:
    largest = (both / both.sum(axis=1, keepdims=True))[:, :OTHER].max(axis=0)
    kept = sorted((-largest).argsort(kind="stable")[:_BARS].tolist())
    bars = both.take([*kept, OTHER, MISSING], axis=1)
    bars[:, OTHER] = both[:, :MISSING].sum(axis=1) - bars[:, :OTHER].sum(axis=1)
    return [*(names[index] for index in kept), "(other)", "(missing)"], bars


def level_names(distribution: Distribution) -> list[str]:
    return distribution.once("names", lambda: _names(distribution.binning))


def _names(binning: Binning) -> list[str]:
    if binning.aspect == "presence":
        return ["(present)"]
    # A profile of format 1 may hold identifiers.
    levels = map(pseudonym, binning.points or binning.levels)
    return [_rounded(each) if each in binning.points else str(each)[:_LONGEST_LEVEL] for each in levels]


def _rounded_edge(binning: Binning, index: int) -> float:
    # An edge is a quantile, so some row's own value until it is rounded.
    return significant(round(binning.points[index], 10), 4)


def _edge(binning: Binning, index: int) -> str:
    edge = _rounded_edge(binning, index)
    return spell_seconds(edge) if binning.aspect == "seconds" else _rounded(edge)


def _rounded(value: float) -> str:
    return f"{value:.4g}" if 0 < abs(value) < 0.1 else figure(value)
