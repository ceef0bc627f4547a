"""A request as plain JSON, and the credentials that are kept out of it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, field_serializer

from mlgate.errors import UsageError
from mlgate.policy import load_policy
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.tables.logins import Login, locate

Outcome = TypeVar("Outcome")


class Plain(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True)


class Source(Plain):
    """A location that is read through a named connection."""

    location: str
    connection: str


Data = Annotated[Source | Any, Field(union_mode="left_to_right")]
"""A location. A frame also does, for a Job that stays in its process."""


@dataclass
class Connections:
    """What the front end has looked up for a Job. Without `mlflow`, the registry is the one in the environment."""

    mlflow: Registry | None = None
    logins: dict[Source, Login | None] = field(default_factory=dict)
    source: Registry | None = None
    """The other MLflow, from which a version is copied."""

    @cached_property
    def registry(self) -> Registry:
        return self.mlflow or Registry.from_environment()

    def split(self, data: Data) -> tuple[Any, Login | None]:
        return (data.location, self.logins[data]) if isinstance(data, Source) else (data, None)

    def locate(self, data: Data) -> Any:
        return locate(*self.split(data))


class Job(Plain, Generic[Outcome]):
    """Locations and names. What `run` returns is its Outcome, which is plain JSON too."""

    def __init__(self, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"`{first['loc'][0]}`: {first['msg']}.") from None

    def run(self, connections: Connections) -> Outcome:
        raise NotImplementedError

    @classmethod
    def outcomes(cls) -> TypeAdapter[Outcome]:
        """Writes and reads this Job's Outcomes."""
        return TypeAdapter(get_type_hints(cls.run)["return"])


class PolicyJob(Job[Outcome], Generic[Outcome]):
    policy: Any
    """A path, a dict or a `Policy`."""
    model: str | None = None
    actor: Actor = Field(default_factory=Actor)

    def arguments(self, connections: Connections, but: tuple[str, ...] = ()) -> dict[str, Any]:
        """A Job's own fields are its workflow's keywords."""
        own = {name: connections.locate(value) for name, value in self if name not in ("policy", "model", *but)}
        if "tables" in own:
            own["tables"] = {name: connections.locate(table) for name, table in own["tables"].items()}
        return own | {"policy": load_policy(self.policy, model=self.model)}

    @field_serializer("policy", when_used="json")
    def _spell_policy(self, policy: Any) -> Any:
        """One that holds objects, such as checks, is written as a policy file would have it."""
        try:
            return json.loads(json.dumps(policy, default=os.fspath))
        except TypeError:
            return load_policy(policy).model_dump(mode="json", exclude_defaults=True)
