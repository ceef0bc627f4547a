"""Monitor a registered model: judge a window against its champion's profile, record it, and keep its alerts."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import polars as pl

from mlgate.checks.window import MonitorCheck
from mlgate.errors import MlgateError
from mlgate.judge import judge
from mlgate.measurements import Errored
from mlgate.policy import Policy
from mlgate.profiles import Profile
from mlgate.profiles.times import in_utc
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.models import open_version
from mlgate.registry.problems import ProblemStore
from mlgate.registry.runs import StoredReport, load_report
from mlgate.registry.timeline import Timeline
from mlgate.report import Report, WindowSummary
from mlgate.tables.sources import location_of
from mlgate.workflows.monitor import monitor
from mlgate.workflows.profile import as_profile
from mlgate.workflows.recorded.alerts import Alerts
from mlgate.workflows.recorded.champions import Champion, NoProfileError, champion
from mlgate.workflows.windows import HISTORY, WindowLike, awaits_labels, name_window

log = logging.getLogger(__name__)

MAX_MATURED = 32
"""How many earlier windows one run looks at again. The rest take their turn in later runs."""
MAX_LOCATION_LENGTH = 5000
"""MLflow cuts a longer tag short without a word, and half a query is another query."""

# Each kind of store has its own name for these.
_SIGNS_OF_CHANGE = ("ETag", "etag", "mtime", "last_modified", "Last-Modified", "created")
# In Azure's addresses, what comes before the @ is the container.
_MAY_HOLD_A_CREDENTIAL = re.compile(r"://.*\?|^(?!(abfs|wasb)s?://[\w-]+@[^@]*$).*://.*@", re.DOTALL)


@dataclass(frozen=True)
class Monitored:
    report: Report
    run_id: str
    matured: list[Report]
    """Earlier windows, judged again because their labels were due."""
    alerts: Alerts | None
    """None for a window in the past, which is only recorded."""


@dataclass
class Monitoring:
    registry: Registry
    policy: Policy
    _: KW_ONLY
    labels: Any = None
    reference: Any = None
    timeline: str = "main"
    actor: Actor = field(default_factory=Actor)
    locate: Callable[[Any], Any] = lambda location: location
    """From a location to what `open_table` takes, with the caller's credentials."""
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        self._checks = cast(tuple[MonitorCheck, ...], self.policy.checks("monitor"))
        self._windows = Timeline(self.registry, self.policy.registered_model, self.timeline)
        self._reports: dict[str, Report] = {}
        self._profiles: dict[int, Profile] = {}

    def run(
        self, data: Any, window: WindowLike = None, *, backfill: bool = False, scheduled: bool = False
    ) -> Monitored:
        """Judge and record a window. Each `scheduled` run expects rows that no other has seen."""
        newest = self._windows.newest(HISTORY)
        named = name_window(self.now if window is None else window, map(self._load, newest[:1]))
        # An unchanged file is the same window, whatever it is called, so that its rows never count twice.
        stamp = None if self._is_cut_by_time(named) else _stamp(self.locate(data))
        earlier = self._windows.find_file(stamp) if stamp else None
        read_at = earlier.tags.get("scheduled_position") if earlier else None
        tags = {"scheduled_position": read_at or str(named.position)} if scheduled and not backfill else {}
        if tags and read_at and float(read_at) < named.position:
            log.warning("The file has not changed since an earlier scheduled run, so this window is empty.")
            data, stamp, earlier = pl.DataFrame(), None, None
        earlier = earlier or self._windows.find(named.key)
        summary = self._window_of(earlier) if earlier else named
        in_the_past = backfill or any(self._overtakes(stored, summary) for stored in newest)

        # A window that is judged again is still about the version that served it.
        version = int(earlier.tags["champion"]) if earlier and in_the_past else self._champion.version
        report = self._judge(data, summary, version, earlier)
        due, only_recorded = awaits_labels(report), in_the_past
        if in_the_past and earlier and not _is_backfill(earlier):
            # This run alerts nobody, so it leaves the window's labels to one that does.
            due, only_recorded = due or awaits_labels(self._load(earlier)), False
        tags |= {"champion": str(version), "location": _location(data), "backfill": str(only_recorded)}
        run_id = self._windows.record(report, self.actor, labels_due=due, stamp=stamp, tags=tags)
        self._reports[run_id] = report
        if in_the_past:
            return Monitored(report, run_id, [], None)

        alerts = Alerts(ProblemStore(self.registry, self.policy.registered_model, self.timeline))
        matured = [self._revisit(stored, data, alerts) for stored in self._maturing() if stored.run_id != run_id]
        alerts.update(report, run_id)
        return Monitored(report, run_id, matured, alerts)

    def _overtakes(self, stored: StoredReport, window: WindowSummary) -> bool:
        """Whether a recorded window surely came later. If not, a run by hand could silence the scheduled ones."""
        if stored.metrics["window_position"] <= window.position:
            return False
        other = self._window_of(stored)
        if other.start is None or window.start is None:
            return other.start is None and window.start is None
        has_begun = in_utc(other.start) <= max(self.now, stored.time)
        return has_begun and in_utc(other.end or other.start) >= in_utc(window.end or window.start)

    def _is_cut_by_time(self, window: WindowSummary) -> bool:
        return bool(self.policy.time and window.end)

    def _judge(self, data: Any, window: WindowSummary, version: int, earlier: StoredReport | None) -> Report:
        history = [*self._windows.newest(HISTORY, before=window.position), *filter(None, [earlier])]
        return monitor(
            self.locate(data),
            self.policy,
            self._pinned or (None if self.policy.scored_by else self._profile(version)),
            self.labels,
            map(self._load, history),
            window,
            versions=self._profile_if_any if self.policy.scored_by else None,
            champion_since=self._champion.since,
            now=self.now,
        )

    def _maturing(self) -> list[StoredReport]:
        if self.labels is None and not (self.policy.labels.mature_after or self.policy.labels.overdue_after):
            return []
        due = self._windows.awaiting_labels(MAX_MATURED, self.now)
        return sorted(due, key=lambda stored: stored.metrics["window_position"])

    def _revisit(self, stored: StoredReport, data: Any, alerts: Alerts) -> Report:
        """Judge an earlier window again. If its rows are gone, that is a problem, but it holds up no other window."""
        before = self._load(stored)
        try:
            again = self._judge_again(stored, data)
        except MlgateError as fault:
            again = _unjudged(before, str(fault))
        report = again or _unjudged(before, f"Its rows are no longer at {before.data.source}.")
        if not _is_backfill(stored):
            on_labels = {"labels", *(check.check for check in self._checks if check.needs().labels)}
            alerts.update(report, stored.run_id, late_checks=on_labels)
        # A window that still has no labels goes to the back of the line, and one whose rows were replaced leaves it.
        due = awaits_labels(again) if again else None
        self._windows.record(report, self.actor, labels_due=due and max(due, self.now))
        self._reports[stored.run_id] = report
        return report

    def _judge_again(self, stored: StoredReport, data: Any) -> Report | None:
        """None if other rows have taken the place of the window's."""
        window, location = self._window_of(stored), stored.tags["location"]
        judged = partial(self._judge, location or data, window, int(stored.tags["champion"]), stored)
        if self._is_cut_by_time(window):
            return report if (report := judged()).data.rows else None
        if location in ("", _location(data)):
            return None
        return report if (report := judged()).data.rows == self._load(stored).data.rows else None

    def _window_of(self, stored: StoredReport) -> WindowSummary:
        window = self._load(stored).window
        assert window
        return window

    def _load(self, stored: StoredReport) -> Report:
        if stored.run_id not in self._reports:
            self._reports[stored.run_id] = load_report(self.registry, stored.run_id)
        return self._reports[stored.run_id]

    def _profile(self, version: int) -> Profile:
        if version not in self._profiles:
            held = champion(self.registry, self.policy, version, actor=self.actor)
            self._profiles[version] = held.load_profile(self.registry)
        return self._profiles[version]

    def _profile_if_any(self, scored_by: str) -> Profile | None:
        try:
            return self._profile(int(scored_by)) if scored_by.isdecimal() else None
        except NoProfileError:
            return None

    @cached_property
    def _champion(self) -> Champion:
        return champion(self.registry, self.policy, actor=self.actor)

    @cached_property
    def _pinned(self) -> Profile | None:
        if self.reference is None:
            return None
        # The champion is loaded only to score a reference that logged no outputs, for checks that need them.
        model = partial(open_version, self.registry, self.policy.registered_model, self._champion.version)
        return as_profile(
            self.reference, self.policy, model if any(check.about_model for check in self._checks) else None
        )


def _is_backfill(stored: StoredReport) -> bool:
    return stored.tags["backfill"] == "True"


def _unjudged(report: Report, why: str) -> Report:
    """The report as it was, with the news that its labels could not be judged."""
    failure = judge(Errored(None, f"The window's labels are due, but it cannot be judged again. {why}"), check="labels")
    kept = [finding for finding in report.findings if finding.check != "labels"]
    return report.model_copy(update={"findings": (*kept, failure)})


def _stamp(data: Any) -> str | None:
    """What tells these files, as they are now, from any others. None unless their store says when they change."""
    if (location := location_of(data)) is None:
        return None
    stamps = []
    for file in location.files():
        with file.reaching():
            facts = file.filesystem.info(file.path)
        if (change := next((facts[key] for key in _SIGNS_OF_CHANGE if facts.get(key)), None)) is None:
            return None
        # A signed address differs each time, and its name does not.
        stamps.append(f"{file.path if file.is_local else file.name}:{facts['size']}:{change}")
    return "\n".join(stamps) or None


def _location(data: Any) -> str:
    """Where a later run finds these rows again. A URI that may hold a credential is not kept."""
    if (
        not isinstance(data, str | Path)
        or len(str(data)) > MAX_LOCATION_LENGTH
        or _MAY_HOLD_A_CREDENTIAL.search(str(data))
    ):
        return ""
    return str(Path(data).absolute()) if os.path.exists(data) else str(data)  # noqa: PTH110 (Path raises on a query)
