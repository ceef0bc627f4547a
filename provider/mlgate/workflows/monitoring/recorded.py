"""Monitor a registered model: judge a window, record it, and keep its alerts.

What a window means for the alerts is written before the window is, so a crash between the two loses no alert.
"""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any, cast

import polars as pl

from mlgate.errors import MlgateError
from mlgate.policy import Policy
from mlgate.profiles.times import in_utc
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.digest import REFRESH_EVERY, refresh_digest
from mlgate.registry.latest import note_verdict, note_window
from mlgate.registry.once import discard
from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.problems import Record
from mlgate.registry.runs import StoredReport
from mlgate.registry.timeline import BY_HAND, Timeline
from mlgate.report import Report, WindowSummary
from mlgate.tables.logins import Login, locate
from mlgate.tables.sources import open_table
from mlgate.tables.stamps import stamp_of
from mlgate.workflows.late_labels import LateLabels, address_of
from mlgate.workflows.monitoring import delivery
from mlgate.workflows.monitoring.alerts import Evidence
from mlgate.workflows.monitoring.history import MonitoredWindows
from mlgate.workflows.results import Monitored
from mlgate.workflows.windows import WindowLike, awaits_labels, is_cut_by_time, name_window

log = logging.getLogger(__name__)

MAX_CLAIMS = 64
"""Only runs that overlap can race for a window, and a search finds the older ones."""


@dataclass
class Monitoring:
    registry: Registry
    policy: Policy
    _: KW_ONLY
    labels: Any = None
    reference: Any = None
    timeline: str = "main"
    actor: Actor = field(default_factory=Actor)
    channels: Mapping[str, str] | None = None
    """Who is to be told; see `delivery.enrol`. None leaves that as it was."""
    remind_after: timedelta | None = None
    login: Login | None = None
    """For the data, and for that of earlier windows."""
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    _judged: int = field(default=0, init=False)

    def run(
        self,
        data: Any,
        window: WindowLike = None,
        *,
        backfill: bool = False,
        scheduled: bool = False,
        earlier_data: Mapping[str, Any] = {},
    ) -> Monitored:
        """Judge and record a window. Without a name it is a run by hand, which is kept apart and alerts nobody.

        Each `scheduled` run expects rows that no other has seen. `earlier_data` is what `data` was for earlier windows.
        """
        located = locate(data, self.login)
        if window is None and (known := self._look_again(located)):
            return known
        timeline = self.timeline + BY_HAND * (window is None)
        history = self._history(timeline)
        # Asked first, since its ledger tells under which name the windows are recorded.
        champion = history.champion.version
        named = name_window(self.now if window is None else window, history.latest)
        alerts = window is not None and not backfill
        while not (recorded := self._record(history, data, located, named, alerts, scheduled and alerts)):
            log.info("Another run has just stored this window.")
        report, run_id = recorded
        moment = min(in_utc(named.end or named.start or self.now), self.now)
        outcome = Monitored(report, run_id, timeline, champion, moment, alerts)
        if not backfill:
            self._revisit(
                history, LateLabels(history, self.login, data, address_of(data, located), earlier_data), outcome
            )
        if alerts and self.channels and (after := self.remind_after) is not None:
            self.store.change(lambda record: delivery.remind(record, self.channels or (), after, self.now))
        # Also on the very first count, since an earlier release may have left windows.
        if self._judged % REFRESH_EVERY == 1:
            refresh_digest(self.registry, self.policy.registered_model, self.actor)
        left = self.store.last_seen()
        return replace(outcome, is_quiet=not (left.messages or any(each.is_open for each in left.problems.values())))

    @cached_property
    def store(self) -> ProblemStore:
        return ProblemStore(self.registry, self.policy.registered_model, self.timeline)

    def _history(self, timeline: str) -> MonitoredWindows:
        windows = Timeline(self.registry, self.policy.registered_model, timeline)
        return MonitoredWindows(self.registry, self.policy, windows, self.labels, self.actor, self.now, self.reference)

    def _look_again(self, located: Any) -> Monitored | None:
        """By hand, on the very files of a recorded window. That is judged as it was served, and stays as it is."""
        history, stamp = self._history(self.timeline), stamp_of(located)
        if not (known := stamp and history.windows.find_file(stamp)):
            return None
        history.accepted = self.store.read().accepted
        table, version = open_table(located, self.policy.read), int(known.tags["champion"])
        report = history.report(history.judging(table, history.window_of(known), version), known)
        return Monitored(report, known.run_id, self.timeline, history.champion.version, self.now, alerts=False)

    def _record(
        self, history: MonitoredWindows, data: Any, located: Any, named: WindowSummary, alerts: bool, scheduled: bool
    ) -> tuple[Report, str] | None:
        """None if another run stored the window first."""
        kept = self.store.read()
        windows, claims, history.accepted = history.windows, kept.windows, kept.accepted
        is_named = windows.name == self.timeline
        history.copy_at = self.store.files if is_named else None
        # An unchanged file is the same window, whatever it is called, so that its rows never count twice.
        stamp = None if is_cut_by_time(named, self.policy.time) else stamp_of(located)
        earlier = windows.find_file(stamp, claims) if stamp else None
        read_at = earlier.tags.get("scheduled_position") if earlier else None
        tags = {"scheduled_position": read_at or str(named.position)} if scheduled else {}
        if scheduled and read_at and float(read_at) < named.position:
            log.warning("The file has not changed since an earlier scheduled run, so this window is empty.")
            located, stamp, earlier = pl.DataFrame(), None, None
            tags["scheduled_position"] = str(named.position)
        earlier = earlier or windows.find(named.key, claims)
        summary = named if earlier is None or (earlier.window == named.key and named.start) else None
        summary = summary or history.window_of(cast(StoredReport, earlier))

        version = int(earlier.tags["champion"]) if earlier else history.version_serving(summary)
        report = history.report(history.judging(open_table(located, self.policy.read), summary, version), earlier)
        was_live = earlier is not None and earlier.is_live
        # A run that alerts nobody leaves a live window's labels to one that does.
        unheard = bool(earlier and was_live and not alerts and earlier.metrics["labels_due"])
        due = awaits_labels(report) or (self.now if unheard else None)
        tags |= {"champion": str(version), "location": address_of(data, located)}
        tags |= {"backfill": str(not (alerts or was_live)), "unheard": str(unheard)}
        store = partial(windows.record, report, self.actor, labels_due=due, stamp=stamp, tags=tags)
        run_id, own = earlier.run_id if earlier else store(shown=False), windows.names(summary.key, stamp)

        def settle(record: Record) -> bool:
            if any(record.windows.get(name) not in (claims.get(name), run_id) for name in own):
                return False
            record.windows = dict([*(record.windows | dict.fromkeys(own, run_id)).items()][-MAX_CLAIMS:])
            record.about["judged"] = self._judged = record.about.get("judged", 0) + 1
            if is_named:
                note_window(record, report, run_id, self.actor, self.now)
            if alerts:
                if self.channels is not None:
                    delivery.enrol(record, self.channels, self.now)
                self._hear(history, self._evidence(report, run_id, version), record, is_whole=True)
            return True

        if not self.store.change(settle):
            if earlier is None:
                discard(self.registry, run_id)
            return None
        if earlier:
            store(run_id)
        else:
            windows.show(run_id)
        history.remember(run_id, report)
        return report, run_id

    def _revisit(self, history: MonitoredWindows, late: LateLabels, outcome: Monitored) -> None:
        """An earlier window that cannot be reached holds up nothing else."""
        for stored in late.due(but=outcome.run_id):
            try:
                if report := late.judge(stored):
                    if stored.is_live:
                        evidence = self._evidence(late.news_in(report), stored.run_id, int(stored.tags["champion"]))
                        self.store.change(partial(self._hear_again, history, evidence, report))
                    late.record(stored, report)
                    outcome.matured.append(report)
            except MlgateError as fault:
                outcome.setbacks.append(f"The window {stored.window} could not be judged again. {fault}")

    def _hear_again(self, history: MonitoredWindows, evidence: Evidence, report: Report, record: Record) -> None:
        note_verdict(record, report, evidence.run_id)
        self._hear(history, evidence, record)

    def _hear(self, history: MonitoredWindows, evidence: Evidence, record: Record, *, is_whole: bool = False) -> None:
        news = evidence.apply(record) if is_whole else [*evidence.open(record), *evidence.resolve(record)]
        if any(alert.action == "trigger" for alert in news):
            # Windows that were judged before this one, and lie after it, may show that it is over.
            for stored in history.after(evidence.report):
                if stored.is_live and (report := history.load(stored)):
                    news += self._evidence(report, stored.run_id, int(stored.tags["champion"])).resolve(record)
        delivery.post(record, news)

    def _evidence(self, report: Report, run_id: str, version: int) -> Evidence:
        checks = self.policy.checks("monitor")
        about: dict[str, Any] = {"version": version, "run_id": run_id, "actor": self.actor}
        return Evidence(report=report, checks=checks, now=self.now, timeline=self.timeline, **about)
