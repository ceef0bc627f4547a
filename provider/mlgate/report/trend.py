"""Performance over time: the estimate, the realised value and the alerts, window by window."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from mlgate.charts import Performance
from mlgate.report.charts import Scale
from mlgate.report.contents import Contents

SERIES = ("reference", "estimate", "realised")
MAX_PLOTS = 4
MAX_DOTS = 60
_PREFIX = "over_time/"


def figures_over_time(report: Contents) -> dict[str, float]:
    """What a window adds to the chart, under names that MLflow takes as metrics."""
    figures: dict[str, float] = {}
    titles: dict[tuple[str | None, str], str] = {}
    for finding in report.findings:
        if isinstance(known := finding.chart, Performance):
            # The same metric on another segment has another profile, and gets a plot of its own.
            key = finding.subject, str(finding.scope.profile)
            title = _plain(finding.subject or finding.check)
            if title in titles.values():
                title += f" - {_plain(finding.name or str(len(titles) + 1))}"
            title = titles.setdefault(key, title)
            values = {series: getattr(known, series) for series in SERIES}
            figures |= {f"{_PREFIX}{title}/{series}": value for series, value in values.items() if value is not None}
    return figures


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]+", " ", name).strip()[:80] or "metric"


@dataclass(frozen=True)
class Point:
    """One window."""

    window: str
    figures: Mapping[str, float]
    blocks: bool
    problems: int
    url: str = ""

    @classmethod
    def of(cls, report: Contents) -> Point:
        assert report.window
        problems = sum(finding.is_problem for finding in report.findings)
        return cls(report.window.key, figures_over_time(report), report.verdict == "fail", problems)


@dataclass(frozen=True)
class Plot:
    title: str
    places: Sequence[float]
    series: Mapping[str, Sequence[float | None]]

    @cached_property
    def scale(self) -> Scale:
        """It spans at least a tenth of the metric, so that noise does not look like a fall."""
        known = [value for values in self.series.values() for value in values if value is not None]
        middle = (min(known) + max(known)) / 2
        return Scale.around([*known, 0.95 * middle, 1.05 * middle], margin=0.12)

    def stretches(self, series: str) -> list[list[tuple[float, float]]]:
        """The line's places from the top left. It breaks where a window has no value."""
        pairs = zip(self.places, self.series[series], strict=True)
        spots = [None if value is None else (x, round(100 - self.scale(value), 2)) for x, value in pairs]
        return [list(filter(None, stretch)) for known, stretch in groupby(spots, key=bool) if known]

    def dots(self, series: str) -> list[tuple[float, float]]:
        few = len(self.places) <= MAX_DOTS
        return [spot for stretch in self.stretches(series) if few or len(stretch) == 1 for spot in stretch]


@dataclass(frozen=True)
class Trend:
    points: Sequence[Point]
    """Oldest first."""

    @classmethod
    def up_to(cls, report: Contents, history: Iterable[Contents]) -> Trend | None:
        """Of two reports on one window, the later in `history` counts."""
        if report.window is None:
            return None
        windows = {each.window.key: (each.window.position, each) for each in (*history, report) if each.window}
        ordered = sorted(windows.values(), key=lambda placed: placed[0])
        return cls([Point.of(each) for position, each in ordered if position <= report.window.position])

    @cached_property
    def places(self) -> list[float]:
        across = Scale.around([0, len(self.points) - 1], margin=0.03)
        return [across(index) for index in range(len(self.points))]

    @property
    def alerts(self) -> list[tuple[float, Point]]:
        return [(place, point) for place, point in zip(self.places, self.points, strict=True) if point.problems]

    @cached_property
    def plots(self) -> list[Plot]:
        names = (name for point in reversed(self.points) for name in sorted(point.figures) if name.startswith(_PREFIX))
        titles = list(dict.fromkeys(name.split("/")[1] for name in names))[:MAX_PLOTS]
        return [
            Plot(title, self.places, {series: self._values(title, series) for series in SERIES}) for title in titles
        ]

    def _values(self, title: str, series: str) -> list[float | None]:
        return [point.figures.get(f"{_PREFIX}{title}/{series}") for point in self.points]
