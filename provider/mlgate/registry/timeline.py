"""A model's windows, of monitoring or of a rollout: one MLflow run for each window, however often it is judged."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice

from mlgate.errors import MissingError, UsageError
from mlgate.judge import Finding
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.digest import as_tags
from mlgate.registry.names import Parts, metric_names
from mlgate.registry.runs import StoredReport, find_runs, finish_run, get_run, log_on_run, save_report, stored_report
from mlgate.report import Report
from mlgate.report.history.figures import Figures, for_mlflow, metrics_of

FORMAT = 1
MAX_METRICS = 200
"""Each search for windows fetches all their metrics."""
MAX_WINDOWS = 1000
"""As many as one search returns on every kind of server."""
BY_HAND = " by hand"
"""After a timeline's name, the one that has its windows without a name."""
_POSITION = "metrics.window_position"


class Timeline:
    """Every search is ordered and cut by the server, so the 1,000th window costs what the 20th does."""

    def __init__(self, registry: Registry, model: str, name: str = "main", stage: str = "monitor") -> None:
        self._registry = registry
        self.name = name
        self._tags = {"model": model, "timeline": name, "stage": stage}

    def newest(self, count: int, *, before: float | None = None) -> list[StoredReport]:
        where = [] if before is None else [f"{_POSITION} < {before:.6f}"]
        return _search(self._registry, self._tags, count, where)

    def following(self, count: int, position: float) -> list[StoredReport]:
        # The filter rounds the position.
        return _search(self._registry, self._tags, count, [f"{_POSITION} > {position + 1e-5:.6f}"], f"{_POSITION} ASC")

    def find(self, key: str, claims: Mapping[str, str] = {}) -> StoredReport | None:
        """`claims` has the runs of the latest windows by their `names`. A search may not find those yet."""
        return self._find("window_hash", key, claims)

    def find_file(self, stamp: str, claims: Mapping[str, str] = {}) -> StoredReport | None:
        return self._find("file", stamp, claims)

    def names(self, *keys_and_stamps: str | None) -> list[str]:
        return [hashed(f"{self._tags['timeline']}/{text}")[:12] for text in keys_and_stamps if text]

    def _find(self, tag: str, text: str, claims: Mapping[str, str]) -> StoredReport | None:
        if run_id := claims.get(self.names(text)[0]):
            with suppress(MissingError):
                run = get_run(self._registry, run_id)
                if run.info.lifecycle_stage == "active":
                    return stored_report(run)
        return next(iter(_search(self._registry, self._tags | {tag: hashed(text)}, 1)), None)

    def awaiting_labels(self, count: int, now: datetime) -> list[StoredReport]:
        """Windows whose labels are due, those that have waited longest for a look first."""
        due = "metrics.labels_due"
        where = [f"{due} > 0", f"{due} <= {now.timestamp():.6f}"]
        return _search(self._registry, self._tags, count, where, f"{due} ASC")

    def had_labels_since(self, moment: datetime) -> bool:
        where = ["metrics.labelled > 0", f"metrics.judged_at > {moment.timestamp():.6f}"]
        return bool(_search(self._registry, self._tags, 1, where))

    def record(
        self,
        report: Report,
        actor: Actor,
        run_id: str | None = None,
        *,
        labels_due: datetime | None,
        stamp: str | None = None,
        tags: Mapping[str, str] = {},
        shown: bool = True,
    ) -> str:
        """In a new run, or over the one in `run_id`. Unless it is `shown`, no search finds it before `show`."""
        assert report.window
        own = {"format": str(FORMAT), "timeline": self._tags["timeline"], "window_hash": hashed(report.window.key)}
        if stamp:
            own["file"] = hashed(stamp)
        if self._tags["stage"] == "monitor":
            own |= as_tags(Figures.of([report]))
        metrics = {
            **_figures(report.findings),
            **for_mlflow(metrics_of(report)),
            "window_position": report.window.position,
            "labels_due": labels_due.timestamp() if labels_due else 0,
            "labelled": report.labels.count if report.labels else 0,
            "judged_at": time.time(),
            "rows": report.data.rows,
            "problems": sum(finding.is_problem for finding in report.findings),
        }
        own |= tags
        return save_report(self._registry, report, actor, tags=own, metrics=metrics, run_id=run_id, finish=shown)

    def show(self, run_id: str) -> None:
        finish_run(self._registry, run_id)

    def look_again(self, stored: StoredReport, labels_due: datetime | None) -> None:
        """Send a window to the back of the line for labels or, with None, out of it."""
        log_on_run(self._registry, stored.run_id, metrics={"labels_due": labels_due.timestamp() if labels_due else 0})


def newest_windows(registry: Registry, model: str, *, count: int = MAX_WINDOWS, **tags: str) -> list[StoredReport]:
    """A model's windows with these tags, on any of its timelines, the latest first."""
    return _search(registry, {"model": model, **tags}, count)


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
    figures: dict[Parts, float] = {
        (finding.name or finding.check, finding.subject): finding.value
        for finding in valued
        if finding.value is not None
    }
    return {name: figures[parts] for parts, name in islice(metric_names(figures).items(), MAX_METRICS)}


def hashed(text: str) -> str:
    # MLflow's filters cannot quote every text.
    return hashlib.sha256(text.encode()).hexdigest()[:24]
