"""The record of one timeline's alerts: its problems, and what each channel has yet to hear."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from mlgate.checks.accepted import Accepted, Breakage
from mlgate.judge import Verdict
from mlgate.measurements import Severity
from mlgate.registry.actor import Actor
from mlgate.registry.timeline import hashed
from mlgate.report import WindowSummary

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
