"""The Jobs on the ledger."""

from pathlib import Path
from typing import Literal

from mlgate.jobs.job import Connections, Data, PolicyJob
from mlgate.registry.rules import NotAllowedError, Standing
from mlgate.workflows.promotion.standing import answer, standing
from mlgate.workflows.promotion.turns import Turns
from mlgate.workflows.results import Copied, Move, Refusal


class Weigh(PolicyJob[Standing]):
    version: int

    def run(self, connections: Connections) -> Standing:
        return standing(connections.registry, **self.arguments(connections))


class Answer(PolicyJob[Standing | Refusal]):
    version: int
    action: Literal["approve", "decline"]
    reason: str
    result: str | None = None

    def run(self, connections: Connections) -> Standing | Refusal:
        try:
            return answer(connections.registry, **self.arguments(connections))
        except NotAllowedError as refusal:
            return Refusal(str(refusal), refusal.standing)


class Promote(PolicyJob[Move | Turns | Refusal]):
    version: int
    reference: Data = None
    model_python: str | Path | None = None

    def run(self, connections: Connections) -> Move | Turns | Refusal:
        from mlgate.workflows.promotion.challengers import release
        from mlgate.workflows.promotion.promote import promote

        arguments = self.arguments(connections)
        try:
            return (release if arguments["policy"].rollout else promote)(connections.registry, **arguments)
        except NotAllowedError as refusal:
            return Refusal(str(refusal), refusal.standing)


class Rollback(PolicyJob[Move]):
    to: int | None = None
    reason: str = ""

    def run(self, connections: Connections) -> Move:
        from mlgate.workflows.promotion.promote import rollback

        return rollback(connections.registry, **self.arguments(connections))


class Copy(PolicyJob[Copied]):
    original: str

    def run(self, connections: Connections) -> Copied:
        from mlgate.workflows.promotion.copying import copy_version

        return copy_version(connections.registry, source=connections.source, **self.arguments(connections))
