"""The recorded windows of one contest: which rows count, and where the two versions' outputs come from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from functools import cached_property

import polars as pl

from mlgate.checks.performance import BeatsChampion
from mlgate.errors import CheckError, UsageError
from mlgate.judge import decide
from mlgate.models import Scored
from mlgate.models.model import Model
from mlgate.policy import Policy
from mlgate.profiles.times import in_utc
from mlgate.registry.connection import Registry
from mlgate.registry.lineup import Contest, Lineup
from mlgate.registry.runs import StoredReport
from mlgate.registry.timeline import MAX_WINDOWS, Timeline
from mlgate.report import Report, WindowSummary
from mlgate.tables.sources import open_table
from mlgate.tables.table import Table
from mlgate.workflows.rollout.outputs import has_values
from mlgate.workflows.rollout.rollout import RolloutRun
from mlgate.workflows.stored_windows import StoredWindows
from mlgate.workflows.windows import extent, is_cut_by_time, rows_in

Columns = tuple[Scored | None, Scored | None]
"""The candidate's and the champion's. None stands for the registered model."""
_LOGGED: Columns = Scored(), Scored()
_END_OF_TIME = datetime(2200, 1, 1, tzinfo=UTC)


def rules_of(contest: Contest, policy: Policy) -> Policy:
    """A guard asks only whether the new champion is worse. A floor that it misses, the former may miss too."""
    if not contest.is_guard:
        return policy
    comparisons = [
        check.model_copy(update={"by": check.by if str(check.by).startswith("-") else 0.0, "require": "proof"})
        for check in policy.rollout
        if isinstance(check, BeatsChampion)
    ]
    return policy.model_copy(update={"rollout": tuple(comparisons)})


def timeline_of(registry: Registry, contest: Contest, policy: Policy) -> Timeline:
    name = f"{contest.name} {rules_of(contest, policy).rules_hash('rollout')}"
    return Timeline(registry, policy.registered_model, name, stage="rollout")


def error_in(report: Report) -> str | None:
    """It fails the verdict, but is no evidence against anyone."""
    return next((found.message for found in decide(report.findings)[1] if found.status == "error"), None)


@dataclass
class ContestWindows(StoredWindows[RolloutRun]):
    contest: Contest
    lineup: Lineup
    columns: Columns
    open_version: Callable[[int, Scored | None], Model]
    spans: set[str] = field(default_factory=set)
    """The windows that are known by their rows' times, and so hold their end."""
    logged: set[str] = field(default_factory=set)
    """Those in which `scored_by` has both versions."""

    def __post_init__(self) -> None:
        self.spans |= {str(stored.window) for stored in self.stored if "span" in stored.tags}
        self.logged |= {str(stored.window) for stored in self.stored if "logged" in stored.tags}

    @cached_property
    def stored(self) -> list[StoredReport]:
        """In the order in which they were first judged."""
        return sorted(self.windows.newest(MAX_WINDOWS), key=lambda stored: stored.time)

    def judging(self, table: Table, window: WindowSummary, version: int) -> RolloutRun:
        """With no model loaded, which is enough to tell where the labels stand."""
        rows = self._since_it_began(self._cut(table, window), window)
        return RolloutRun(self.policy, *self._models(_LOGGED), rows, window, self._labels, [], self.now)

    def report(self, run: RolloutRun, earlier: StoredReport | None, before: Report | None = None) -> Report:
        """Raises `CheckError` if a version's outputs cannot be had."""
        unscored = replace(run, history=list(self.load_each(self.stored, run.table.notes)))
        if run.table.row_count == 0:
            return unscored.report()
        if any(self.columns):
            self._require_former(run.table)
            return self._judge(unscored, self.columns)
        if self._has_rows_of_both(run.table):
            self.logged.add(unscored.window.key)
            return unscored.report()
        if not self.policy.scored_by or self.contest.is_guard:
            return self._judge(unscored, self.columns)
        # Serving has not taken the challenger up. If it never has, the features may do; if not, it is waited for.
        try:
            scored = None if self.logged else self._judge(unscored, self.columns)
        except CheckError:
            scored = None
        return scored if scored and not error_in(scored) else unscored.report()

    def _judge(self, unscored: RolloutRun, columns: Columns) -> Report:
        candidate, champion = self._models(columns)
        return replace(unscored, candidate=candidate, champion=champion).report()

    def _models(self, columns: Columns) -> tuple[Model, Model]:
        try:
            ours, theirs = map(self.open_version, (self.contest.candidate, self.contest.champion), columns)
        except UsageError as fault:
            raise CheckError(str(fault)) from None
        return ours, theirs

    def _has_rows_of_both(self, table: Table) -> bool:
        """The serving champion's are taken for granted."""
        other = self.contest.champion if self.contest.is_guard else self.contest.candidate
        column = self.policy.scored_by
        return bool(column and table.filter(table.is_in(column, [other])).row_count)

    def _require_former(self, table: Table) -> None:
        names = former.columns if self.contest.is_guard and (former := self.columns[1]) else ()
        if names and table.filter(has_values(table, names)).row_count == 0:
            raise CheckError(f"{names[0]} is missing in every row.")

    def _cut(self, table: Table, window: WindowSummary) -> Table:
        if window.key in self.spans and window.end:
            step = timedelta(days=1) if self._has_dates(table) else timedelta(milliseconds=1)
            window = window.model_copy(update={"end": window.end + step})
        return rows_in(table, window, self.policy.time)

    def _since_it_began(self, table: Table, window: WindowSummary) -> Table:
        """Earlier rows may hold another version's outputs, or be what the candidate was trained on."""
        since, column, end = self.contest.since, self.policy.time, extent(table, window, self.policy.time)[1]
        has_begun = window.start and in_utc(window.start) >= since and (is_cut_by_time(window, column) or not column)
        if table.row_count == 0 or end is None or has_begun:
            return noted(table)
        if self.lineup.is_replay(end):
            return noted(table, "The window is older than the ledger, so it is taken for a replay, and counts whole.")
        start = datetime.combine(since.date() + timedelta(days=1), time(), UTC) if self._has_dates(table) else since
        later = WindowSummary(key="", position=0, start=start, end=_END_OF_TIME)
        rows = rows_in(table, later, column) if column else no_rows()
        left_out = f"Rows from before {since:%Y-%m-%d %H:%M} UTC, when this comparison began, are left out."
        return noted(rows, *[left_out] * (rows.row_count < table.row_count))

    def _has_dates(self, table: Table) -> bool:
        return bool(self.policy.time and table.find(self.policy.time) and table.kind(self.policy.time) == "date")

    @cached_property
    def _labels(self) -> Table | None:
        return None if self.labels is None else open_table(self.labels, self.policy.read)


def no_rows() -> Table:
    return open_table(pl.DataFrame())


def noted(table: Table, *notes: str) -> Table:
    """With notes of its own, since two contests read the same rows."""
    return replace(table, notes=[*table.notes, *notes])
