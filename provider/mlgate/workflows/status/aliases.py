"""What a model's ledger says needs attention: an alias that is astray, or a version that waits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from mlgate.phrases import ago
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.entries import INTENTS, RESULTS, Entry, basis_in, champion_in, last_move, shown, unfinished
from mlgate.registry.lineup import Lineup
from mlgate.registry.overview import Overview
from mlgate.workflows.status.concerns import Concern

_UNDER_WAY = timedelta(minutes=1)
"""The aliases and the ledger are not read at one instant, so a move this recent may be in only one of them."""
_KEEP_OR_UNDO = "Undo it with mlgate rollback, or keep that version with mlgate adopt."
_DECIDE = "Answer under Required Actions if Airflow asks there, or else run mlgate approve."
_UNDECIDED = "and waits to be approved or promoted."


@dataclass(frozen=True)
class Aliases:
    overview: Overview
    now: datetime
    may_see: Callable[[Actor], bool]

    @cached_property
    def visible(self) -> list[Entry]:
        return [entry for entry in shown(self.overview.entries) if self.may_see(entry.actor)]

    def concerns(self) -> Iterator[Concern]:
        for alias in dict.fromkeys(entry.alias for entry in self.overview.entries):
            yield from (*self._about_the_holder(alias), *self._about_candidates(alias), *self._in_line(alias))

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
        own = [each for each in self.visible if alias in (each.alias, each.towards)]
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

    def _results(self, alias: str, version: int | None) -> list[Entry]:
        """The last for each family of checks."""
        own = (
            each for each in self.visible if each.action in RESULTS and (each.alias, each.version) == (alias, version)
        )
        return list({family: each for each in own for family in each.families}.values())

    def _is_for_staging(self, alias: str) -> bool:
        own = [each for each in self.overview.entries if each.alias == alias]
        return not any(each.action in (*RESULTS, "promote", "adopt", "reset") for each in own)


def _version(number: int | None) -> str:
    return "no version" if number is None else f"version {number}"
