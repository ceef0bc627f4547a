"""Start afresh where records are lost."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import cast
from uuid import uuid4

from mlgate.checks.window import MonitorCheck
from mlgate.errors import MissingError, UsageError
from mlgate.phrases import unknown
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.alias import Alias
from mlgate.registry.connection import Registry
from mlgate.registry.entries import Entry
from mlgate.registry.problem_store import ProblemStore, timelines
from mlgate.registry.problems import MAX_NAME, Note, Record
from mlgate.registry.runs import find_runs, load_report
from mlgate.registry.timeline import Timeline
from mlgate.workflows.monitoring.acknowledging import end_by_hand, given_reason
from mlgate.workflows.monitoring.alerts import Evidence
from mlgate.workflows.windows import HISTORY


def reset_ledger(registry: Registry, policy: Policy, *, reason: str, actor: Actor | None = None) -> Entry | None:
    """Replace a lost ledger by one that opens with who and why. The alias stays. None means that it was whole."""
    model = policy.registered_model
    alias = Alias(registry, model, policy.alias, actor)
    champion = registry.model(model).aliases.get(policy.alias)
    # Monitoring needs the champion's profile, and a version that was rolled back must not look new to the sensor.
    profiles = find_runs(registry, {"kind": "profile", "model": model, "version": str(champion)}, page_size=1)
    profile = next((run.info.run_id for run in profiles), None)
    newer = reversed(registry.versions_above(model, champion or 0))
    gated = next((number for number in newer if "mlgate_report" in registry.version(model, number).tags), None)
    return alias.ledger.reset(
        alias.entry("reset", champion, reason=given_reason(reason), profile=profile, last_gated=gated)
    )


def reset_alerts(
    registry: Registry, policy: Policy, *, reason: str, close: str | None = None, actor: Actor | None = None
) -> list[str]:
    """Replace each lost record of alerts, and end the open alerts of the timeline `close`. Returns those changed."""
    model, changed = policy.registered_model, []
    note = Note(action="reset", reason=given_reason(reason), actor=actor or Actor(), time=datetime.now(UTC))
    found = {name: kept for (_, name), kept in timelines(registry, model).items()}
    if close is not None and close not in found:
        raise UsageError(unknown("timeline with alerts", close, sorted(found)))
    for timeline, record in found.items():
        store = ProblemStore(registry, model, timeline)
        if isinstance(record, MissingError):
            store.start_afresh(_rebuilt(registry, policy, timeline, note))
        if timeline == close:
            store.change(partial(_close, note.model_copy(update={"action": "close"}), model))
        if timeline == close or isinstance(record, MissingError):
            changed.append(timeline)
    return changed


def _rebuilt(registry: Registry, policy: Policy, timeline: str, note: Note) -> Record:
    """With the problems that the last windows show, so that whoever was told of one still hears of its end."""
    record, checks = Record(notes={uuid4().hex[:12]: note}), cast(tuple[MonitorCheck, ...], policy.monitor)
    evidence = partial(Evidence, checks=checks, now=note.time, timeline=timeline)
    for stored in reversed(Timeline(registry, policy.registered_model, timeline).newest(HISTORY)):
        with suppress(MissingError):
            if stored.is_live:
                report, version = load_report(registry, stored.run_id), int(stored.tags["champion"])
                evidence(report=report, version=version, run_id=stored.run_id, actor=stored.actor).apply(record)
    return record


def _close(note: Note, model: str, record: Record) -> None:
    record.notes[uuid4().hex[:12]], record.latest = note, {}
    for problem in record.problems.values():
        problem.accepted, problem.acknowledged = (), None
        if problem.is_open:
            problem.subjects = ()
            end_by_hand(record, problem, f"{model}: {problem.title_of_check[:MAX_NAME]} was closed by hand", note)
