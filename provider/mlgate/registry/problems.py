"""Monitoring problems, and who has been told of them: one tag each, on one run for each timeline."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict

from mlgate.errors import UsageError
from mlgate.measurements import Severity
from mlgate.registry.connection import Registry
from mlgate.registry.runs import PREFIX, find_runs, finish_run, start_run, tag_run

FORMAT = 1
_TAG = "problem."


class Told(BaseModel):
    revision: int
    time: datetime


class Problem(BaseModel):
    """What is, or last was, wrong by one check."""

    model_config = ConfigDict(frozen=True)

    key: str
    check: str
    name: str | None
    severity: Severity
    subjects: tuple[str, ...]
    """Short hashes of all that has failed since it opened. Empty once it is resolved."""
    revision: int
    """Goes up when it opens, and when it spreads to another subject."""
    since: str
    window: str
    position: float
    report: str
    title: str
    summary: str
    told: dict[str, Told]
    """By channel."""
    claimed_by: str | None
    """The task run that emitted the drift event."""

    @property
    def is_open(self) -> bool:
        return bool(self.subjects)


class ProblemStore:
    def __init__(self, registry: Registry, model: str, timeline: str) -> None:
        self._registry = registry
        self.model = model
        self.timeline = timeline
        self._tags = {"kind": "problems", "model": model, "timeline": timeline}

    def load(self) -> dict[str, Problem]:
        runs = list(find_runs(self._registry, self._tags))
        return _problems(runs[-1].data.tags) if runs else {}

    def save(self, problem: Problem) -> None:
        tag_run(self._registry, self._run_id, {_TAG + problem.key: problem.model_dump_json()})

    @cached_property
    def _run_id(self) -> str:
        if not any(find_runs(self._registry, self._tags)):
            run = start_run(self._registry, f"alerts {self.model}", {**self._tags, "format": FORMAT})
            finish_run(self._registry, run.run_id)
        # If two tasks made one at once, all use the oldest.
        *_, oldest = find_runs(self._registry, self._tags)
        return str(oldest.info.run_id)


def open_problems(registry: Registry) -> dict[str, list[Problem]]:
    """Every model's open problems, from one search."""
    found: dict[str, list[Problem]] = {}
    for run in find_runs(registry, {"kind": "problems"}):
        still_open = [problem for problem in _problems(run.data.tags).values() if problem.is_open]
        found.setdefault(run.data.tags[f"{PREFIX}model"], []).extend(still_open)
    return found


def _problems(tags: Mapping[str, Any]) -> dict[str, Problem]:
    if int(tags[f"{PREFIX}format"]) > FORMAT:
        raise UsageError(f"The stored alerts have format {tags[f'{PREFIX}format']}, which needs a newer mlgate.")
    problems = [Problem.model_validate_json(text) for key, text in tags.items() if key.startswith(PREFIX + _TAG)]
    return {problem.key: problem for problem in problems}
