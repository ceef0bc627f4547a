"""Bring a version from another model or registry. It arrives ungated, and no alias moves."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mlgate.errors import MissingError, UnreachableError, UsageError
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.copies import Origin, register_copy
from mlgate.registry.faults import DeniedError
from mlgate.registry.models import download, named_version
from mlgate.registry.runs import get_run
from mlgate.workflows.results import Copied


def copy_version(
    registry: Registry, policy: Policy, original: str, *, source: Registry | None = None, actor: Actor | None = None
) -> Copied:
    """`original` is `NAME/VERSION` or `NAME@ALIAS`, in `source` or else in the same registry."""
    source, model = source or registry, policy.registered_model
    name, number = named_version(source, original)
    if (source.address, source.registry_address, name) == (registry.address, registry.registry_address, model):
        raise UsageError(f"Version {number} is a version of {model} already. Name another model, or another registry.")
    if not (found := source.version(name, number)).ready:
        raise UsageError(f"Version {number} of {name} is not ready: its registration has not succeeded.")
    if found.is_prompt:
        raise UsageError(f"{name} is a prompt, and has no files to copy. Register its text with MLflow instead.")

    with TemporaryDirectory(prefix="mlgate-copy-") as folder:
        files = _fetch(source, name, number, Path(folder))
        if not (files / "MLmodel").is_file():
            raise UsageError(f"Version {number} of {name} is not an MLflow model: it has no MLmodel file.")
        report = found.tags.get("mlgate_report")
        origin = Origin(
            registry=source.address,
            model=name,
            version=number,
            digest=_digest(files),
            verdict=found.tags.get("mlgate_verdict"),
            report=report,
            url=_page_of(source, report) if report else None,
            actor=actor or Actor(),
        )
        # Tags may hold a threshold. Ours tell of a gate that says nothing about this registry's champion.
        tags = {key: value for key, value in found.tags.items() if not key.startswith(("mlgate_", "mlflow."))}
        version, changed = register_copy(registry, model, files, origin, tags)

    with TemporaryDirectory(prefix="mlgate-copy-") as folder:
        is_faithful = _digest(_fetch(registry, model, version, Path(folder))) == origin.digest
    if not is_faithful and changed:
        registry.delete_version(model, version)
        raise UnreachableError(f"The files of {origin} were changed on their way, so the copy was removed.")
    if not is_faithful:
        raise UsageError(f"Version {version} of {model} was copied from {origin}, but its files differ. Delete it.")
    return Copied(model, version, str(origin), changed)


def _fetch(registry: Registry, name: str, version: int, folder: Path) -> Path:
    files = download(registry, f"models:/{name}/{version}", folder)
    (files / "registered_model_meta").unlink(missing_ok=True)  # MLflow may add this, to name where it fetched from.
    return files


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        with file.open("rb") as content:
            digest.update(f"{file.relative_to(folder).as_posix()}\0".encode())
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _page_of(registry: Registry, run_id: str) -> str | None:
    with suppress(MissingError, DeniedError):
        return registry.run_url(run_id, get_run(registry, run_id).info.experiment_id)
    return None
