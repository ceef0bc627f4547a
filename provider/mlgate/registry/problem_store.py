"""Where MLflow keeps the record of alerts, and how that of the first release is read."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from mlgate.errors import MissingError, UsageError
from mlgate.registry.connection import Registry
from mlgate.registry.journal import Document, Journal, read_all
from mlgate.registry.names import recorded_name
from mlgate.registry.problems import FORMAT, Message, Problem, Record
from mlgate.registry.runs import PREFIX, Files, find_runs
from mlgate.registry.timeline import hashed

log = logging.getLogger(__name__)

T = TypeVar("T")


class ProblemStore:
    def __init__(self, registry: Registry, model: str, timeline: str) -> None:
        self._registry = registry
        self.model = model
        self.timeline = timeline
        name = f"alerts-{hashed(f'{recorded_name(registry, model)}/{timeline}')}"
        self._journal = Journal(registry, name, {"kind": "alerts", "model": model, "timeline": timeline}, self._first)
        self._last_seen: Document | None = None

    @property
    def files(self) -> Files | None:
        """A place beside the record, once that has been read."""
        return self._journal.files

    def read(self) -> Record:
        with self._saying_the_way_out():
            self._last_seen = self._journal.read()
        return _record(self._last_seen)

    def last_seen(self) -> Record:
        return self.read() if self._last_seen is None else _record(self._last_seen)

    def change(self, edit: Callable[[Record], T]) -> T:
        """Store what `edit` does to the record. If another writer comes first, it is called again on theirs."""
        is_fresh = self._last_seen is None
        while True:
            record = self.read() if is_fresh else self.last_seen()
            before, after = record.model_dump(mode="json"), self._last_seen or {}
            result = edit(record)
            if (document := record.model_dump(mode="json")) != before:
                with self._saying_the_way_out():
                    if self._journal.write(document, after=after):
                        self._last_seen = document
                        return result
            elif is_fresh:
                return result
            is_fresh = True

    def start_afresh(self, record: Record) -> None:
        self._last_seen = record.model_dump(mode="json")
        self._journal.start_afresh(self._last_seen)

    def _first(self) -> Document:
        runs = list(find_runs(self._registry, {"kind": "problems", "model": self.model, "timeline": self.timeline}))
        return (_from_format_1(runs[-1]) if runs else Record()).model_dump(mode="json")

    @contextmanager
    def _saying_the_way_out(self) -> Iterator[None]:
        try:
            yield
        except MissingError as fault:
            raise _lost(fault) from None


def timelines(registry: Registry, model: str | None = None) -> dict[tuple[str, str], Record | MissingError]:
    """The records of alerts of one model or of all, by the model's recorded name and the timeline."""
    found: dict[tuple[str, str], Record | MissingError] = {}
    for run in find_runs(registry, {"kind": "problems"} | ({"model": model} if model else {})):
        found[run.data.tags[f"{PREFIX}model"], run.data.tags[f"{PREFIX}timeline"]] = _from_format_1(run)
    for tags, read in read_all(registry, "alerts", model and recorded_name(registry, model)):
        found[tags["model"], tags["timeline"]] = _lost(read) if isinstance(read, MissingError) else _record(read)
    return found


def _lost(fault: MissingError) -> MissingError:
    return MissingError(
        f"The model's record of alerts cannot be read. {fault} "
        "Restore the run, or start afresh with `mlgate reset --policy FILE --reason TEXT`."
    )


def _record(document: Document) -> Record:
    _refuse_a_later_format(document["about"]["format"])
    return Record.model_validate(document)


def _refuse_a_later_format(written_in: int) -> None:
    if written_in > FORMAT:
        raise UsageError(f"The stored alerts have format {written_in}, which needs a newer mlgate.")


def _from_format_1(run: Any) -> Record:
    """It kept a tag for each problem, and a channel was due whatever it had not been told."""
    _refuse_a_later_format(int(run.data.tags[f"{PREFIX}format"]))
    record = Record()
    for key, text in run.data.tags.items():
        if key.startswith(f"{PREFIX}problem."):
            try:
                _carry_over(json.loads(text), record)
            except ValueError:
                # MLflow cut it short. If its check still fails, the next window opens it again.
                log.warning("The tag %s of the MLflow run %s is damaged, and is left out.", key, run.info.run_id)
    return record


def _carry_over(old: Mapping[str, Any], record: Record) -> None:
    is_open = bool(old["subjects"])
    told = {f"{old['severity']}/{channel}": what for channel, what in old["told"].items()}
    emitted = old["claimed_by"] and max((what["time"] for what in told.values()), default=None)
    problem = record.problems[old["key"]] = Problem.model_validate(
        {
            **old,
            "action": "trigger" if is_open else "resolve",
            "status": "fail" if old["title"].endswith("failed") else "error",
            "subjects": (),
            "failed": old["subjects"],
            "is_timed": old["window"][4:5] == "-" and old["window"].endswith("Z"),
            "failed_at": [old["position"]] if is_open else [],
            "retraining": {"version": None, "moment": emitted, "run": ""} if emitted else None,
            "told": {channel: what["time"] for channel, what in told.items()},
        }
    )
    for channel, what in told.items():
        record.channels[channel] = problem.told[channel]
        if not is_open or what["revision"] < old["revision"]:
            record.messages[f"{problem.key}/{channel}"] = Message(alert=problem.alert, channel=channel)
