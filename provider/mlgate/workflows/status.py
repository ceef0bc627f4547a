"""Where each model stands: what is failing, what waits for a person, and what has not been monitored lately.

The page and the command both show this. It needs no policy, so it goes by what is recorded.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Literal, get_args

from mlgate.phrases import ago, counted
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.entries import INTENTS, RESULTS, Entry, basis_in, champion_in, last_move, shown, unfinished
from mlgate.registry.lineup import Lineup
from mlgate.registry.overview import Overview, overviews
from mlgate.registry.problems import MAX_NAME, Acknowledgement, Latest, Note, Problem
from mlgate.report.contents import window_start

ModelState = Literal["failing", "waiting", "overdue", "warning", "acknowledged", "unclear", "unmonitored", "ok"]
STATES: tuple[ModelState, ...] = get_args(ModelState)
"""The gravest first."""

_UNDER_WAY = timedelta(minutes=1)
"""The aliases and the ledger are not read at one instant, so a move this recent may be in only one of them."""
_SENT_WITHIN = timedelta(minutes=15)
_REMEMBERED = timedelta(days=30)
"""How long a task's failure counts once other tasks have reported since. It may have been removed."""
_GRACE = timedelta(hours=1)
_MOST_OVERDUE = timedelta(days=3)
_KEEP_OR_UNDO = "Undo it with mlgate rollback, or keep that version with mlgate adopt."
_DECIDE = "Answer under Required Actions if Airflow asks there, or else run mlgate approve."
_UNDECIDED = "and waits to be approved or promoted."
_UNKNOWN = Actor(user="unknown", dag_id="")
"""Made by a DAG that nobody may read, for an alert whose report is gone."""


@dataclass(frozen=True)
class Concern:
    state: ModelState
    text: str
    report: str | None = None
    """The run that holds the report which tells more."""
    advice: str = ""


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
        return next((each for each in reversed(self._entries) if each.action in RESULTS), None)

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
        for alias in dict.fromkeys(entry.alias for entry in self.overview.entries):
            found += [*self._about_the_holder(alias), *self._about_candidates(alias), *self._in_line(alias)]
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

    def _about_the_holder(self, alias: str) -> Iterator[Concern]:
        entries, live = self.overview.entries, self.overview.aliases.get(alias)
        move, recorded = last_move(entries, alias), champion_in(entries, alias)
        own = [each for each in entries if (each.alias, each.version) == (alias, live)]
        adopted = max((each.seq for each in own if each.action in ("adopt", "reset")), default=0)
        refusals = [each for each in self._results(alias, live) if each.action == "reject" and each.seq > adopted]
        refused = f" The gate refused version {live}. {refusals[0].reason}" if refusals else ""
        report = refusals[0].report if refusals else None
        if live != recorded:
            is_under_way = (
                move and live == move.previous and self.now - move.time < _UNDER_WAY and move.action in INTENTS
            )
            if not (is_under_way or (adopted and move is None)):
                cause = "A move was cut short" if unfinished(entries) else "It was moved outside mlgate"
                where = f"The alias {alias} is on {_version(live)}, but the ledger has {_version(recorded)}."
                yield Concern("failing", f"{where} {cause}.{refused}", report, _KEEP_OR_UNDO)
        elif move and move.action.endswith("by_hand") and not self._is_for_staging(alias):
            moved = f"The alias {alias} was {f'moved to version {live}' if live else 'removed'} outside mlgate."
            has_passed = any(each.action in ("pass", "promote") for each in own)
            if refusals or live is None:
                yield Concern("failing", f"{moved}{refused}", report, _KEEP_OR_UNDO)
            elif move.action == "move_by_hand" and not (has_passed or adopted):
                yield Concern("warning", f"{moved} That version has not passed the gate.", None, _KEEP_OR_UNDO)
        elif refusals:
            yield Concern("warning", f"Version {live} holds the alias {alias}.{refused}", report)

    def _about_candidates(self, alias: str) -> Iterator[Concern]:
        """The newest version that was gated against today's champion, and that nobody has decided on."""
        entries = self.overview.entries
        basis, live = basis_in(entries, alias), self.overview.aliases.get(alias)
        own = [each for each in self._entries if alias in (each.alias, each.towards)]
        own = [each for each in own if each.action not in ("void_answer", "cancel")]
        last = {each.version: each for each in own if each.version not in (None, live) and each.seq > basis}
        for version in sorted(last, key=lambda number: -(number or 0)):
            entry, results = last[version], self._results(alias, version)
            actions = {each.action for each in results if each.basis == basis}
            when = ago(self.now - entry.time)
            if entry.action in ("pass", "hold", "approve") and any(
                each.expires and each.expires < self.now for each in results
            ):
                continue  # Silence is a no.
            if entry.action == "error" and version == max(each or 0 for each in last):
                yield Concern("warning", f"The gate of version {version} could not run. {entry.reason}", entry.report)
            elif entry.action == "rollout_pass":
                yield Concern(
                    "waiting", f"Version {version} passed its rollout {when}, {_UNDECIDED}", entry.report, _DECIDE
                )
            elif entry.action == "approve":
                yield Concern("waiting", f"Version {version} was approved {when}, and is not promoted.", entry.report)
            elif entry.action in RESULTS and actions and actions <= {"pass", "hold"}:
                held = next((each for each in results if each.action == "hold"), None)
                what = f"was put on hold {when}" if held else f"passed the gate {when}"
                text = f"Version {version} {what}, {_UNDECIDED} {held.reason if held else ''}".strip()
                yield Concern("waiting", text, (held or entry).report, _DECIDE)
            else:
                continue
            return

    def _in_line(self, alias: str) -> Iterator[Concern]:
        """The version that is staged next. It needs nothing of anyone."""
        for entry in Lineup(self.overview.entries, Policy(alias=alias)).waiting[:1]:
            if self.may_see(entry.actor):
                yield Concern("ok", f"Version {entry.version} waits for its rollout.", entry.report)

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
    def _entries(self) -> list[Entry]:
        return [entry for entry in shown(self.overview.entries) if self.may_see(entry.actor)]

    def _latest(self, *kinds: str) -> list[Latest]:
        return [each for each in self.overview.latest if each.kind in kinds and self.may_see(each.actor)]

    def _results(self, alias: str, version: int | None) -> list[Entry]:
        """The last for each family of checks."""
        own = (
            each for each in self._entries if each.action in RESULTS and (each.alias, each.version) == (alias, version)
        )
        return list({family: each for each in own for family in each.families}.values())

    def _is_for_staging(self, alias: str) -> bool:
        own = [each for each in self.overview.entries if each.alias == alias]
        return not any(each.action in (*RESULTS, "promote", "adopt", "reset") for each in own)


def statuses(registry: Registry, now: datetime | None = None) -> list[Status]:
    return gravest_first([Status(each, now or datetime.now(UTC)) for each in overviews(registry)])


def gravest_first(found: list[Status]) -> list[Status]:
    return sorted(found, key=lambda status: (STATES.index(status.state), status.name.casefold()))


def _patience(last: Latest) -> timedelta:
    """The next window may be late by two periods, which covers a weekend, but by no more than three days."""
    period = timedelta(seconds=last.period) if last.period else timedelta(weeks=1)
    return period + min(2 * period, _MOST_OVERDUE) + _GRACE


def _version(number: int | None) -> str:
    return "no version" if number is None else f"version {number}"
