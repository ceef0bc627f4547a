"""The Jobs that give a verdict: on a batch of data, or on a registered version."""

from pathlib import Path

from pydantic import Field

from mlgate.jobs.job import Connections, Data, PolicyJob
from mlgate.models import Scored
from mlgate.workflows.outcomes import Checked


class Validate(PolicyJob[Checked]):
    data: Data
    tables: dict[str, Data] = Field(default_factory=dict)
    broken_rows: str | Path | None = None
    clean_rows: str | Path | None = None
    record: bool = False

    def run(self, connections: Connections) -> Checked:
        from mlgate.registry.runs import save_report
        from mlgate.workflows.validation.validate import validate

        report = validate(**self.arguments(connections, but=("record", "actor")))
        return Checked(report, save_report(connections.registry, report, self.actor) if self.record else None)


class Gate(PolicyJob[Checked]):
    version: int
    data: Data
    train: Data = None
    tables: dict[str, Data] = Field(default_factory=dict)
    only: str | tuple[str, ...] | None = None
    candidate: Scored | None = None
    champion: Scored | None = None
    model_python: str | Path | None = None
    counterexamples: str | Path | None = None

    def run(self, connections: Connections) -> Checked:
        from mlgate.workflows.gate.recorded import gate_version

        return gate_version(connections.registry, **self.arguments(connections))
