"""The recorded windows of one timeline, as monitoring and a rollout both read them."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Protocol, TypeVar

from mlgate.errors import MissingError
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.runs import StoredReport, load_report
from mlgate.registry.timeline import Timeline
from mlgate.report import LabelSummary, Report, WindowSummary
from mlgate.tables.table import Table
from mlgate.workflows.windows import name_window

log = logging.getLogger(__name__)


class Judging(Protocol):
    """A window's rows, ready to be judged."""

    @property
    def table(self) -> Table: ...

    @property
    def labels(self) -> LabelSummary | None: ...


Run = TypeVar("Run", bound=Judging)


@dataclass
class StoredWindows(ABC, Generic[Run]):
    registry: Registry
    policy: Policy
    windows: Timeline
    labels: Any
    actor: Actor
    now: datetime
    _reports: dict[str, Report | MissingError] = field(default_factory=dict, init=False)

    @abstractmethod
    def judging(self, table: Table, window: WindowSummary, version: int) -> Run:
        """The window's rows, from when that version was champion."""

    @abstractmethod
    def report(self, run: Run, earlier: StoredReport | None, before: Report | None = None) -> Report:
        """Judge a window with the others, and with what was stored of it `earlier`."""

    @property
    def latest(self) -> Iterator[WindowSummary]:
        """Looked up only if it is read."""
        yield from map(summary_of, self.windows.newest(1))

    def window_of(self, stored: StoredReport) -> WindowSummary:
        """Only the report knows the zone of its times."""
        report = self.load(stored)
        return (report and report.window) or summary_of(stored)

    def load(self, stored: StoredReport) -> Report | None:
        """None if it is gone or damaged."""
        if stored.run_id not in self._reports:
            try:
                self._reports[stored.run_id] = load_report(self.registry, stored.files)
            except MissingError as fault:
                log.warning("The window %s is left out. %s", stored.window, fault)
                self._reports[stored.run_id] = fault
        return found if isinstance(found := self._reports[stored.run_id], Report) else None

    def load_each(self, windows: list[StoredReport], notes: list[str]) -> Iterator[Report]:
        """Those that are gone or damaged are named in `notes`."""
        for stored in windows:
            if report := self.load(stored):
                yield report
            elif (note := f"The window {stored.window} is left out. {self._reports[stored.run_id]}") not in notes:
                notes.append(note)

    def remember(self, run_id: str, report: Report) -> None:
        self._reports[run_id] = report


def summary_of(stored: StoredReport) -> WindowSummary:
    """From its run's tags alone, with its times in UTC."""
    return name_window(stored.window).model_copy(update={"position": stored.metrics["window_position"]})
