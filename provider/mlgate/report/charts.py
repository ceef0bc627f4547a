"""Charts of findings, as plain figures that the templates draw. Places are percentages, so a chart fits any width."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mlgate.judge import Finding
from mlgate.phrases import percent

MAX_GROUPS = 24
MAX_GROUP_CHARTS = 4

Span = tuple[float | None, float | None]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float | None], margin: float = 0.08) -> Scale:
        known = [value for value in values if value is not None] or [0.0]
        low, high = min(known), max(known)
        room = (high - low or abs(high) or 1) * margin
        return cls(low - room, high + room)

    def __call__(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> list[float]:
        """Two to five round values."""
        least = (self.high - self.low) / 5
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= least)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [count * step for count in counts]


@dataclass(frozen=True)
class Mark:
    """A figure and its interval. An end of None is not known."""

    label: str
    value: float
    span: Span = (None, None)
    status: str = ""


@dataclass(frozen=True)
class Intervals:
    """Figures on one axis: as points against a limit, or as bars from zero."""

    marks: Sequence[Mark]
    title: str = ""
    limit: float | None = None
    bars: bool = False

    @property
    def scale(self) -> Scale:
        ends = [end for mark in self.marks for end in (mark.value, *mark.span)]
        return Scale.around([*ends, 0.0], margin=0.02) if self.bars else Scale.around([*ends, self.limit])


class _Details(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @classmethod
    def read(cls, details: Any) -> Self | None:
        """A user's own check may use the same keys for something else, and then gets no chart."""
        try:
            return cls.model_validate(details)
        except ValidationError:
            return None


class Shares(_Details):
    """A column's distribution in the reference and in the window."""

    bins: list[str]
    reference: list[float]
    window: list[float]
    names: tuple[str, str] = ("Reference", "Window")

    @property
    def rows(self) -> list[tuple[str, float, float]]:
        return list(zip(self.bins, self.reference, self.window, strict=False))

    @property
    def scale(self) -> Scale:
        return Scale(0, max([*self.reference, *self.window, 1e-9]))


class Performance(_Details):
    """A metric in the reference, as the window's inputs lead one to expect, and on the window's labels."""

    reference: float
    reference_interval: Span
    estimate: float | None = None
    estimate_interval: Span = (None, None)
    realised: float | None = None
    realised_interval: Span = (None, None)


class _Reliability(_Details):
    """For each band of scores: the mean score, how often the outcome followed, and its share of the rows."""

    probability: list[float]
    rate: list[float]
    share: list[float]


class _Group(_Details):
    metric: str
    in_group: float
    group_interval: Span = (None, None)
    figures: dict[str, float | None] = {}


def shares_of(finding: Finding) -> Shares | None:
    if not finding.is_problem:
        return None
    chart = finding.details.get("chart")
    if bands := _Reliability.read(chart):
        bins = [f"{percent(share)} of rows" for share in bands.share]
        return Shares(bins=bins, reference=bands.probability, window=bands.rate, names=("Predicted", "Observed"))
    return Shares.read(chart)


def intervals_of(finding: Finding) -> list[Intervals]:
    """A gain or another estimate against its threshold, or a window's metric beside the reference's."""
    if known := Performance.read(finding.details):
        marks = [Mark("Reference", known.reference, known.reference_interval)]
        if known.estimate is not None:
            marks.append(Mark("Estimate", known.estimate, known.estimate_interval))
        if known.realised is not None:
            marks.append(Mark("Realised", known.realised, known.realised_interval, finding.status))
        return [Intervals(marks)]
    if finding.kind not in ("claim", "guard") or finding.value is None or _Group.read(finding.details):
        return []
    label = "Gain" if finding.check.startswith("beats_") else "Estimate"
    mark = Mark(label, finding.value, finding.interval or (None, None), finding.status)
    return [Intervals([mark], limit=finding.threshold)]


def groups_of(findings: Iterable[Finding]) -> list[Intervals]:
    """One check's groups side by side, for each metric. If there are too many, the first are drawn."""
    groups = [(finding, group) for finding in findings if (group := _Group.read(finding.details))]
    charts = []
    for metric in list(dict.fromkeys(group.metric for _, group in groups))[:MAX_GROUP_CHARTS]:
        marks = []
        for finding, group in groups:
            if group.metric == metric:
                marks.append(Mark(finding.subject or "", group.in_group, group.group_interval, finding.status))
            elif (value := group.figures.get(metric)) is not None:
                marks.append(Mark(finding.subject or "", value))
        some = f" ({MAX_GROUPS} of {len(marks):,} groups)" if len(marks) > MAX_GROUPS else ""
        drawn = sorted(marks[:MAX_GROUPS], key=lambda mark: (mark.label.count("="), mark.label))
        charts.append(Intervals(drawn, f"The {metric} by group{some}", bars=True))
    return charts
