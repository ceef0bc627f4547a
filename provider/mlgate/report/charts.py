"""Charts of findings, as plain figures that the templates draw. Places are percentages, so a chart fits any width."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mlgate.charts import Chart, Group, Importances, Performance, Progress, Reliability, Shares, Span
from mlgate.judge import Finding
from mlgate.phrases import counted, percent

MAX_GROUPS = 24
MAX_GROUP_CHARTS = 4
MAX_LOOKS = 15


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


@dataclass(frozen=True)
class PairedBars:
    rows: Sequence[tuple[str, float, float]]
    names: tuple[str, str]

    @property
    def scale(self) -> Scale:
        return Scale(0, max([1e-9, *(value for _, *pair in self.rows for value in pair)]))


def paired_bars(chart: Chart | None) -> PairedBars | None:
    match chart:
        case Shares():
            return PairedBars([*zip(chart.bins, chart.reference, chart.window, strict=False)], ("Reference", "Window"))
        case Reliability():
            bands = [f"{percent(share)} of rows" for share in chart.share]
            return PairedBars([*zip(bands, chart.probability, chart.rate, strict=True)], ("Predicted", "Observed"))
    return None


def intervals_of(finding: Finding, chart: Chart | None) -> list[Intervals]:
    """A gain or another estimate against its threshold, a window's metric beside the reference's, or importances."""
    match chart:
        case Performance():
            marks = [Mark("Reference", chart.reference, chart.reference_interval)]
            if chart.estimate is not None:
                marks.append(Mark("Estimate", chart.estimate, chart.estimate_interval))
            if chart.realised is not None:
                marks.append(Mark("Realised", chart.realised, chart.realised_interval, finding.status))
            return [Intervals(marks)]
        case Progress():
            looks = chart.looks[:: -math.ceil(len(chart.looks) / MAX_LOOKS)][::-1]
            marks = [
                Mark(counted(units, chart.unit), value, (low, high), finding.status if units == looks[-1][0] else "")
                for units, value, low, high in looks
                if value is not None
            ]
            figure = "gain" if finding.check.startswith("beats_") else "estimate"
            return [Intervals(marks, f"The {figure} so far, with its interval", finding.threshold)]
        case Importances():
            both = {"candidate's importance": chart.shares, "champion's": chart.champion_shares}
            bars = {whose: [Mark(name, round(share, 3)) for name, share in both[whose].items()] for whose in both}
            return [Intervals(marks, f"Share of the {whose}", bars=True) for whose, marks in bars.items() if marks]
    if finding.kind not in ("claim", "guard") or finding.value is None or isinstance(chart, Group):
        return []
    label = "Gain" if finding.check.startswith("beats_") else "Estimate"
    mark = Mark(label, finding.value, finding.interval or (None, None), finding.status)
    return [Intervals([mark], limit=finding.threshold)]


def groups_of(findings: Iterable[Finding]) -> list[Intervals]:
    """One check's groups side by side, for each metric. If there are too many, the first are drawn."""
    groups = [(finding, group) for finding in findings if isinstance(group := finding.chart, Group)]
    charts = []
    for metric in list(dict.fromkeys(group.metric for _, group in groups))[:MAX_GROUP_CHARTS]:
        marks = []
        for finding, group in groups:
            if group.metric == metric and group.in_group is not None:
                marks.append(Mark(finding.subject or "", group.in_group, group.group_interval, finding.status))
            elif (value := group.figures.get(metric)) is not None:
                marks.append(Mark(finding.subject or "", value))
        some = f" ({MAX_GROUPS} of {len(marks):,} groups)" if len(marks) > MAX_GROUPS else ""
        drawn = sorted(marks[:MAX_GROUPS], key=lambda mark: (mark.label.count("="), mark.label))
        charts.append(Intervals(drawn, f"The {metric} by group{some}", bars=True))
    return [chart for chart in charts if chart.marks]
