"""A model's monitoring history: one MLflow run for each window, however often it is judged."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from itertools import islice

from mlgate.errors import UsageError
from mlgate.judge import Finding
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.runs import StoredReport, find_runs, save_report, stored_report
from mlgate.report import Report
from mlgate.report.trend import Point, Trend, figures_over_time

FORMAT = 1
MAX_METRICS = 200
"""Each search for windows fetches all their metrics."""
MAX_WINDOWS = 1000
"""As many as one search returns on every kind of server, and more than a chart can show."""
_POSITION = "metrics.window_position"


class Timeline:
    """Every search is ordered and cut by the server, so the 1,000th window costs what the 20th does."""

    def __init__(self, registry: Registry, model: str, name: str = "main") -> None:
        self._registry = registry
        self._tags = {"model": model, "timeline": name}

    def newest(self, count: int, *, before: float | None = None) -> list[StoredReport]:
        where = [] if before is None else [f"{_POSITION} < {before:.6f}"]
        return _search(self._registry, self._tags, count, where)

    def find(self, key: str) -> StoredReport | None:
        return next(iter(_search(self._registry, self._tags | {"window_hash": _hashed(key)}, 1)), None)

    def find_file(self, stamp: str) -> StoredReport | None:
        return next(iter(_search(self._registry, self._tags | {"file": _hashed(stamp)}, 1)), None)

    def awaiting_labels(self, count: int, now: datetime) -> list[StoredReport]:
        """Windows whose labels are due, those that have waited longest for a look first."""
        due = "metrics.labels_due"
        where = [f"{due} > 0", f"{due} <= {now.timestamp():.6f}"]
        return _search(self._registry, self._tags, count, where, f"{due} ASC")

    def record(
        self,
        report: Report,
        actor: Actor,
        *,
        labels_due: datetime | None,
        stamp: str | None = None,
        tags: Mapping[str, str] = {},
    ) -> str:
        assert report.window
        own = {"format": str(FORMAT), "timeline": self._tags["timeline"], "window_hash": _hashed(report.window.key)}
        if stamp:
            own["file"] = _hashed(stamp)
        metrics = {
            **_figures(report.findings),
            **figures_over_time(report),
            "window_position": report.window.position,
            "labels_due": labels_due.timestamp() if labels_due else 0,
            "rows": report.data.rows,
            "problems": sum(finding.is_problem for finding in report.findings),
        }
        earlier = self.find(report.window.key)
        run_id = earlier.run_id if earlier else None
        return save_report(self._registry, report, actor, tags={**tags, **own}, metrics=metrics, run_id=run_id)


def newest_windows(
    registry: Registry, model: str, *, count: int = MAX_WINDOWS, up_to: StoredReport | None = None, **tags: str
) -> list[StoredReport]:
    """A model's windows with these tags, on any of its timelines, the latest first."""
    # The filter rounds the position, so it must reach a little further.
    where = [f"{_POSITION} <= {up_to.metrics['window_position'] + 1e-5:.6f}"] if up_to else []
    return _search(registry, {"model": model, **tags}, count, where)


def trends(windows: Sequence[StoredReport], url_of: Callable[[str], str] | None = None) -> dict[str, Trend]:
    """A chart for each timeline, from windows that come the latest first."""
    points: dict[str, list[Point]] = defaultdict(list)
    for stored in reversed(windows):
        url = url_of(stored.run_id) if url_of else ""
        point = Point(
            stored.window or "", stored.metrics, stored.verdict == "fail", int(stored.metrics["problems"]), url
        )
        points[stored.tags["timeline"]].append(point)
    return {timeline: Trend(points[timeline]) for timeline in sorted(points)}


def _search(
    registry: Registry, tags: Mapping[str, str], count: int, where: Sequence[str] = (), order: str = f"{_POSITION} DESC"
) -> list[StoredReport]:
    tags = {"kind": "report", "stage": "monitor", **tags}
    runs = find_runs(registry, tags, where=where, order_by=[order], page_size=count)
    found = [stored_report(run) for run in islice(runs, count)]
    if (written_in := max((int(stored.tags.get("format", 1)) for stored in found), default=FORMAT)) > FORMAT:
        raise UsageError(f"The stored windows have format {written_in}, which needs a newer mlgate.")
    return found


def _figures(findings: Sequence[Finding]) -> dict[str, float]:
    """Each finding's value, as `check/subject`. On a wide table, the columns that drifted least are left out."""
    valued = sorted(findings, key=lambda finding: (finding.check == "feature_drift", -abs(finding.value or 0)))
    figures = {_metric_name(finding): finding.value for finding in valued if finding.value is not None}
    return dict(islice(figures.items(), MAX_METRICS))


def _metric_name(finding: Finding) -> str:
    # MLflow refuses most signs in a metric's name.
    parts = (finding.name or finding.check, finding.subject)
    return "/".join(re.sub(r"[^\w-]", "_", part, flags=re.ASCII)[:100] for part in parts if part)


def _hashed(text: str) -> str:
    # MLflow's filters cannot quote every text.
    return hashlib.sha256(text.encode()).hexdigest()[:24]
