"""What a window is judged against: the recorded windows before it, and the profile of the version that served it."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from mlgate.checks.accepted import Accepted
from mlgate.profiles import Profile
from mlgate.registry.entries import moves, profile_in
from mlgate.registry.models import open_version
from mlgate.registry.recent import MIN_REPORTS, read_recent, write_recent
from mlgate.registry.runs import Files, StoredReport
from mlgate.report import Report, WindowSummary
from mlgate.tables.table import Table
from mlgate.workflows.monitoring.monitor import set_up
from mlgate.workflows.monitoring.window_run import Watch, WindowRun, split_by_version
from mlgate.workflows.profile import as_profile, lacks_outputs, open_reference
from mlgate.workflows.promotion import champions
from mlgate.workflows.promotion.champions import Champion, NoProfileError
from mlgate.workflows.stored_windows import StoredWindows
from mlgate.workflows.windows import HISTORY, rows_in

_AT_ONCE = 4


@dataclass
class MonitoredWindows(StoredWindows[WindowRun]):
    reference: Any = None
    accepted: Accepted = field(default_factory=dict)
    copy_at: Files | None = None
    """Where the recent reports are kept together."""
    _profiles: dict[int, Profile] = field(default_factory=dict)

    def judging(self, table: Table, window: WindowSummary, version: int) -> WindowRun:
        """The window's rows, with the profiles that they are judged against."""
        watch, rows = replace(self._watch, accepted=self.accepted), rows_in(table, window, self.policy.time)
        if self.policy.scored_by:
            parts = [
                part._replace(profile=self._profile_if_any(part.version)) for part in split_by_version(rows, watch)
            ]
            return WindowRun(watch, rows, window, parts)
        return WindowRun(
            replace(watch, reference=watch.reference or self._profile(version)), rows, window, version=version
        )

    def report(self, run: WindowRun, earlier: StoredReport | None, before: Report | None = None) -> Report:
        """Judge a window with those before it, and with what was stored of it `earlier`."""
        return run.report(list(self._before(run.summary, earlier, run.table.notes)), before)

    def version_serving(self, window: WindowSummary) -> int:
        """The champion halfway through the window, if the ledger knows it, and else today's."""
        since = self.champion.since
        if window.start and window.end and since and since > (middle := _middle(window.start, window.end)):
            entries = champions.history(self.registry, self.policy, actor=self.actor)
            held = [move.version for move in moves(entries, self.policy.alias) if move.time <= middle]
            if held and held[-1] and profile_in(entries, held[-1]):
                return held[-1]
        return self.champion.version

    def after(self, report: Report) -> list[StoredReport]:
        assert report.window
        return self.windows.following(HISTORY, report.window.position)

    @cached_property
    def champion(self) -> Champion:
        return champions.champion(self.registry, self.policy, actor=self.actor)

    def _before(self, window: WindowSummary, earlier: StoredReport | None, notes: list[str]) -> Iterator[Report]:
        recent = self.windows.newest(HISTORY, before=window.position)
        # A report that was loaded before this search may be older than what it tells of, and must not be copied.
        if self.copy_at and not self._reports and len(recent) >= MIN_REPORTS:
            self._load_through(self.copy_at, recent)
        yield from self.load_each(recent, notes)
        if earlier and (report := self.load(earlier)):
            yield report

    def _load_through(self, copy: Files, recent: list[StoredReport]) -> None:
        self._reports |= read_recent(self.registry, copy, recent)
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            # MLflow keeps the workspace in a context variable.
            loading = [(stored, threads.submit(copy_context().run, self.load, stored)) for stored in recent]
        write_recent(self.registry, copy, [(stored, report) for stored, each in loading if (report := each.result())])

    def _profile(self, version: int) -> Profile:
        if version not in self._profiles:
            is_champion = version == self.champion.version
            held = self.champion if is_champion else champions.champion(self.registry, self.policy, version)
            self._profiles[version] = held.load_profile(self.registry)
        return self._profiles[version]

    def _profile_if_any(self, scored_by: str) -> Profile | None:
        try:
            return self._profile(int(scored_by)) if scored_by.isdecimal() else None
        except NoProfileError:
            return None

    @cached_property
    def _watch(self) -> Watch:
        reference = self.reference
        if reference is not None:
            reference, model = open_reference(reference, self.policy), None
            checks = self.policy.checks("monitor")
            # The champion is loaded only to score a reference that logged no outputs, for checks that need them.
            if lacks_outputs(reference, self.policy) and any(check.about_model for check in checks):
                model = open_version(self.registry, self.policy.registered_model, self.champion.version)
            reference = as_profile(reference, self.policy, model)
        return set_up(self.policy, reference, self.labels, None, self.champion.since, self.now)


def _middle(start: datetime, end: datetime) -> datetime:
    middle = start + (end - start) / 2
    return middle if middle.tzinfo else middle.replace(tzinfo=UTC)
