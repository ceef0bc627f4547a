"""Where each model stands: what is failing, what waits for a person, and what has not been monitored lately.

The page and the command both show this. It needs no policy, so it goes by what is recorded.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from mlgate.phrases import ago, counted
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.entries import RESULTS, Entry
from mlgate.registry.overview import Overview, overviews
from mlgate.registry.problems import MAX_NAME, Acknowledgement, Latest, Note, Problem
from mlgate.report.contents import window_start
from mlgate.workflows.status.aliases import Aliases
from mlgate.workflows.status.concerns import STATES, Concern, ModelState

_SENT_WITHIN = timedelta(minutes=15)
_REMEMBERED = timedelta(days=30)
"""How long a task's failure counts once other tasks have reported since. It may have been removed."""
_GRACE = timedelta(hours=1)
_MOST_OVERDUE = timedelta(days=3)
_UNKNOWN = Actor(user="unknown", dag_id="")
"""Made by a DAG that nobody may read, for an alert whose report is gone."""


@dataclass(frozen=True)
class OpenAlert:
    problem: Problem
    timeline: str
    silence: Acknowledgement | None

    @property
    def state(self) -> ModelState:
        if self.silence and not self.silence.is_outgrown:
            return "acknowledged"
        return "failing" if self.problem.severity == "block" else "warning"

    @property
    def brief(self) -> Concern:
        problem, where = self.problem, "" if self.timeline == "main" else f" on {self.timeline}"
        known = f" Acknowledged by {self.silence.actor}." if self.silence and self.state == "acknowledged" else ""
        about = f"{problem.title_of_check[:MAX_NAME]}{where}, since {window_start(problem.since)}"
        return Concern(
            self.state, f"{problem.title.partition(': ')[2] or problem.title} ({about}).{known}", problem.report
        )

    def to_dict(self) -> dict[str, Any]:
        told = self.problem.model_dump(mode="json", include={*self.problem.alert.model_dump(), "name", "since"})
        acknowledged = self.silence and self.silence.model_dump(mode="json", include={"actor", "reason", "until"})
        return told | {"timeline": self.timeline, "state": self.state, "acknowledged": acknowledged}


@dataclass(frozen=True)
class Status:
    overview: Overview
    now: datetime
    may_see: Callable[[Actor], bool] = lambda _: True
    """Records whose maker this refuses are left out."""

    @property
    def name(self) -> str:
        return self.overview.name

    @cached_property
    def states(self) -> list[ModelState]:
        """Of its alerts and concerns, the gravest first."""
        found = {*(each.state for each in self.alerts), *(each.state for each in self.concerns)}
        return sorted(found, key=STATES.index)

    @property
    def state(self) -> ModelState:
        return next(iter(self.states), "ok")

    @cached_property
    def champions(self) -> dict[str, int]:
        """By alias, as the registry has them now. A version in a rollout is among them."""
        held = self.overview.aliases
        return {entry.alias: held[entry.alias] for entry in self.overview.entries if entry.alias in held}

    @cached_property
    def last_window(self) -> Latest | None:
        return next(iter(self._latest("window")), None)

    @cached_property
    def last_gate(self) -> Entry | None:
        return next((each for each in reversed(self._aliases.visible) if each.action in RESULTS), None)

    @cached_property
    def alerts(self) -> list[OpenAlert]:
        found = [
            OpenAlert(problem, timeline, problem.silence(self.now))
            for timeline, record in self.overview.records.items()
            for problem in record.problems.values()
            if problem.is_open and self.may_see(problem.actor or _UNKNOWN)
        ]
        return sorted(found, key=lambda alert: STATES.index(alert.state))

    @property
    def notes(self) -> list[Note]:
        """What people did about alerts, the latest first."""
        found = [
            note
            for record in self.overview.records.values()
            for note in record.notes.values()
            if note.problem is None or self.may_see(record.problems[note.problem].actor or _UNKNOWN)
        ]
        return sorted(found, key=lambda note: note.time, reverse=True)

    @cached_property
    def concerns(self) -> list[Concern]:
        """All but the alerts, the gravest first."""
        found = [Concern("failing", fault) for fault in self.overview.faults]
        found += self._aliases.concerns()
        found += [*self._failures(), *self._about_windows(), *self._undelivered()]
        return sorted(found, key=lambda concern: STATES.index(concern.state))

    @cached_property
    def attention(self) -> list[Concern]:
        """The alerts and the concerns together, each in a line."""
        return sorted(
            [*(each.brief for each in self.alerts), *self.concerns], key=lambda each: STATES.index(each.state)
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.name,
            "state": self.state,
            "aliases": self.champions,
            "last_window": self.last_window and self.last_window.model_dump(mode="json", exclude={"kind", "period"}),
            "last_gate": self.last_gate and self.last_gate.to_dict(),
            "alerts": [alert.to_dict() for alert in self.alerts],
            "concerns": [vars(concern) for concern in self.concerns],
        }

    def _failures(self) -> Iterator[Concern]:
        words = {"validation": "The data failed validation", "failure": "The monitoring task failed"}
        for kind, what in words.items():
            rivals = self._latest(kind) if kind == "validation" else self._latest(kind, "window")
            for each in self._latest(kind):
                if each.verdict == "fail" and (each is rivals[0] or self.now - each.time < _REMEMBERED):
                    where = f" in {each.actor.dag_id}" if each.actor.dag_id else ""
                    yield Concern("failing", f"{what}{where} {ago(self.now - each.time)}. {each.reason}", each.report)

    def _about_windows(self) -> Iterator[Concern]:
        for timeline, record in self.overview.records.items():
            windows = [each for each in record.latest.values() if each.kind == "window" and self.may_see(each.actor)]
            if not (last := max(windows, key=lambda each: each.time, default=None)):
                continue
            where = "" if timeline == "main" else f" on the timeline {timeline}"
            if self.now - last.time > _patience(last):
                text = f"It was last monitored{where} {ago(self.now - last.time)}."
                advice = f"See whether {last.actor.dag_id or 'the job that monitors it'} is paused or stuck."
                yield Concern("overdue", text, last.report, advice)
            elif last.verdict != "pass" and all(alert.timeline != timeline for alert in self.alerts):
                how = "failed, and no alert is open" if last.verdict == "fail" else "could not be judged in full"
                yield Concern("unclear", f"The last window{where} {how}. {last.reason}", last.report)
        if not all(self.may_see(each.actor) for each in self.overview.latest) or self._hides_alerts:
            yield Concern("unclear", "Records of DAGs that you may not read are left out.")
        elif self.last_window is None and not self.overview.faults:
            yield Concern(
                "unmonitored", "No window has been monitored." if self.champions else "It has no champion yet."
            )

    def _undelivered(self) -> Iterator[Concern]:
        for record in self.overview.records.values():
            # A channel that the last run lacked has been removed. A task that has none tells by failing.
            last_run = max(record.channels.values(), default=self.now)
            due = [
                each
                for each in record.messages.values()
                if record.channels.get(each.channel) == last_run and not each.channel.endswith("/task")
                if each.alert.action == "trigger"
                if not (problem := record.problems.get(each.alert.key)) or self.may_see(problem.actor or _UNKNOWN)
            ]
            if due := [*record.unsent.values(), *(due if self.now - last_run > _SENT_WITHIN else ())]:
                yield Concern("warning", f"{counted(len(due), 'alert has', 'alerts have')} not reached a notifier.")

    @property
    def _hides_alerts(self) -> bool:
        problems = (each for record in self.overview.records.values() for each in record.problems.values())
        return sum(each.is_open for each in problems) > len(self.alerts)

    @cached_property
    def _aliases(self) -> Aliases:
        return Aliases(self.overview, self.now, self.may_see)

    def _latest(self, *kinds: str) -> list[Latest]:
        return [each for each in self.overview.latest if each.kind in kinds and self.may_see(each.actor)]


def statuses(registry: Registry, now: datetime | None = None) -> list[Status]:
    return gravest_first([Status(each, now or datetime.now(UTC)) for each in overviews(registry)])


def gravest_first(found: list[Status]) -> list[Status]:
    return sorted(found, key=lambda status: (STATES.index(status.state), status.name.casefold()))


def _patience(last: Latest) -> timedelta:
    """The next window may be late by two periods, which covers a weekend, but by no more than three days."""
    period = timedelta(seconds=last.period) if last.period else timedelta(weeks=1)
    return period + min(2 * period, _MOST_OVERDUE) + _GRACE
