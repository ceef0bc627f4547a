"""Charts with two axes.

A `style` is a class in `charts.css`: `main`, `other`, `estimate`, `reference`, `faint` or `limit`; a tone, such as
`pass`, `warn` or `fail`; or a category's colour, from `c0` to `c7`. A layer with a `name` is in the legend.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import ClassVar, Literal, NamedTuple

from mlgate.report.drawing.axes import Axis, Scale

MAX_DOTS = 60
"""A longer line has none, except on points that stand alone."""
_LETTERS_ACROSS = 34

Spot = tuple[float, float | None]


class Shape(NamedTuple):
    """An SVG path in a square of 100."""

    style: str
    path: str
    tip: str = ""
    url: str = ""


@dataclass(frozen=True)
class Line:
    """It breaks where a value is None."""

    name: str
    points: Sequence[Spot]
    style: str = "main"
    has_dots: bool = False
    key: ClassVar = "line"

    @property
    def spots(self) -> Iterable[Spot]:
        return self.points

    def shapes(self, x: Scale, y: Scale) -> Iterator[Shape]:
        places = (None if value is None else _place(x(at), y(value)) for at, value in self.points)
        stretches = [list(filter(None, stretch)) for known, stretch in groupby(places, key=bool) if known]
        if path := "".join(f"M{' '.join(stretch)}" for stretch in stretches if len(stretch) > 1):
            yield Shape(f"line {self.style}", path)
        all_dotted = self.has_dots and len(self.points) <= MAX_DOTS
        if dots := [place for stretch in stretches if all_dotted or len(stretch) == 1 for place in stretch]:
            yield Shape(f"dots {self.style}", "".join(map(_dot, dots)))


@dataclass(frozen=True)
class Band:
    """At each place, a low and a high end. It breaks where either is None."""

    name: str
    points: Sequence[tuple[float, float | None, float | None]]
    style: str = "other"
    key: ClassVar = "band"

    @property
    def spots(self) -> Iterable[Spot]:
        return ((at, end) for at, *ends in self.points for end in ends)

    def shapes(self, x: Scale, y: Scale) -> Iterator[Shape]:
        edges = (
            None if low is None or high is None else (_place(x(at), y(low)), _place(x(at), y(high)))
            for at, low, high in self.points
        )
        for known, stretch in groupby(edges, key=bool):
            if known:
                lows, highs = zip(*filter(None, stretch), strict=True)
                yield Shape(f"band {self.style}", f"M{' '.join((*lows, *reversed(highs)))}z")


@dataclass(frozen=True)
class Dots:
    """Points that stand out, each with the words to show on hovering, and an address or ""."""

    name: str
    points: Sequence[tuple[float, float, str, str]]
    style: str = "main"
    key: ClassVar = "dots"

    @property
    def spots(self) -> Iterable[Spot]:
        return (point[:2] for point in self.points)

    def shapes(self, x: Scale, y: Scale) -> Iterator[Shape]:
        for at, value, tip, url in self.points:
            yield Shape(f"dots large {self.style}", _dot(_place(x(at), y(value))), tip, url)


class Box(NamedTuple):
    """Without `low` and `high`, it is as tall as the plot or lane."""

    start: float
    end: float
    low: float | None = None
    high: float | None = None
    tip: str = ""
    url: str = ""


@dataclass(frozen=True)
class Boxes:
    """Bars, stretches of time or cells. Besides a colour, a style may have `s1` to `s4`, from pale to dark.

    With the style `hover` they show only under the pointer, which gives a whole window a tip and a link.
    """

    name: str
    boxes: Sequence[Box]
    style: str = "main"
    key: ClassVar = "box"

    @property
    def spots(self) -> Iterable[Spot]:
        return (spot for box in self.boxes for spot in ((box.start, box.low), (box.end, box.high)))

    def shapes(self, x: Scale, y: Scale) -> Iterator[Shape]:
        # Boxes with the same tip and address, or with neither, share a path, which keeps a page of thousands small.
        paths = defaultdict(list)
        for start, end, low, high, tip, url in self.boxes:
            bottom, top = 0 if low is None else y(low), 100 if high is None else y(high)
            paths[tip, url].append(f"M{_place(x(start), bottom)}H{x(end):g}V{100 - top:g}H{x(start):g}z")
        return (Shape(f"box {self.style}", "".join(path), tip, url) for (tip, url), path in paths.items())


@dataclass(frozen=True)
class Area:
    """Bars from the bottom, each with a start, an end and a height, as one outline. Laid tallest first, they stack."""

    name: str
    bars: Sequence[tuple[float, float, float]]
    style: str = "main"
    key: ClassVar = "box"

    @property
    def spots(self) -> Iterable[Spot]:
        return ((at, height) for *ends, height in self.bars for at in ends)

    def shapes(self, x: Scale, y: Scale) -> Iterator[Shape]:
        path: list[str] = []
        reached = None
        for start, end, height in self.bars:
            gap = "" if start == reached else f"{'V100' * bool(path)}M{x(start):.4g},100"
            path.append(f"{gap}V{100 - y(height):.3g}H{x(end):.4g}")
            reached = end
        yield Shape(f"box {self.style}", f"{''.join(path)}V100")


class Level(NamedTuple):
    """A limit that is the same all along. One that varies is a `Line` with the style `limit`."""

    name: str
    value: float
    refused: Literal["under", "over"] | None = None
    """The side that is not allowed, which is tinted."""


class Event(NamedTuple):
    """An upright line with a short label, such as a change of champion."""

    at: float
    label: str
    tip: str = ""


class Lane(NamedTuple):
    """A named strip under the plot, along the same axis."""

    name: str
    layers: Sequence[Boxes]
    url: str = ""


Layer = Line | Band | Dots | Boxes | Area


@dataclass(frozen=True)
class Plot:
    title: str
    x: Axis
    y: Axis | None
    """Without one, there are only lanes."""
    layers: Sequence[Layer] = ()
    """The first lies lowest."""
    limits: Sequence[Level] = ()
    events: Sequence[Event] = ()
    lanes: Sequence[Lane] = ()
    note: str = ""
    """How to read it."""
    height: int = 10
    """In lines of text."""

    @cached_property
    def across(self) -> Scale:
        places = [at for layer in self._all_layers for at, _ in layer.spots]
        return self.x.fit([*places, *(event.at for event in self.events)], margin=0.02)

    @cached_property
    def upward(self) -> Scale:
        values = [value for layer in self.layers for _, value in layer.spots]
        return (self.y or Axis("")).fit([*values, *(limit.value for limit in self.limits)], margin=0.08)

    def shapes(self, layers: Iterable[Layer]) -> list[Shape]:
        return [shape for layer in layers for shape in layer.shapes(self.across, self.upward)]

    @property
    def legend(self) -> list[Layer]:
        drawn = {layer.name: layer for layer in self._all_layers if layer.name and _shows(layer)}
        return [drawn[name] for name in dict.fromkeys(layer.name for layer in self._all_layers) if name in drawn]

    @property
    def is_crowded(self) -> bool:
        """Whether some category's name would have to be broken within a word."""
        longest = max((len(word) for name in self.x.names for word in name.replace("-", " ").split()), default=0)
        return longest * len(self.x.names) > _LETTERS_ACROSS

    @property
    def _all_layers(self) -> list[Layer]:
        return [*self.layers, *(layer for lane in self.lanes for layer in lane.layers)]


def _shows(layer: Layer) -> bool:
    return bool(layer.boxes) if isinstance(layer, Boxes) else any(value is not None for _, value in layer.spots)


def _place(x: float, y: float) -> str:
    return f"{x:g},{100 - y:g}"


def _dot(place: str) -> str:
    """A line of almost no length with round ends, since a circle would stretch with the plot."""
    return f"M{place}h.001"
