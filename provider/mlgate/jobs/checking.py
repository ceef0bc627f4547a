"""The Jobs that give a verdict: on a batch of data, or on a registered version."""

from functools import partial
from pathlib import Path

from pydantic import Field

from mlgate.jobs.job import Connections, Data, PolicyJob
from mlgate.models import Scored
from mlgate.workflows.results import Checked


class Validate(PolicyJob[Checked]):
    data: Data
    tables: dict[str, Data] = Field(default_factory=dict)
    broken_rows: Data = None
    clean_rows: Data = None
    record: bool = False

    def run(self, connections: Connections) -> Checked:
        from mlgate.registry.latest import note_validation
        from mlgate.registry.runs import save_report
        from mlgate.workflows.validation.validate import validate

        report = validate(**self.arguments(connections, but=("record", "actor")))
        if not self.record:
            return Checked(report, None)
        run_id = save_report(connections.registry, report, self.actor)
        note_validation(connections.registry, report, run_id, self.actor)
        return Checked(report, run_id)


class _OnTestRows(PolicyJob[Checked]):
    data: Data
    train: Data = None
    labels: Data = None
    tables: dict[str, Data] = Field(default_factory=dict)
    only: str | tuple[str, ...] | None = None
    model_python: str | Path | None = None
    counterexamples: Data = None


class Gate(_OnTestRows):
    version: int
    refit_of: int | Scored | None = None
    candidate: Scored | None = None
    champion: Scored | None = None

    def run(self, connections: Connections) -> Checked:
        from mlgate.workflows.gate.recorded import gate_version

        return gate_version(connections.registry, **self.arguments(connections))


class DryRun(_OnTestRows):
    """A gate that records nothing. The models are URIs or columns, or a registered `version` and its champion."""

    version: int | None = None
    candidate: str | Scored | None = None
    champion: str | Scored | None = None

    def run(self, connections: Connections) -> Checked:
        from mlgate.registry.models import open_under
        from mlgate.workflows.gate.gate import gate

        arguments = self.arguments(connections, but=("version", "actor"))
        if self.version is not None:
            policy = arguments["policy"]
            registry, name = connections.registry, policy.registered_model
            opened = partial(open_under, policy, registry, model_python=self.model_python)
            arguments["candidate"] = opened(self.version, scored=arguments["candidate"])
            if not isinstance(self.champion, str):
                holder = registry.model(name).aliases.get(policy.alias)
                arguments["champion"] = opened(holder, scored=self.champion) if holder else None
        return Checked(gate(registry=connections.mlflow, **arguments), None)
