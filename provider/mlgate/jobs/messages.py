"""What a task and the interpreter that runs its Jobs say to each other: one line of JSON each time."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from pydantic import Field

from mlgate import errors
from mlgate.jobs.job import Connections, Job, Plain, Source
from mlgate.policy import load_policy
from mlgate.registry.connection import Registry, RegistrySettings
from mlgate.tables.logins import DatabaseLogin, S3Login

STOP_SECONDS = 5
"""How long an interpreter that is told to stop may take to tidy up."""


class Request(Plain):
    """A Job with its credentials, which is why it goes only through a pipe."""

    kind: str
    job: str = Field(repr=False)
    mlflow: RegistrySettings | None = Field(repr=False)
    source: RegistrySettings | None = Field(repr=False)
    logins: list[tuple[Source, DatabaseLogin | S3Login | None]] = Field(repr=False)

    @classmethod
    def of(cls, job: Job[Any], connections: Connections) -> Request:
        try:
            spelled = job.model_dump_json()
        except ValueError:
            # Pydantic hides a mistake in the policy, which loading it again tells.
            with suppress(ImportError):
                load_policy(getattr(job, "policy", {}))
            raise errors.UsageError(
                "With `python`, give data as a location, and the policy as a file or a dict of plain values."
            ) from None
        return cls(
            kind=f"{type(job).__module__}:{type(job).__name__}",
            job=spelled,
            mlflow=connections.mlflow and connections.mlflow.settings,
            source=connections.source and connections.source.settings,
            logins=list(connections.logins.items()),
        )

    def connections(self) -> Connections:
        mlflow, source = (Registry(**vars(each)) if each else None for each in (self.mlflow, self.source))
        return Connections(mlflow, dict(self.logins), source)


class Reply(Plain):
    """An Outcome as JSON or, where `error` names one of `mlgate.errors`, its sentence."""

    text: str
    error: str | None = None

    @classmethod
    def failing(cls, error: errors.MlgateError) -> Reply:
        kinds = (each for each in type(error).__mro__ if issubclass(each, errors.MlgateError))
        kind = next(each for each in kinds if each.__module__ == errors.__name__)
        return cls(text=str(error), error=kind.__name__)

    def outcome(self) -> str:
        if self.error:
            raise getattr(errors, self.error)(self.text)
        return self.text
