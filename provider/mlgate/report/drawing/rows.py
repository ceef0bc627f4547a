"""Charts of named rows along one axis: points with their intervals, or bars from zero."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mlgate.charts import Span
from mlgate.report.drawing.axes import Axis, Scale
from mlgate.report.drawing.plot import Level


class Mark(NamedTuple):
    """A figure and its interval. An end of None is not known."""

    value: float
    span: Span = (None, None)
    style: str = "main"


class Row(NamedTuple):
    label: str
    marks: Sequence[Mark]
    tone: str = ""
    """Unless it is `pass`, its sign follows the label."""
    aside: str = ""
    limits: Sequence[Level] = ()
    """Its own, where the rows' limits differ."""


@dataclass(frozen=True)
class Rows:
    title: str
    axis: Axis
    rows: Sequence[Row]
    limits: Sequence[Level] = ()
    series: Sequence[tuple[str, str]] = ()
    """The legend: each style, and what it stands for."""
    has_bars: bool = False
    note: str = ""

    @cached_property
    def across(self) -> Scale:
        ends = [end for row in self.rows for mark in row.marks for end in (mark.value, *mark.span)]
        ends += [limit.value for row in self.rows for limit in row.limits or self.limits]
        return self.axis.fit([*ends, 0] if self.has_bars else ends, margin=0 if self.has_bars else 0.06)
