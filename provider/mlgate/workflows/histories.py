"""A model's recorded windows, with its alerts and its ledger, as one reader may see them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from mlgate.errors import MissingError
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.digest import Read, read_figures
from mlgate.registry.entries import MOVES, RETREATS, Entries
from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.runs import StoredReport
from mlgate.registry.timeline import BY_HAND, MAX_WINDOWS, newest_windows
from mlgate.report.drawing import Event
from mlgate.report.history import Episode, History, Rollout, Window
from mlgate.report.history.view import until

LATEST = 200
"""How many windows are shown unless more are asked for. Each can be told from its neighbours."""
ON_A_REPORT = 60
_ENDINGS = {"promote": "promoted", "withdraw": "withdrawn", "expire": "undecided in time"}


@dataclass
class Histories:
    registry: Registry
    model: str
    may_see: Callable[[Actor], bool] = lambda actor: True
    ledger: Entries = ()
    """The entries that the reader may see."""
    report_url: Callable[[str], str] | None = None
    last: int = LATEST
    version: int | None = None
    """Only the windows that it served."""

    @cached_property
    def windows(self) -> dict[str, list[Window]]:
        """By timeline. The main one comes first, and runs by hand last."""
        shown = [each for each in self._served if each.dag_id not in self._hidden_dags]
        names = sorted({each.timeline for each in shown}, key=lambda name: (BY_HAND in name, name != "main", name))
        return {name: [each for each in shown if each.timeline == name] for name in names}

    @property
    def latest(self) -> list[Window]:
        """Of all timelines, the latest first."""
        return sorted(chain(*self.windows.values()), key=lambda window: -window.position)

    def runs(self) -> list[StoredReport]:
        """With all that their tags hold, which is slow for many."""
        found = newest_windows(self.registry, self.model, **self._tags)
        return [stored for stored in found if self.may_see(stored.actor)]

    def choose(self, wanted: str | None) -> str:
        """That timeline if it has windows to show, and else the first."""
        return wanted if wanted is not None and wanted in self.windows else next(iter(self.windows), "main")

    @property
    def is_whole(self) -> bool:
        return self._read.is_whole

    @property
    def withholds(self) -> bool:
        return any(each.dag_id in self._hidden_dags for each in self._served)

    def of(self, timeline: str, *, up_to: str = "") -> History | None:
        """The latest windows, or those up to the one of that name."""
        own = self.windows.get(timeline, [])
        if not own or (up_to and all(each.key != up_to for each in own)):
            return None
        ledger = sorted(self.ledger, key=lambda entry: entry.seq)
        return History(
            until(own, up_to)[-self.last :],
            self._read.figures.bins,
            self._episodes(timeline),
            list(_moves(ledger)),
            list(_rollouts(ledger)),
            None if up_to or self.version else time.time(),
            self.report_url,
        )

    def _episodes(self, timeline: str) -> list[Episode]:
        # The page says elsewhere that the record is lost.
        with suppress(MissingError):
            record, own = ProblemStore(self.registry, self.model, timeline).read(), self._read.figures.windows
            hidden = {each.key for each in own if each.timeline == timeline and each.dag_id in self._hidden_dags}
            latest = [(key, each.since, None if each.is_open else each.window) for key, each in record.problems.items()]
            return [
                Episode.of(problem.name or problem.check, problem.key, problem.severity, since, resolved)
                for key, since, resolved in [*record.past.values(), *latest]
                if since not in hidden and (problem := record.problems.get(key))
            ]
        return []

    @cached_property
    def _served(self) -> list[Window]:
        return [each for each in self._read.figures.windows if self.version in (None, each.champion)]

    @cached_property
    def _hidden_dags(self) -> set[str | None]:
        dag_ids = {each.dag_id for each in self._read.figures.windows}
        return {dag_id for dag_id in dag_ids if not self.may_see(Actor(dag_id=dag_id))}

    @cached_property
    def _read(self) -> Read:
        most = min(max(self.last, LATEST), MAX_WINDOWS)
        return read_figures(self.registry, self.model, most_runs=most, **self._tags)

    @property
    def _tags(self) -> dict[str, Any]:
        return {} if self.version is None else {"champion": str(self.version)}


def _moves(ledger: Entries) -> Iterator[tuple[int, Event]]:
    challengers = {entry.alias for entry in ledger if entry.action in ("stage", "unstage")}
    for entry in ledger:
        if entry.action in MOVES and entry.version and entry.alias not in challengers:
            label = f"{'back to ' * (entry.action in RETREATS)}v{entry.version}"
            tip = f"Version {entry.version} became {entry.alias} on {entry.time:%Y-%m-%d}"
            yield entry.version, Event(entry.time.timestamp(), label, tip)


def _rollouts(ledger: Entries) -> Iterator[Rollout]:
    for place, staged in enumerate(ledger):
        if staged.action == "stage" and staged.version:
            ends = (
                entry
                for entry in ledger[place + 1 :]
                if entry.alias == staged.alias or (entry.version == staged.version and entry.action in _ENDINGS)
                if entry.action in (*MOVES, *_ENDINGS)
            )
            end = next(ends, None)
            outcome = _ENDINGS.get(end.action, "ended") if end else "still on trial"
            yield Rollout(staged.version, staged.time.timestamp(), end.time.timestamp() if end else None, outcome)
