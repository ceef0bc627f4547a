"""One set of bands for a column's shares, though its windows were counted in different ones."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from mlgate.phrases import percent
from mlgate.report.history.figures import Bins, Column

MAX_LEVELS = 7
"""As many as there are colours for."""
_MAX_NUMBERS = 10
_LARGE = 0.25
_OTHER, _MISSING = "(other)", "(missing)"


@dataclass(frozen=True)
class Bands:
    """What a column's chart is divided into, from the bottom up: the latest reference's ranges, or the main levels."""

    names: Sequence[str]
    counted_in: Sequence[Bins]
    """By each window, oldest first."""
    bins: Mapping[str, Bins]

    @classmethod
    def of(cls, columns: Sequence[Column], bins: Mapping[str, Bins]) -> Bands | None:
        if not columns:
            return None
        # Text is counted in several ways, and a window keeps the one that moved most.
        aspect = Counter(bins[each.bins].aspect for each in columns).most_common(1)[0][0]
        alike = [each for each in columns if bins[each.bins].aspect == aspect]
        latest = bins[alike[-1].bins]
        if latest.edges:
            names = [name for name in latest.names if name not in (_OTHER, _MISSING)]
        else:
            seen = defaultdict(list)
            for each in alike:
                for name, share in zip(bins[each.bins].names, _shares(each), strict=True):
                    seen[name].append(share)
            levels = sorted(seen.keys() - {_OTHER, _MISSING}, key=lambda name: (_prominence(seen[name]), name))
            names = sorted(levels[:_MAX_NUMBERS], key=_number) if _are_numbers(levels) else sorted(levels[:MAX_LEVELS])
        return cls([*names, _OTHER, _MISSING], [bins[each.bins] for each in alike], bins)

    @cached_property
    def reference(self) -> list[float]:
        """A window names only its largest levels, so one that the latest lacks is looked up in the others."""
        shares = self._fitted(self.latest, self.latest.reference)
        for at, name in enumerate(self.names[:-2]):
            if name not in self.latest.names:
                named = next(each for each in reversed(self.counted_in) if name in each.names)
                shares[at] = named.reference[named.names.index(name)]
                shares[-2] = max(shares[-2] - shares[at], 0)
        return shares

    @property
    def latest(self) -> Bins:
        return self.counted_in[-1]

    @property
    def is_approximate(self) -> bool:
        return any(each.edges != self.latest.edges for each in self.counted_in)

    @property
    def keys(self) -> list[tuple[str, str]]:
        """Each band's words and style. Numbers run from dark to light."""
        count = len(self.names) - 2
        is_ordered = self.latest.edges or _are_numbers(self.names[:count])
        styles = [f"q{round(9 * at / max(count - 1, 1))}" if is_ordered else f"c{at}" for at in range(count)]
        labels = [f"{name} ({percent(share)})" for name, share in zip(self.names, self.reference, strict=True)]
        return list(zip(labels, [*styles, "c7", "missing"], strict=True))

    def shares(self, columns: Iterable[Column]) -> list[float]:
        """Their mean in each band. Empty if none was counted."""
        counted = [(self.bins[each.bins], each) for each in columns if each.bins]
        fitted = [self._fitted(bins, _shares(each)) for bins, each in counted if bins.aspect == self.latest.aspect]
        totals = [sum(band) for band in zip(*fitted, strict=True)]
        return [each / whole for each in totals] if (whole := sum(totals)) else []

    def largest_change(self, shares: Sequence[float]) -> str:
        if not shares:
            return "not counted"
        at = max(range(len(shares)), key=lambda at: abs(shares[at] - self.reference[at]))
        return f"{self.names[at]} in {percent(shares[at])} of rows, against {percent(self.reference[at])}"

    def _fitted(self, bins: Bins, shares: Sequence[float]) -> list[float]:
        by_name = dict(zip(bins.names, shares, strict=True))
        if self.latest.edges and bins.edges != self.latest.edges:
            by_name = self._in_latest_ranges(bins, by_name)
        fitted = [by_name.get(name, 0) for name in self.names]
        fitted[-2] += max(round(sum(shares) - sum(fitted), 6), 0)
        return fitted

    def _in_latest_ranges(self, bins: Bins, shares: dict[str, float]) -> dict[str, float]:
        """Rows are taken to be spread evenly in each range, and the open ranges to be as wide as is usual."""
        own = {name: share for name, share in shares.items() if name not in (_OTHER, _MISSING)}
        if bins.edges:
            width = (bins.edges[-1] - bins.edges[0]) / len(bins.edges) or 1e-9
            edges, below = [bins.edges[0] - width, *bins.edges, bins.edges[-1] + width], [0, *accumulate(own.values())]
            reached = [_interpolated(edge, edges[: len(below)], below) for edge in self.latest.edges]
        elif _are_numbers(own):
            reached = [sum(own[name] for name in own if _number(name) <= edge) for edge in self.latest.edges]
        else:
            return shares
        ends = [*reached, sum(own.values())]
        moved = {name: top - low for name, low, top in zip(self.names[:-2], [0, *ends], ends, strict=False)}
        return moved | {_MISSING: shares.get(_MISSING, 0)}


def _prominence(shares: Sequence[float]) -> tuple[bool, float]:
    """Levels that were ever large come first, and then the commonest."""
    return max(shares) < _LARGE, -sum(shares)


def _interpolated(at: float, places: Sequence[float], values: Sequence[float]) -> float:
    after = bisect_right(places, at)
    if after in (0, len(places)):
        return values[min(after, len(values) - 1)]
    part = (at - places[after - 1]) / (places[after] - places[after - 1])
    return values[after - 1] + part * (values[after] - values[after - 1])


def _shares(column: Column) -> list[float]:
    return [int(each) / 1000 for each in column.thousandths.split()]


def _are_numbers(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"-?\d[\d,]*(\.\d+)?", name) for name in names)


def _number(name: str) -> float:
    return float(name.replace(",", ""))
