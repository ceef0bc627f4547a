"""A model's monitoring history: one MLflow run for each window, however often it is judged."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import islice

from mlgate.errors import UsageError
from mlgate.judge import Finding
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.runs import RUNS_PER_PAGE, StoredReport, find_runs, save_report, stored_report
from mlgate.report import Report
from mlgate.report.trend import figures_over_time

FORMAT = 1
MAX_METRICS = 200
_POSITION = "metrics.window_position"


class Timeline:
    """Every search is ordered and cut by the server, so the 1,000th window costs what the 20th does."""

    def __init__(self, registry: Registry, model: str, name: str = "main") -> None:
        self._registry = registry
        self._tags = {"kind": "report", "stage": "monitor", "model": model, "timeline": name}

    def newest(self, count: int, *, before: float | None = None) -> list[StoredReport]:
        where = [] if before is None else [f"{_POSITION} < {before:.6f}"]
        return self._search(count, where=where, order_by=[f"{_POSITION} DESC"])

    def find(self, key: str) -> StoredReport | None:
        return next(iter(self._search(1, tags={"window_hash": _hashed(key)})), None)

    def find_file(self, stamp: str) -> StoredReport | None:
        return next(iter(self._search(1, tags={"file": _hashed(stamp)})), None)

    def awaiting_labels(self, count: int, now: datetime) -> list[StoredReport]:
        """Windows whose labels are due, those that have waited longest for a look first."""
        due = "metrics.labels_due"
        where = [f"{due} > 0", f"{due} <= {now.timestamp():.6f}"]
        return self._search(count, where=where, order_by=[f"{due} ASC"])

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

    def _search(
        self, count: int, *, tags: Mapping[str, str] = {}, where: Sequence[str] = (), order_by: Sequence[str] = ()
    ) -> list[StoredReport]:
        size = min(count, RUNS_PER_PAGE * 5)
        runs = find_runs(self._registry, {**self._tags, **tags}, where=where, order_by=order_by, page_size=size)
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
