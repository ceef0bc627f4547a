"""The record of one timeline's alerts: its problems, and what each channel has yet to hear."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from mlgate.checks.accepted import Accepted, Breakage
from mlgate.errors import MissingError, UsageError
from mlgate.judge import Verdict
from mlgate.measurements import Severity
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.journal import Document, Journal, read_all
from mlgate.registry.names import recorded_name
from mlgate.registry.runs import PREFIX, Files, find_runs
from mlgate.registry.timeline import hashed
from mlgate.report import WindowSummary

log = logging.getLogger(__name__)

T = TypeVar("T")

FORMAT = 2
MAX_TITLE = 130
"""What Opsgenie takes as a message."""
MAX_NAME = 100
"""Of a model, a check or some columns, in an alert."""
ADVICE, STATISTICS = "What to do: ", "Found by "
"""How the second and third parts of a summary begin."""
LABELS = {"block": "urgent", "warn": "warning"}
"""The severities, for a person. Monitoring stops nothing, so it never says "block"."""


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Alert(_Part):
    """What a notifier hears."""

    action: Literal["trigger", "resolve"]
    key: str
    check: str
    name: str | None = None
    """The one that the policy gives the check."""
    severity: Severity
    title: str
    summary: str
    window: str
    version: int | None = None
    subjects: tuple[str, ...] = ()
    """The columns or groups that it is news about."""
    report: str
    """The run that holds the window's report. Empty for news of the model itself."""

    @property
    def title_of_check(self) -> str:
        return self.name or self.check

    @property
    def label(self) -> str:
        return "resolved" if self.action == "resolve" else LABELS[self.severity]

    @property
    def parts(self) -> tuple[str, str, str]:
        """Of the summary: what happened, what to do, and the statistics."""
        told, opening, statistics = self.summary.rpartition(f" {STATISTICS}")
        news, _, advice = (told or self.summary).partition(f" {ADVICE}")
        return news, advice, f"{opening}{statistics}".strip() if told else ""


class Retraining(_Part):
    """The drift event that a problem last caused."""

    version: int | None
    moment: datetime
    run: str


class Acknowledgement(_Part):
    """A person knows of a problem, and need not hear of it again for a while."""

    actor: Actor
    reason: str
    until: datetime
    covers: tuple[str, ...]
    """The problem's `failed` and `status` at the time."""
    status: Literal["fail", "error"]
    is_outgrown: bool = False
    """The problem has spread since, or is of a new kind."""


class Problem(Alert):
    """What is, or last was, wrong by one check, with the latest news of it."""

    identity: str = ""
    is_break: bool = False
    """A check's broken columns are a problem of their own, which begins and ends whatever else has drifted."""
    status: Literal["fail", "error"]
    """The worse of the two, since it opened."""
    failed: tuple[str, ...]
    """Short hashes of all the subjects that have failed since it opened, with how if they are broken."""
    since: str
    position: float
    """How far the latest window with a say reaches."""
    is_timed: bool
    """Whether `position` is a time. A count cannot be set against one."""
    failed_at: tuple[float, ...] = ()
    """The places of the last windows that failed, which are no news if they are run again."""
    jumped_at: dict[str, float] = {}
    """For those in `failed` that shifted suddenly, the place of the last window in which they did."""
    needs_retraining: bool = False
    retraining: Retraining | None = None
    told: dict[str, datetime] = {}
    """When each channel was last sent word of it, since it opened."""
    actor: Actor | None = None
    """Who made its latest report. The first release did not note that."""
    acknowledged: Acknowledgement | None = None
    is_withheld: bool = False
    """It came back while it was acknowledged, so nobody has been told."""
    breaks: tuple[Breakage, ...] = ()
    """What a person could accept as normal."""
    accepted: tuple[Breakage, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.action == "trigger"

    @property
    def alert(self) -> Alert:
        return Alert.model_validate(self.model_dump())

    @property
    def news(self) -> str:
        """What happened, without the model's name, for a list that gives it already."""
        told = self.parts[0]
        # The first release opened a summary with the check and the window.
        return "".join(told.partition(", since ")[1:])[2:] if self.parts[1] else told.split(f"{self.window}. ", 1)[-1]

    @property
    def extent(self) -> str:
        """Changes when the problem spreads, or is of a new kind."""
        return hashed(repr((self.since, self.status, self.failed)))

    def silence(self, now: datetime) -> Acknowledgement | None:
        return self.acknowledged if self.acknowledged and now < self.acknowledged.until else None

    def end(self) -> list[Alert]:
        """The news of its resolution, which is none if its opening was withheld."""
        was_withheld, self.is_withheld = self.is_withheld, False
        return [] if was_withheld else [self.alert]


class Message(_Part):
    """An alert on its way to one channel. It stays in the record until it is delivered."""

    alert: Alert
    channel: str
    sender: str | None = None
    """The run that has taken it."""
    taken: datetime | None = None

    def among(self, channels: Iterable[str]) -> list[str]:
        """Who hears it from a task that has these: its own channel, or else all that hear of its severity."""
        alike = [name for name in channels if name.startswith(f"{self.alert.severity}/")]
        return [self.channel] if self.channel in alike else alike


class Note(_Part):
    """What a person did, and why."""

    action: str
    reason: str
    actor: Actor
    time: datetime
    problem: str | None = None
    """The key of the one that was acknowledged or accepted."""
    about: str = ""
    """Its title at the time."""
    until: datetime | None = None


class Latest(_Part):
    """What one task last did for the model, so that a list of all models need not search for each one's."""

    kind: Literal["window", "validation", "failure"]
    """A `failure` is a monitoring task that did not get as far as a report."""
    actor: Actor
    time: datetime
    verdict: Verdict
    reason: str
    report: str | None = None
    window: WindowSummary | None = None
    period: float | None = None
    """The seconds from one window to the next, if that is known."""

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.actor.dag_id}/{self.actor.task_id}"


class Record(_Part):
    about: dict[str, int] = {"format": FORMAT}
    """Also `judged`, which counts the windows."""
    problems: dict[str, Problem] = {}
    past: dict[str, tuple[str, str, str]] = {}
    """Of the problems that have since opened again: the key, and the windows that opened and resolved it."""
    checks: dict[str, str] = {}
    """The policy's checks when a window was last judged, by identity."""
    channels: dict[str, datetime] = {}
    """When a run last had each channel. A name starts with the severity that it hears of, as in `block/`."""
    messages: dict[str, Message] = {}
    """Oldest first."""
    unsent: dict[str, Message] = {}
    """News of promotions and rollbacks that a notifier could not take, for the next task of this model to send."""
    notes: dict[str, Note] = {}
    windows: dict[str, str] = {}
    """The runs of the latest windows, by hashes of their names and files. It settles who stores a new one."""
    latest: dict[str, Latest] = {}

    @property
    def accepted(self) -> Accepted:
        found: dict[tuple[str, str | None], list[Breakage]] = {}
        for problem in self.problems.values():
            found.setdefault((problem.check, problem.name), []).extend(problem.accepted)
        return found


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
