"""The Jobs of a rollout."""

from pathlib import Path
from typing import Any

from pydantic import Field

from mlgate.jobs.job import Connections, Data, PolicyJob
from mlgate.models import Scored
from mlgate.report import WindowSummary
from mlgate.workflows.promotion.turns import RolledOut


class Rollout(PolicyJob[RolledOut]):
    data: Data
    window: Any = None
    labels: Data = None
    candidate: Scored | None = None
    champion: Scored | None = None
    former: Scored | None = None
    model_python: str | Path | None = None
    backfill: bool = False
    earlier_data: dict[str, str] = Field(default_factory=dict)

    def run(self, connections: Connections) -> RolledOut:
        from mlgate.workflows.rollout.recorded import Period

        data, login = connections.split(self.data)
        arguments = self.arguments(connections, but=("data", "window", "earlier_data"))
        own = {"data": data, "login": login, "window": self.window, "earlier_data": self.earlier_data}
        return Period(connections.registry, **arguments, **own).run()


class FindUnlabelled(PolicyJob[list[WindowSummary]]):
    window: Any

    def run(self, connections: Connections) -> list[WindowSummary]:
        """This window, and then the earlier ones that a `Rollout` would now read again for their labels."""
        from mlgate.workflows.rollout.recorded import awaiting_labels
        from mlgate.workflows.stored_windows import summary_of
        from mlgate.workflows.windows import name_window

        waiting = awaiting_labels(connections.registry, **self.arguments(connections, but=("window",)))
        return [name_window(self.window), *map(summary_of, waiting)]
