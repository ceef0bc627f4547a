"""A map of columns by windows, and each column's distribution over time."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

from mlgate.phrases import figure
from mlgate.report.drawing import Area, Axis, Box, Boxes, Dots, Event, Lane, Line, Plot
from mlgate.report.history.bands import Bands
from mlgate.report.history.figures import Bins, Column
from mlgate.report.history.periods import MAX_POINTS, Period, hover, line, mean, merged, runs, steps

MAX_LANES = 24
_CELLS = 1_500
_BARS = 900
"""In all the distributions on one page."""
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
        lanes = []
        for name in self.mapped:
            whole = Box(periods[0].start, periods[-1].end, tip=name, url=url_of(name))
            lanes.append(Lane(name, [*self._cells(name, periods), Boxes("", [whole], "hover")], whole.url))
        note = "Drift is a shift that failed its check. Click a row to see that column's values over time."
        return Plot("Each column against the reference", self.axis, None, events=self.events, lanes=lanes, note=note)

    def distribution(self, name: str, *, among: int = 1) -> Plot | None:
        """`among` is how many share the page. None if no window has the column's shares."""
        counted = [each.windows[0].columns.get(name) for each in self.periods]
        if (bands := Bands.of([each for each in counted if each and each.bins], self.bins)) is None:
            return None
        periods = merged(self.periods, min(MAX_POINTS, _BARS // among))
        shares = [bands.shares(_own(name, period)) for period in periods]
        tops = [[min(top, 1) for top in accumulate(each)] for each in shares]
        layers: list[Area | Boxes] = [
            Area(
                label, [(each.start, each.end, top[at]) for each, top in zip(periods, tops, strict=True) if top], style
            )
            for at, (label, style) in reversed(list(enumerate(bands.keys)))
            if any(each and each[at] for each in shares) or bands.reference[at]
        ]
        if among == 1:
            layers.append(hover(periods, map(bands.largest_change, shares), self.url_of))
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
            hover(periods, tips, self.url_of),
        ]
        note = "0 is the same as the reference, and 1 has nothing in common. A shift over the limit may still be noise."
        upward = Axis("Shift", covers=(0, 0.1))
        return Plot("Shift from the reference", self.axis, upward, layers, events=self.events, note=note, height=8)

    def _cells(self, name: str, periods: Sequence[Period]) -> list[Boxes]:
        cells = defaultdict(list)
        for cell, run in runs(periods, partial(_cell, name)):
            cells[cell].append(Box(run.start, run.end))
        return [Boxes(cell, cells[cell], style) for cell, style in _CELL_STYLES.items()]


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
