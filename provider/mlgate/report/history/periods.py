"""Where windows lie along the axis. If there are more than a chart can show, neighbours are drawn as one."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby, pairwise
from statistics import fmean, median
from typing import NamedTuple, TypeVar

from mlgate.report.drawing import Box, Boxes
from mlgate.report.drawing.axes import DAY, utc
from mlgate.report.history.figures import Window

T = TypeVar("T")

MAX_POINTS = 200
TONES = ("pass", "hold", "warn", "fail")
_TIMES = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+Z)(?:/(\d{4}-\d\d-\d\dT[\d:.]+Z))?")


class Period(NamedTuple):
    start: float
    end: float
    windows: Sequence[Window]
    follows_a_gap: bool = False

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    @property
    def worst(self) -> Window:
        return max(reversed(self.windows), key=lambda window: TONES.index(window.tone))

    @property
    def label(self) -> str:
        first, last = self.windows[0].key, self.windows[-1].key
        if times_in(first):
            return period_label(first) if first == last else between(self.start, self.end)
        return f"Window {first[:40]}" if first == last else f"Windows {first[:40]} to {last[:40]}"


def times_in(key: str) -> list[float]:
    """A window's start and end, as far as its name gives them."""
    found = _TIMES.fullmatch(key)
    try:
        return [datetime.fromisoformat(each).timestamp() for each in found.groups() if each] if found else []
    except ValueError:
        return []


def period_label(key: str) -> str:
    times = times_in(key)
    return between(*times) if times[1:] else time_label(*times) if times else key


def placed(windows: Sequence[Window]) -> list[Period]:
    """One for each window, in order. A window without an end is taken to be as long as the usual step."""
    steps = [later.position - window.position for window, later in pairwise(windows)]
    usual = median([*filter(None, steps)] or [DAY if times_in(windows[0].key) else 1])
    periods: list[Period] = []
    for window, step in zip(windows, [*steps, math.inf], strict=True):
        start, times = window.position, times_in(window.key)
        length = times[1] - times[0] if times[1:] else usual
        is_apart = bool(periods) and start - periods[-1].end > 0.9 * min(length, usual)
        periods.append(Period(start, start + min(length, step or length), [window], is_apart))
    return periods


def merged(periods: Sequence[Period], most: int) -> Sequence[Period]:
    """By equal stretches of the axis, so a gap keeps its place."""
    if len(periods) <= most:
        return periods
    origin, usual = periods[0].start, median(period.end - period.start for period in periods)
    width = usual * math.ceil((periods[-1].end - origin) / usual / most)
    groups = [list(own) for _, own in groupby(periods, key=lambda each: (each.start - origin) / width // 1)]
    return [
        Period(
            group[0].start,
            group[-1].end,
            [window for each in group for window in each.windows],
            before is not None and group[0].start - before[-1].end >= width,
        )
        for before, group in zip([None, *groups], groups, strict=False)
    ]


def runs(periods: Iterable[Period], kind: Callable[[Period], T]) -> Iterator[tuple[T, Period]]:
    """Neighbours of one kind as one period."""
    gaps = 0

    def key(period: Period) -> tuple[T, int]:
        nonlocal gaps
        gaps += period.follows_a_gap
        return kind(period), gaps

    for (found, _), alike in groupby(periods, key):
        group = list(alike)
        yield found, Period(group[0].start, group[-1].end, [window for each in group for window in each.windows])


def line(periods: Iterable[Period], values: Iterable[float | None]) -> list[tuple[float, float | None]]:
    """It breaks at each gap."""
    points: list[tuple[float, float | None]] = []
    for period, value in zip(periods, values, strict=True):
        points += [(period.start, None)] * period.follows_a_gap + [(period.middle, value)]
    return points


def band(
    periods: Sequence[Period], lows: Sequence[float | None], highs: Sequence[float | None]
) -> list[tuple[float, float | None, float | None]]:
    """Through each window's middle, and out to the ends of each stretch."""
    points: list[tuple[float, float | None, float | None]] = []
    for at, (period, low, high) in enumerate(zip(periods, lows, highs, strict=True)):
        opens = at == 0 or period.follows_a_gap or lows[at - 1] is None
        closes = at + 1 == len(periods) or periods[at + 1].follows_a_gap or lows[at + 1] is None
        points += [(period.start, None, None), (period.start, low, high)] * opens
        points += [(period.middle, low, high), *[(period.end, low, high)] * closes]
    return points


def steps(periods: Iterable[Period], values: Iterable[float | None]) -> list[tuple[float, float | None]]:
    """For a figure that holds all through each window, such as a limit."""
    known = {period.start: value for period, value in zip(periods, values, strict=True)}
    points: list[tuple[float, float | None]] = []
    for value, run in runs(periods, lambda period: known[period.start]):
        is_apart = bool(points) and points[-1][0] < run.start
        points += [(run.start, None)] * is_apart + [(run.start, value), (run.end, value)]
    return points


def hover(periods: Iterable[Period], tips: Iterable[str], url_of: Callable[[Period], str]) -> Boxes:
    told = zip(periods, tips, strict=True)
    boxes = [Box(each.start, each.end, tip=f"{each.label}: {tip}", url=url_of(each)) for each, tip in told]
    return Boxes("", boxes, "hover")


def mean(values: Iterable[float | None]) -> float | None:
    return fmean(known) if (known := [value for value in values if value is not None]) else None


def between(start: float, end: float) -> str:
    """Whole days are told by the first and the last."""
    if start % DAY or end % DAY:
        first, last = (f"{_day(each)} {utc(each):%H:%M}" for each in (start, end))
        return f"{first} to {last.removeprefix(f'{_day(start)} ')}"
    first, last = _day(start), _day(end - DAY)
    return first if first == last else f"{first.removesuffix(last[-5:])} to {last}"


def time_label(time: float) -> str:
    return f"{_day(time)} {utc(time):%H:%M}" if time % DAY else _day(time)


def _day(time: float) -> str:
    return f"{(day := utc(time)).day} {day:%b %Y}"
