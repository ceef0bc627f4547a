"""The Jobs that judge a window, and those that take what is due afterwards."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Generic

from pydantic import Field

from mlgate.errors import told_of
from mlgate.jobs.job import Connections, Data, Job, Outcome, PolicyJob
from mlgate.registry.actor import Actor
from mlgate.registry.latest import note_failure
from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.problems import Alert, Latest, Message, Problem, Record
from mlgate.registry.timeline import Timeline, hashed
from mlgate.report import Report, WindowSummary
from mlgate.workflows.monitoring import delivery
from mlgate.workflows.results import Monitored


class Monitor(PolicyJob[Monitored]):
    data: Data
    window: Any = None
    labels: Data = None
    reference: Data = None
    timeline: str = "main"
    backfill: bool = False
    scheduled: bool = False
    earlier_data: dict[str, str] = Field(default_factory=dict)
    channels: dict[str, str] | None = None
    remind_after: timedelta | None = None

    def run(self, connections: Connections) -> Monitored:
        from mlgate.workflows.monitoring.recorded import Monitoring

        data, login = connections.split(self.data)
        run = self.model_dump(include={"backfill", "scheduled", "earlier_data"})
        arguments = self.arguments(connections, but=("data", "window", *run))
        return Monitoring(connections.registry, login=login, **arguments).run(data, self.window, **run)


class DrillDown(PolicyJob[list[str]]):
    report: Report
    data: Data
    reference: Data
    page: Data

    def run(self, connections: Connections) -> list[str]:
        """What went wrong, since a page that is missing must hold up no alert."""
        from mlgate.tables.destinations import drafting
        from mlgate.workflows.monitoring.drill_down import drill_down

        try:
            with drafting(connections.locate(self.page)) as draft:
                draft.write_text(drill_down(**self.arguments(connections, but=("page", "actor"))), encoding="utf-8")
        except Exception as error:
            return [f"The drill-down page could not be written. {told_of(error, 'It')}"]
        return []


class TimelineJob(Job[Outcome], Generic[Outcome]):
    model: str
    timeline: str = "main"

    def store(self, connections: Connections) -> ProblemStore:
        return ProblemStore(connections.registry, self.model, self.timeline)


class FindWaiting(TimelineJob[list[WindowSummary]]):
    window: Any

    def run(self, connections: Connections) -> list[WindowSummary]:
        """This window, and then the earlier ones that a `Monitor` would now read again for their labels."""
        from mlgate.workflows.late_labels import waiting_windows
        from mlgate.workflows.stored_windows import summary_of
        from mlgate.workflows.windows import name_window

        waiting = waiting_windows(Timeline(connections.registry, self.model, self.timeline), datetime.now(UTC))
        return [name_window(self.window), *map(summary_of, waiting)]


class CountOpenAlerts(TimelineJob[dict[str, int]]):
    def run(self, connections: Connections) -> dict[str, int]:
        """By severity."""
        problems = self.store(connections).read().problems.values()
        return dict(Counter(problem.severity for problem in problems if problem.is_open))


class NoteFailure(TimelineJob[Latest]):
    actor: Actor
    reason: str

    def run(self, connections: Connections) -> Latest:
        return self.store(connections).change(partial(note_failure, actor=self.actor, reason=self.reason))


class TakeMessage(TimelineJob[tuple[str, Message] | None]):
    sender: str
    channels: tuple[str, ...]
    delivered: str | None = None

    def run(self, connections: Connections) -> tuple[str, Message] | None:
        return delivery.next_message(self.store(connections), self.sender, self.channels, delivered=self.delivered)


class Unsent(TimelineJob[dict[str, Message]]):
    """Drops the news that has been sent, keeps what could not be, and gives all that is kept, oldest first."""

    sent: tuple[str, ...] = ()
    keep: tuple[Message, ...] = ()

    def run(self, connections: Connections) -> dict[str, Message]:
        def settle(record: Record) -> dict[str, Message]:
            record.unsent = {key: each for key, each in record.unsent.items() if key not in self.sent}
            record.unsent |= {hashed(f"{each.alert.key} {each.channel}"): each for each in self.keep}
            return record.unsent

        return self.store(connections).change(settle)


class TakeAlarms(TimelineJob[list[Alert]]):
    sender: str

    def run(self, connections: Connections) -> list[Alert]:
        return self.store(connections).change(partial(delivery.alarms, run=self.sender, now=datetime.now(UTC)))


class AskForRetraining(TimelineJob[list[Problem]]):
    sender: str
    champion: int
    moment: datetime
    again_after: timedelta

    def run(self, connections: Connections) -> list[Problem]:
        terms = self.model_dump(include={"champion", "moment", "again_after"})
        return self.store(connections).change(partial(delivery.ask_for_retraining, run=self.sender, **terms))
