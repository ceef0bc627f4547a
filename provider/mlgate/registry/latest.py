"""What each task last did for a model. It is kept in the record of alerts, which a window writes to anyway."""

from __future__ import annotations

import logging
from datetime import UTC, datetime

from mlgate.errors import MissingError
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.problems import Latest, Record
from mlgate.registry.runs import StoredReport
from mlgate.report import Report, WindowSummary

log = logging.getLogger(__name__)

MAX_REASON = 300


def note_window(record: Record, report: Report, run_id: str, actor: Actor, now: datetime) -> None:
    """Unless the task has recorded a later one."""
    window = report.window
    assert window
    latest = _latest("window", report, run_id, actor, now)
    record.latest.pop(latest.model_copy(update={"kind": "failure"}).key, None)
    periods = [(window.end - window.start).total_seconds()] if window.start and window.end else []
    last = record.latest.get(latest.key)
    if last and last.window and bool(last.window.start) == bool(window.start):
        # A window in the future is a slip of the pen, and must not stay the latest.
        if window.position < last.window.position <= max(now, last.time).timestamp():
            return
        step = window.position - last.window.position
        periods.append((last.period or 0) if step <= 0 else step if window.start else (now - last.time).total_seconds())
    record.latest[latest.key] = latest.model_copy(update={"period": max(periods, default=0) or None})


def note_verdict(record: Record, report: Report, run_id: str) -> None:
    """For a window that was judged again."""
    for latest in record.latest.values():
        if latest.report == run_id:
            latest.verdict, latest.reason = report.verdict, report.reason[:MAX_REASON]


def note_validation(registry: Registry, report: Report, run_id: str, actor: Actor) -> None:
    latest = _latest("validation", report, run_id, actor, datetime.now(UTC))

    def note(record: Record) -> None:
        last = record.latest.get(latest.key)
        # Of a mapped task's batches, one that passes does not hide one that failed.
        is_sibling = last and last.actor.run_id == actor.run_id and last.actor.map_index != actor.map_index
        if not (last and is_sibling and last.verdict == "fail"):
            record.latest[latest.key] = latest

    try:
        if report.model:
            ProblemStore(registry, report.model, "main").change(note)
    except MissingError as lost:
        log.warning("The list of models will not show this validation. %s", lost)


def note_failure(record: Record, actor: Actor, reason: str) -> Latest:
    latest = Latest(kind="failure", actor=actor, time=datetime.now(UTC), verdict="fail", reason=reason[:MAX_REASON])
    record.latest[latest.key] = latest
    return latest


def latest_of(stored: StoredReport) -> Latest:
    """For a report that was stored with no such note."""
    window = WindowSummary(key=stored.window, position=stored.metrics["window_position"]) if stored.window else None
    told = {"verdict": stored.verdict, "reason": stored.reason[:MAX_REASON], "window": window, "report": stored.run_id}
    kind = "window" if window else "validation"
    return Latest.model_validate({"kind": kind, "actor": stored.actor, "time": stored.time, **told})


def _latest(kind: str, report: Report, run_id: str, actor: Actor, now: datetime) -> Latest:
    told = {"verdict": report.verdict, "reason": report.reason[:MAX_REASON], "window": report.window}
    return Latest.model_validate({"kind": kind, "actor": actor, "time": now, "report": run_id, **told})
