"""The little of each window's report that the charts need. It is stored, so fields may only be added, with defaults."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple, TypeVar

from pydantic import BaseModel

from mlgate.charts import Performance, RowCount, Shares, Span
from mlgate.judge import Finding
from mlgate.phrases import cut, significant
from mlgate.report.contents import Contents

MAX_COLUMNS = 100
"""Of a wider table, a window keeps those that fail, and then those that the model relies on most."""
MAX_METRICS = 12
MAX_PROBLEMS = 8
MAX_NAME = 100
MAX_REASON = 160
_SERIES = ("reference", "estimate", "realised")
_OVER_TIME = "over_time"
_ON_COLUMNS = ("feature_drift", "prediction_drift", "label_drift")

T = TypeVar("T")
Tone = Literal["pass", "hold", "warn", "fail"]
Condition = Literal["sound", "drifted", "broken"]


class Metric(NamedTuple):
    reference: float | None = None
    estimate: float | None = None
    realised: float | None = None
    limit: float | None = None
    low: float | None = None
    high: float | None = None
    """With `low`, the normal range."""
    has_failed: bool = False
    heading: str = ""
    better: str = ""


class Bins(NamedTuple):
    """How a column was counted. Many windows share one."""

    aspect: str
    names: tuple[str, ...]
    edges: tuple[float, ...]
    reference: tuple[float, ...]


class Column(NamedTuple):
    shift: float | None
    condition: Condition = "sound"
    limit: float | None = None
    bins: str = ""
    thousandths: str = ""
    """Of the rows, in each bin. As text, a long history is read several times faster."""


class Window(NamedTuple):
    key: str
    position: float
    tone: Tone
    rows: int
    allowed_rows: Span = (None, None)
    problems: tuple[str, ...] = ()
    """The checks that failed, or could not run."""
    reason: str = ""
    metrics: dict[str, Metric] = {}  # noqa: RUF012
    columns: dict[str, Column] = {}  # noqa: RUF012
    run_id: str = ""
    timeline: str = "main"
    champion: int | None = None
    dag_id: str | None = None
    stored: int = 0
    """When it last was, in milliseconds."""


class Figures(BaseModel, defer_build=True):
    windows: list[Window] = []
    bins: dict[str, Bins] = {}

    @classmethod
    def of(cls, reports: Iterable[Contents]) -> Figures:
        """Of two reports on one window, the later counts."""
        figures = cls()
        latest = {report.window.key: report for report in reports if report.window}
        figures.windows = [figures._window(report) for report in latest.values()]
        return figures

    def _window(self, report: Contents) -> Window:
        assert report.window
        problems = tuple(dict.fromkeys(_name(each) for each in report.findings if each.is_problem))
        counts = (each.chart for each in report.findings if each.check == "volume" and each.value == report.data.rows)
        whole = next((each.allowed for each in counts if isinstance(each, RowCount)), (None, None))
        return Window(
            key=report.window.key,
            position=report.window.position,
            tone=tone_of(report.verdict, len(problems)),
            rows=report.data.rows,
            allowed_rows=whole,
            problems=problems[:MAX_PROBLEMS],
            reason=cut(
                next((each.message for each in report.findings_by_urgency() if each.is_problem), report.reason),
                MAX_REASON,
            ),
            metrics=_gravest(metrics_of(report), lambda each: each.has_failed, MAX_METRICS),
            columns=self._columns(report),
        )

    def _columns(self, report: Contents) -> dict[str, Column]:
        named: dict[str, Finding] = {}
        for finding in report.findings:
            if finding.check in _ON_COLUMNS and finding.subject and finding.status != "skipped":
                name = finding.subject[:MAX_NAME]
                named.setdefault(f"{name} ({_name(finding)})" if name in named else name, finding)
        kept = _gravest(named, lambda each: each.is_problem, MAX_COLUMNS)
        return {name: self._column(finding) for name, finding in kept.items()}

    def _column(self, finding: Finding) -> Column:
        if finding.status == "error" or finding.details.get("broken"):
            column = Column(None, "broken")
        else:
            condition: Condition = "drifted" if finding.status == "fail" else "sound"
            column = Column(_short(finding.value), condition, _short(finding.threshold))
        if not isinstance(shares := finding.chart, Shares):
            return column
        aspect = str(finding.details.get("aspect", "value"))
        bins = Bins(aspect, tuple(shares.bins), tuple(shares.edges), tuple(shares.reference))
        self.bins[key := hashlib.sha256(repr(bins).encode()).hexdigest()[:8]] = bins
        return column._replace(bins=key, thousandths=" ".join(str(round(1000 * each)) for each in shares.window))


def tone_of(verdict: Literal["pass", "hold", "fail"], problems: float) -> Tone:
    return "warn" if problems and verdict != "fail" else verdict


def metrics_of(report: Contents) -> dict[str, Metric]:
    """A metric's estimate and its realised value come from two checks, and share a chart."""
    metrics: dict[str, Metric] = {}
    titles: dict[tuple[str | None, str | None], str] = {}
    for finding in report.findings:
        if isinstance(chart := finding.chart, Performance):
            figures = chart.reference, chart.estimate, chart.realised, chart.limit, *chart.normal
            heading = f"{chart.heading} for {finding.scope.each}" if finding.scope.each else chart.heading
            found = Metric._make([*map(_short, figures), finding.status == "fail", heading[:MAX_NAME], chart.better])
        elif finding.check == "performance" and finding.value is not None:
            found = Metric(realised=_short(finding.value))
        else:
            continue
        # The same metric on another segment has another profile, and gets a chart of its own.
        key, title = (finding.subject, finding.scope.profile), _plain(finding.subject or finding.check)
        if title in titles.values():
            title += f" - {_plain(finding.name or str(len(titles) + 1))}"
        title = titles.setdefault(key, title)
        if known := metrics.get(title):
            first, second = (known, found) if found.realised is None else (found, known)
            merged = Metric._make(other if own is None else own for own, other in zip(first, second, strict=True))
            found = merged._replace(has_failed=first.has_failed or second.has_failed)
        metrics[title] = found
    return metrics


def for_mlflow(metrics: Mapping[str, Metric]) -> dict[str, float]:
    """Under names that MLflow takes for metrics, so that its own pages can draw them."""
    values = {
        f"{_OVER_TIME}/{title}/{series}": getattr(metrics[title], series) for title in metrics for series in _SERIES
    }
    return {name: value for name, value in values.items() if value is not None}


def from_mlflow(values: Mapping[str, float]) -> tuple[dict[str, Metric], dict[str, Column]]:
    """All that can be drawn of a window from the first release, which kept nothing else outside its report."""
    metrics, columns = dict[str, Metric](), dict[str, Column]()
    for name, value in sorted(values.items()):
        family, _, subject = name.partition("/")
        if family == _OVER_TIME:
            title = subject.partition("/")[0]
            reference, estimate, realised = (values.get(f"{_OVER_TIME}/{title}/{series}") for series in _SERIES)
            metrics[title] = Metric(reference, estimate, realised)
        elif family in _ON_COLUMNS and subject and len(columns) < MAX_COLUMNS:
            columns[subject] = Column(_short(value))
    return metrics, columns


def _gravest(named: Mapping[str, T], has_failed: Callable[[T], bool], most: int) -> dict[str, T]:
    """Those that failed and then the first, in the order given."""
    kept = set(sorted(named, key=lambda name: not has_failed(named[name]))[:most])
    return {name: each for name, each in named.items() if name in kept}


def _name(finding: Finding) -> str:
    return (finding.name or finding.check)[:MAX_NAME]


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]+", " ", name).strip()[:80] or "metric"


def _short(value: float | None) -> float | None:
    return None if value is None else significant(value, 6)
