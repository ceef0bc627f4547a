"""One timeline's windows as charts that share an axis: verdicts and alerts, each metric, and the rows."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from mlgate.phrases import counted, figure, listed
from mlgate.report.contents import Contents
from mlgate.report.drawing import Axis, Band, Box, Boxes, Dots, Event, Lane, Line, Plot
from mlgate.report.drawing.axes import DAY
from mlgate.report.drawing.plot import Layer
from mlgate.report.history.columns import ColumnCharts
from mlgate.report.history.figures import MAX_NAME, Bins, Figures, Metric, Tone, Window
from mlgate.report.history.periods import (
    MAX_POINTS,
    Period,
    band,
    between,
    hover,
    line,
    mean,
    merged,
    placed,
    runs,
    steps,
    time_label,
    times_in,
)

MAX_METRICS = 4
MAX_ALERT_LANES = 8
MAX_EVENTS = 12
"""More changes of champion would hide the lines. Their lane still has them all."""
_TIPS = 1_000
"""On a whole page. They are most of its size."""
_ARRIVALS = {"window": "no rows", "labels": "no labels"}
_HOW_IT_FAILS = "A loss fails if it is beyond both the limit and ordinary variation, in one window or over several."
_TONES: dict[Tone, tuple[str, str]] = {
    "pass": ("Passed", "pass s2"),
    "hold": ("Could not tell", "other s3"),
    "warn": ("Warned", "warning"),
    "fail": ("Failed", "fail"),
}


class Episode(NamedTuple):
    """An alert, from the window that opened it to the one that resolved it."""

    name: str
    is_urgent: bool
    since: str
    until: str | None = None

    @classmethod
    def of(cls, check: str, key: str, severity: str, since: str, until: str | None = None) -> Episode:
        """A check's broken columns have an alert of their own, as its key shows."""
        name = "broken data" if "-break" in key else _ARRIVALS.get(check, check[:MAX_NAME])
        return cls(name, severity == "block", since, until)


class Rollout(NamedTuple):
    version: int
    start: float
    end: float | None
    outcome: str


@dataclass(frozen=True)
class History:
    windows: Sequence[Window]
    """Oldest first, and at least one. All have times, or none has."""
    bins: Mapping[str, Bins] = field(default_factory=dict)
    episodes: Sequence[Episode] = ()
    moves: Sequence[tuple[int, Event]] = ()
    """Each version that became champion, as the ledger has it."""
    rollouts: Sequence[Rollout] = ()
    now: float | None = None
    """The axis reaches it, so that silence shows, unless the windows are from long before."""
    report_url: Callable[[str], str] | None = None

    @classmethod
    def of(cls, reports: Iterable[Contents], episodes: Sequence[Episode] = (), up_to: str = "") -> History | None:
        figures = Figures.of(reports)
        windows = until(figures.windows, up_to)
        return cls(windows, figures.bins, episodes) if windows else None

    @property
    def summary(self) -> str:
        tones, count = Counter(window.tone for window in self.windows), len(self.windows)
        found = [f"{tones[tone]:,} {words.lower()}" for tone, (words, _) in reversed(_TONES.items()) if tones[tone]]
        whole = f", {between(self._placed[0].start, self._placed[-1].end)}" if self._is_timed else ""
        return f"{counted(count, 'window')}{whole}: {listed(found)}. {self._longest_gap}".strip()

    @property
    def overview(self) -> Plot:
        verdicts = defaultdict(list)
        for tone, run in runs(self._periods, lambda period: period.worst.tone):
            verdicts[tone].append(Box(run.start, run.end))
        layers = [Boxes(words, verdicts[tone], style) for tone, (words, style) in _TONES.items()]
        lanes = [
            Lane("Windows", [*layers, self._hover(map(_verdict, self._periods))]),
            *self._alerts(),
            *self._versions(),
        ]
        most = max(len(period.windows) for period in self._periods)
        notes = [
            f"Up to {most:,} windows are drawn as one: by their worst verdict, and by their mean figure." * (most > 1),
            "Click a window to open its report." * bool(self.report_url),
        ]
        title = "Verdicts and alerts" if self.episodes else "Verdicts"
        return Plot(title, self._axis, None, lanes=lanes, events=self._events, note=" ".join(filter(None, notes)))

    @property
    def metrics(self) -> list[Plot]:
        """If there are too many, those that failed last."""
        names = self._metric_names
        failed = (name for each in reversed(self.windows) for name, metric in each.metrics.items() if metric.has_failed)
        drawn = [*dict.fromkeys([*failed, *names])][:MAX_METRICS]
        plots = [self._metric(name) for name in names if name in drawn]
        others = f" The reports have {counted(len(names) - len(drawn), 'more metric')}." * (len(names) > len(drawn))
        return [replace(plot, note=_HOW_IT_FAILS + others) if plot is plots[0] else plot for plot in plots]

    @property
    def rows(self) -> Plot:
        bars: dict[bool, list[Box]] = {False: [], True: []}
        ranges = []
        for period in self._periods:
            rows = mean(window.rows for window in period.windows) or 0
            least, most = (mean(window.allowed_rows[end] for window in period.windows) for end in (0, 1))
            bars[any(map(_has_odd_rows, period.windows))].append(Box(period.start, period.end, 0, rows))
            ranges += [] if least is None else [Box(period.start, period.end, least, most)]
        empty = [(each.middle, 0, "", "") for each in self._periods if not all(one.rows for one in each.windows)]
        tips = (counted(round(mean(one.rows for one in each.windows) or 0), "row") for each in self._periods)
        layers: list[Layer] = [
            Boxes("Allowed", ranges, "other s1"),
            Boxes("Rows", bars[False], "main s3"),
            Boxes("Too few or too many", bars[True], "warning"),
            Dots("Empty", empty, "fail"),
            self._hover(tips),
        ]
        return Plot("Rows in a window", self._axis, Axis("Rows", "count", [0]), layers, events=self._events, height=5)

    @cached_property
    def columns(self) -> ColumnCharts:
        return ColumnCharts(self._placed, self.bins, self._axis, self._events, self._url)

    def _metric(self, name: str) -> Plot:
        periods = self._periods
        found = [[each.metrics[name] for each in period.windows if name in each.metrics] for period in periods]
        known = [each for own in found for each in own]
        latest = next((each for each in reversed(known) if each.heading), Metric(heading=name))
        heading = latest.heading + "".join(name.partition(" - ")[1:]) * (latest.heading != name)

        def means(series: str) -> list[float | None]:
            return [mean(getattr(each, series) for each in own) for own in found]

        realised, estimate = means("realised"), means("estimate")
        # `performance` makes one now and then, to find the cause of a loss.
        is_estimated = any(each.estimate is not None and not (each.realised and each.has_failed) for each in known)
        failures = [
            (period.middle, value, "", "")
            for period, own, *values in zip(periods, found, realised, estimate, strict=True)
            if any(each.has_failed for each in own)
            for value in [each for each in values if each is not None][:1]
        ]
        layers: list[Layer] = [
            Band("Normal range", band(periods, means("low"), means("high"))),
            Line("Reference", steps(periods, means("reference")), "reference"),
            Line("Limit", steps(periods, means("limit")), "limit"),
            Line("Estimated without labels", line(periods, estimate) if is_estimated else [], "estimate"),
            Line("Measured", line(periods, realised), has_dots=True),
            Dots("Failed", failures, "fail"),
            self._hover(map(_figures, realised, estimate)),
        ]
        # It spans at least a tenth of the metric, so that noise does not look like a fall.
        middle = mean([*realised, *estimate]) or 0
        upward = Axis(heading, covers=(0.95 * middle, 1.05 * middle))
        title = f"{heading} ({latest.better} is better)" if latest.better else heading
        return Plot(title, self._axis, upward, layers, events=self._events, height=9)

    def _alerts(self) -> list[Lane]:
        places = {window.key: window.position for window in self.windows}
        first, last = self._axis.covers
        lanes: dict[tuple[bool, str], list[Box]] = defaultdict(list)
        for name, is_urgent, since, until in self.episodes:
            start, end = (places.get(key) or next(iter(times_in(key)), first) for key in (since, until or ""))
            end = max(end, start) if until else last
            if start < last and (end > first or until is None):
                told = f"{self._name(since)}, {f'resolved {self._name(until)}' if until else 'still open'}"
                box = Box(max(start, first), min(end, last), tip=f"{name}: opened {told}")
                lanes[is_urgent, name].append(box)
        kept = sorted(lanes, key=lambda key: (not key[0], key[1]))[:MAX_ALERT_LANES]
        styles = {True: ("Urgent alert open", "fail alert"), False: ("Warning open", "warning alert")}
        return [Lane(name, [Boxes(styles[urgent][0], lanes[urgent, name], styles[urgent][1])]) for urgent, name in kept]

    def _versions(self) -> Iterator[Lane]:
        served = [(version, run) for version, run in runs(self._periods, _champion) if version]
        if len({version for version, _ in served}) > MAX_EVENTS or len(self._changes) > MAX_EVENTS:
            boxes = [Box(run.start, run.end, tip=f"Version {version}: {run.label}") for version, run in served]
            yield Lane("Champion", [Boxes("", boxes[::2], "main s2"), Boxes("", boxes[1::2], "main s4")])
        first, last = self._axis.covers
        rollouts = [
            Box(
                max(start, first), end or last, tip=f"Version {version}, from {time_label(start // 60 * 60)}: {outcome}"
            )
            for version, start, end, outcome in self.rollouts
            if self._is_timed and start < last and (end or last) > first
        ]
        if rollouts:
            yield Lane("Rollouts", [Boxes("", rollouts, "main s3")])

    @cached_property
    def _changes(self) -> list[Event]:
        """Where the ledger cannot place a change of champion, the first window of the new one does."""
        first, last = self._axis.covers
        moves = [(version, move) for version, move in self.moves if self._is_timed and first < move.at <= last]
        served = [period for period in self._placed if _champion(period)]
        changes = [
            Event(period.start, f"v{version}", f"The first window of version {version}")
            for before, period in pairwise(served)
            if (version := _champion(period)) != _champion(before) and version not in dict(moves)
        ]
        return sorted([*changes, *(move for _, move in moves)])

    @cached_property
    def _events(self) -> list[Event]:
        """Of labels that would overlap, the later stays."""
        first, last = self._axis.covers
        changes = self._changes if len(self._changes) <= MAX_EVENTS else []
        return [
            each if later.at - each.at > (last - first) / 14 else each._replace(label="")
            for each, later in pairwise([*changes, Event(math.inf, "")])
        ]

    def _hover(self, tips: Iterable[str]) -> Boxes:
        return hover(self._periods, tips, self._url)

    def _url(self, period: Period) -> str:
        return self.report_url(period.worst.run_id) if self.report_url else ""

    def _name(self, key: str) -> str:
        return time_label(times[0]) if (times := times_in(key)) else f"in window {key[:40]}"

    @property
    def _longest_gap(self) -> str:
        gaps = [(before.end, period.start) for before, period in pairwise(self._placed) if period.follows_a_gap]
        if not (gaps and self._is_timed):
            return ""
        longest = between(*max(gaps, key=lambda gap: gap[1] - gap[0]))
        return f"Not monitored: {longest}{f', the longest of {len(gaps):,} gaps' * (len(gaps) > 1)}."

    @cached_property
    def _metric_names(self) -> list[str]:
        return list(dict.fromkeys(name for window in reversed(self.windows) for name in window.metrics))

    @cached_property
    def _axis(self) -> Axis:
        first, last = self._placed[0].start, self._placed[-1].end
        if not self._is_timed:
            return Axis("Window", "count", (first, last))
        is_recent = self.now is not None and last < self.now < last + max(last - first, 7 * DAY)
        return Axis("Time", "time", (first, self.now if self.now and is_recent else last))

    @cached_property
    def _periods(self) -> Sequence[Period]:
        return merged(self._placed, min(MAX_POINTS, _TIPS // (2 + len(self._metric_names[:MAX_METRICS]))))

    @cached_property
    def _placed(self) -> list[Period]:
        return placed(self.windows)

    @cached_property
    def _is_timed(self) -> bool:
        return bool(times_in(self.windows[0].key))


def until(windows: Iterable[Window], key: str = "") -> list[Window]:
    """In order, up to the one of that name or else the last. Those with times and those without share no axis."""
    ordered = sorted(windows, key=lambda window: window.position)
    last = next((window for window in ordered if window.key == key), ordered[-1] if ordered else None)
    if last is None:
        return []
    is_timed = bool(times_in(last.key))
    return [each for each in ordered if each.position <= last.position and bool(times_in(each.key)) == is_timed]


def _champion(period: Period) -> int | None:
    return period.windows[-1].champion


def _has_odd_rows(window: Window) -> bool:
    least, most = window.allowed_rows
    return least is not None and most is not None and not least <= window.rows <= most


def _verdict(period: Period) -> str:
    worst = period.worst
    problems = f" ({listed((name[:30] for name in worst.problems), most=3)})" if worst.problems else ""
    return _TONES[worst.tone][0].lower() + problems


def _figures(realised: float | None, estimate: float | None) -> str:
    if realised is not None:
        return figure(realised)
    return "not measured" if estimate is None else f"{figure(estimate)}, estimated"
