"""The newest of all that is recorded about a model, or about every model in a dozen calls. Nothing here writes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from mlgate.errors import MissingError, UsageError
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.entries import Entry
from mlgate.registry.latest import latest_of
from mlgate.registry.ledger import Ledger, recent_entries
from mlgate.registry.names import models_with_ledgers
from mlgate.registry.problem_store import timelines
from mlgate.registry.problems import Latest, Record
from mlgate.registry.runs import describe_report, find_reports
from mlgate.registry.timeline import newest_windows

RECENT_VALIDATIONS = 50
"""The first release noted none in the record of alerts, so the newest are also searched for."""


@dataclass
class Overview:
    name: str
    aliases: Mapping[str, int] = field(default_factory=dict)
    """As the registry has them now."""
    entries: list[Entry] = field(default_factory=list)
    records: dict[str, Record] = field(default_factory=dict)
    """By timeline."""
    validations: list[Latest] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Why some of it cannot be read."""

    @property
    def latest(self) -> list[Latest]:
        """Of each task, the newest first."""
        noted = (each for record in self.records.values() for each in record.latest.values())
        validations = {each.key: each for each in reversed(self.validations)}
        others = []
        for each in noted:
            if each.kind == "validation":
                validations[each.key] = each
            else:
                others.append(each)
        return sorted([*validations.values(), *others], key=lambda each: each.time, reverse=True)

    @property
    def actors(self) -> Iterator[Actor]:
        yield from (each.actor for each in self.entries)
        yield from (each.actor for each in self.latest)
        yield from (each.actor for record in self.records.values() for each in record.problems.values() if each.actor)


def overview(registry: Registry, model: str) -> Overview:
    """With its whole ledger."""
    found = Overview(model)
    try:
        registered = registry.model(model)
        found.aliases, found.entries = registered.aliases, Ledger(registry, model, registered).read()
    except MissingError:
        pass  # Its data can be validated before any version is registered.
    except UsageError as fault:
        found.faults.append(str(fault))
    for (_, timeline), record in timelines(registry, model).items():
        _add(registry, found, timeline, record)
    found.validations = list(map(latest_of, find_reports(registry, stage="data", model=model, limit=1)))
    return found


def overviews(registry: Registry) -> list[Overview]:
    """Of every model that has a record and was not deleted, with the recent part of its ledger."""
    names, models = models_with_ledgers(registry)
    found = {name: Overview(name, model.aliases) for name, model in models.items()}
    for name, entries in recent_entries(registry, models.values()).items():
        if isinstance(entries, UsageError):
            found[name].faults.append(str(entries))
        else:
            found[name].entries = entries

    def of(recorded: str) -> Overview | None:
        return found.get(names[recorded]) if recorded in names else found.setdefault(recorded, Overview(recorded))

    for (recorded, timeline), record in timelines(registry).items():
        if own := of(recorded):
            _add(registry, own, timeline, record)
    for stored in find_reports(registry, stage="data", limit=RECENT_VALIDATIONS):
        if stored.model and (own := of(stored.model)):
            own.validations += [latest_of(stored)]
    return list(found.values())


def _add(registry: Registry, found: Overview, timeline: str, record: Record | MissingError) -> None:
    """Until its next window, a record of the first release lacks some things that take a call to look up."""
    if isinstance(record, MissingError):
        found.faults.append(str(record))
        return
    found.records[timeline] = record
    was_monitored = record.windows or record.problems or not record.latest
    is_noted = any(each.kind == "window" for each in record.latest.values())
    if was_monitored and not is_noted and all(note.action != "close" for note in record.notes.values()):
        windows = map(latest_of, newest_windows(registry, found.name, timeline=timeline, count=1))
        record.latest |= {each.key: each for each in windows}
    for problem in record.problems.values():
        if problem.is_open and problem.actor is None:
            with suppress(MissingError):
                problem.actor = describe_report(registry, problem.report).actor
