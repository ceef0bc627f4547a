"""Versions that were copied from elsewhere. A run holds each one's files, and says where they came from."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from mlgate.errors import MissingError, UsageError
from mlgate.registry.actor import Actor
from mlgate.registry.connection import ModelVersion, Registry
from mlgate.registry.faults import RejectedError
from mlgate.registry.runs import finish_run, get_run, log_on_run, start_run
from mlgate.registry.timeline import hashed

_RUN_TAG = "mlgate_copy"


class Origin(BaseModel):
    """Where a version came from, and how it stood there."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    registry: str
    model: str
    version: int
    digest: str = Field(description="SHA-256 over its files' names and contents.")
    verdict: str | None = None
    report: str | None = Field(None, description="The run over there that holds its gate's report.")
    url: str | None = Field(None, pattern="^https?://", description="That run's page.")
    actor: Actor
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))

    def __str__(self) -> str:
        return f"version {self.version} of {self.model} at {self.registry}"

    @property
    def folder(self) -> str:
        """The same for every copy of these files from there. A search returns a version's source, but not its tags."""
        return f"model-{hashed(f'{self}/{self.digest}')}"


def origin_of(registry: Registry, version: ModelVersion) -> Origin | None:
    with suppress(MissingError, KeyError, ValueError):
        return Origin.model_validate_json(get_run(registry, version.tags[_RUN_TAG]).data.params["origin"])
    return None


def register_copy(
    registry: Registry, model: str, files: Path, origin: Origin, tags: Mapping[str, str]
) -> tuple[int, bool]:
    """The version that holds these files, and whether this call made it."""
    from mlflow.entities.model_registry import ModelVersionTag

    _ensure_model(registry, model)
    earlier = _copies(registry, model, origin)
    if ready := [int(each.version) for each in earlier if each.status == "READY"]:
        return min(ready), False
    if registry.service.is_unity_catalog:
        _require_signature(files, origin)
    for unfinished in earlier:
        # Left by a try that died. No later version is gated while one is pending.
        registry.delete_version(model, int(unfinished.version))

    run = start_run(registry, f"copy {model}", {"kind": "copy", "model": model}, origin.actor.user)
    log_on_run(registry, run.run_id, parameters={"origin": origin.model_dump_json()})
    source = f"{run.artifact_uri}/{origin.folder}"
    with registry.calling(failed=f"The files of {origin} could not be uploaded."):
        registry.artifacts(run.artifact_uri).log_artifacts(str(files), origin.folder)
    finish_run(registry, run.run_id)
    listed = [ModelVersionTag(*tag) for tag in {**tags, _RUN_TAG: run.run_id}.items()]
    with registry.calling():
        made = registry.models.create_model_version(
            model, source, run.run_id, listed, description=f"A copy of {origin}.", local_model_path=str(files)
        )

    # Another task may have copied it meanwhile, or a call whose answer was lost may have been repeated.
    copies = {int(each.version): each.source for each in (made, *_copies(registry, model, origin))}
    first = min(copies)
    for number in [number for number in copies if copies[number] == source and number != first]:
        registry.delete_version(model, number)
    return first, copies[first] == source


def _copies(registry: Registry, model: str, origin: Origin) -> list[Any]:
    return [each for each in registry.search_versions(model) if (each.source or "").endswith(origin.folder)]


def _ensure_model(registry: Registry, model: str) -> None:
    with suppress(MissingError):
        registry.model(model)
        return
    try:
        with registry.calling():
            registry.models.create_registered_model(model)
    except RejectedError as refusal:
        with suppress(MissingError):
            registry.model(model)
            return
        raise refusal


def _require_signature(files: Path, origin: Origin) -> None:
    from mlflow.models import Model

    if not ((signature := Model.load(files).signature) and signature.outputs):
        raise UsageError(f"Unity Catalog needs a signature with inputs and outputs, which {origin} lacks.")
