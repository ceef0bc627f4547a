"""A map of columns by windows, and each column's distribution over time."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

from mlgate.phrases import figure, percent
from mlgate.report.drawing import Area, Axis, Box, Boxes, Dots, Event, Lane, Line, Plot
from mlgate.report.history.figures import Bins, Column
from mlgate.report.history.periods import Period, line, mean, merged, runs, steps

MAX_LANES = 24
MAX_LEVELS = 7
MAX_POINTS = 200
_CELLS = 1_500
_BARS = 900
"""In all the distributions on one page."""
_OTHER, _MISSING = "(other)", "(missing)"
_NOTABLE, _LARGE = 0.05, 0.25
_CELL_STYLES = {
    "Steady": "other s1",
    "Shifted a little": "main s2",
    "Shifted a lot": "main s3",
    "Drifted": "warning s3",
    "Drifted far": "warning",
    "Broken": "fail",
}
"""From the mildest to the gravest. The last three have failed their check."""
_FAILING = 3
_GRAVITY = {name: place for place, name in enumerate(["", *_CELL_STYLES])}


@dataclass(frozen=True)
class ColumnCharts:
    periods: Sequence[Period]
    """One for each window."""
    bins: Mapping[str, Bins]
    axis: Axis
    events: Sequence[Event]
    url_of: Callable[[Period], str]

    @cached_property
    def names(self) -> list[str]:
        """Those that the model relies on most come first, as in a report."""
        return list(dict.fromkeys(name for each in reversed(self.periods) for name in each.windows[0].columns))

    @cached_property
    def mapped(self) -> list[str]:
        """If there are too many, those that broke and then those that drifted last."""
        if len(self.names) <= MAX_LANES:
            return self.names
        last: dict[str, dict[str, float]] = {"broken": {}, "drifted": {}, "sound": {}}
        for period in self.periods:
            for name, column in period.windows[0].columns.items():
                last[column.condition][name] = period.start
        urgent = sorted(self.names, key=lambda name: [-last[how].get(name, -math.inf) for how in ("broken", "drifted")])
        return [name for name in self.names if name in urgent[:MAX_LANES]]

    def map(self, url_of: Callable[[str], str]) -> Plot:
        periods = merged(self.periods, min(MAX_POINTS, _CELLS // len(self.mapped)))
        lanes = [Lane(name, self._cells(name, periods), url_of(name)) for name in self.mapped]
        note = "Drift is a shift that failed its check. A name leads to that column's values over time."
        return Plot("Each column against the reference", self.axis, None, events=self.events, lanes=lanes, note=note)

    def distribution(self, name: str, *, among: int = 1) -> Plot | None:
        """`among` is how many share the page. None if no window has the column's shares."""
        counted = [each.windows[0].columns.get(name) for each in self.periods]
        if (bands := _Bands.of([each for each in counted if each and each.bins], self.bins)) is None:
            return None
        periods = merged(self.periods, min(MAX_POINTS, _BARS // among))
        shares = [bands.shares(_own(name, period)) for period in periods]
        tops = [[*accumulate(each)] for each in shares]
        layers: list[Area | Boxes] = [
            Area(
                label, [(each.start, each.end, top[at]) for each, top in zip(periods, tops, strict=True) if top], style
            )
            for at, (label, style) in reversed(list(enumerate(bands.keys)))
            if any(each and each[at] for each in shares) or bands.reference[at]
        ]
        if among == 1:
            layers.append(self._hover(periods, map(bands.largest_change, shares)))
        title = name if bands.latest.aspect == "value" else f"{name} ({bands.latest.aspect})"
        note = "Windows that were counted in an earlier reference's ranges are fitted to these." * bands.is_approximate
        lane = Lane("Its check", self._cells(name, periods)[-_FAILING:])
        upward = Axis("Share of rows", "percent", (0, 1))
        return Plot(title, self.axis, upward, layers, (), self.events, [lane], note, height=16 if among == 1 else 10)

    def shift(self, name: str) -> Plot:
        periods = merged(self.periods, MAX_POINTS)
        found = [_own(name, period) for period in periods]
        shifts = [mean(each.shift for each in own) for own in found]
        drifted = [
            (period.middle, shift, "", "")
            for period, own, shift in zip(periods, found, shifts, strict=True)
            if shift is not None and any(each.condition == "drifted" for each in own)
        ]
        broken = [Box(run.start, run.end) for cell, run in runs(periods, partial(_cell, name)) if cell == "Broken"]
        tips = ("not measured" if shift is None else figure(shift) for shift in shifts)
        layers: list[Boxes | Line | Dots] = [
            Boxes("Broken", broken, "fail s2"),
            Line("Limit", steps(periods, [mean(each.limit for each in own) for own in found]), "limit"),
            Line("Shift", line(periods, shifts), has_dots=True),
            Dots("Drifted", drifted, "warning"),
            self._hover(periods, tips),
        ]
        note = "0 is the same as the reference, and 1 has nothing in common. A shift over the limit may still be noise."
        upward = Axis("Shift", covers=(0, 0.1))
        return Plot("Shift from the reference", self.axis, upward, layers, events=self.events, note=note, height=8)

    def _cells(self, name: str, periods: Sequence[Period]) -> list[Boxes]:
        cells = defaultdict(list)
        for cell, run in runs(periods, partial(_cell, name)):
            cells[cell].append(Box(run.start, run.end))
        return [Boxes(cell, cells[cell], style) for cell, style in _CELL_STYLES.items()]

    def _hover(self, periods: Iterable[Period], tips: Iterable[str]) -> Boxes:
        told = zip(periods, tips, strict=True)
        boxes = [Box(each.start, each.end, tip=f"{each.label}: {tip}", url=self.url_of(each)) for each, tip in told]
        return Boxes("", boxes, "hover")


@dataclass(frozen=True)
class _Bands:
    """What a column's chart is divided into, from the bottom up: the latest reference's ranges, or the main levels."""

    names: Sequence[str]
    counted_in: Sequence[Bins]
    """By each window, oldest first."""
    bins: Mapping[str, Bins]

    @classmethod
    def of(cls, columns: Sequence[Column], bins: Mapping[str, Bins]) -> _Bands | None:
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
            names = sorted(levels[:10], key=_number) if _are_numbers(levels) else sorted(levels[:MAX_LEVELS])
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
        fitted[-2] += max(sum(shares) - sum(fitted), 0)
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


def _own(name: str, period: Period) -> list[Column]:
    return [window.columns[name] for window in period.windows if name in window.columns]


def _cell(name: str, period: Period) -> str:
    return max(map(_condition, _own(name, period)), key=_GRAVITY.__getitem__, default="")


def _condition(column: Column) -> str:
    if column.condition == "broken":
        return "Broken"
    if column.shift is None:
        return ""
    if column.condition == "drifted":
        return "Drifted far" if column.shift >= _LARGE else "Drifted"
    return "Shifted a lot" if column.shift >= _LARGE else "Shifted a little" if column.shift >= _NOTABLE else "Steady"


def _shares(column: Column) -> list[float]:
    return [int(each) / 1000 for each in column.thousandths.split()]


def _are_numbers(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"-?\d[\d,]*(\.\d+)?", name) for name in names)


def _number(name: str) -> float:
    return float(name.replace(",", ""))
