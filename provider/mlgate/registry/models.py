"""Fetch a model from wherever MLflow keeps it."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from mlgate.errors import UnreachableError, UsageError
from mlgate.models import Scored
from mlgate.models.model import Model, Python, adapt, load
from mlgate.phrases import listed
from mlgate.policy import Policy
from mlgate.registry.access import without_login
from mlgate.registry.connection import Registry

_REGISTERED = re.compile(r"(?:models|prompts):/+(?P<name>[^/@]+)(?:/(?P<version>[^/]+)|@(?P<alias>[^/]+))/?")


def open_model(model: Any, *, registry: Registry | None = None, model_python: Python | None = None) -> Model:
    """Any kind of model, ready to be scored. Without `registry`, a URI is looked up as MLflow's client would."""
    if not isinstance(model, str | os.PathLike):
        return adapt(model)
    uri = os.fspath(model)
    parts = urlsplit(uri)
    if len(parts.scheme) <= 1 or parts.scheme == "file":
        folder = Path(unquote(parts.path) if parts.scheme == "file" else uri)
        if not folder.exists():
            raise UnreachableError(f"There is no model at {folder}.")
        return load(folder, str(folder), model_python)

    registry = registry or Registry.from_environment()
    if registered := _REGISTERED.fullmatch(uri):
        number = _version_number(registry, **registered.groupdict())
        return open_version(registry, registered["name"], number, model_python=model_python)
    return _fetch(registry, uri, without_login(uri), model_python)


def open_version(
    registry: Registry, name: str, version: int, *, scored: Scored | None = None, model_python: Python | None = None
) -> Model:
    """A registered version with its tags. With `scored`, its outputs are in the data, and nothing is downloaded.

    A prompt cannot be run, so its outputs are always in the data: by default, in the policy's logged columns.
    """
    found = registry.version(name, version)
    scored = scored or (Scored() if found.is_prompt else None)
    if scored is None:
        model = _fetch(registry, f"models:/{name}/{version}", f"Version {version} of {name}", model_python)
    elif scored.version in (None, version):
        model = adapt(scored)
    else:
        raise UsageError(f"The scored columns come from version {scored.version} of {name}, not version {version}.")
    return replace(model, name=name, version=version, tags=found.tags)


def open_under(
    policy: Policy, registry: Registry, version: int, scored: Scored | None, model_python: Python | None
) -> Model:
    """A version of the policy's model. A graded one is never run, as what it gives is an answer and not a grade."""
    scored = scored or (Scored() if policy.task == "graded" else None)
    return open_version(registry, policy.registered_model, version, scored=scored, model_python=model_python)


def named_version(registry: Registry, text: str) -> tuple[str, int]:
    """The model and the number that `NAME/VERSION` or `NAME@ALIAS` stands for."""
    if not (registered := _REGISTERED.fullmatch(f"models:/{text.strip().removeprefix('models:/')}")):
        raise UsageError(f"Name a version as NAME/VERSION or NAME@ALIAS, not as {without_login(text)[:80]!r}.")
    return registered["name"], _version_number(registry, **registered.groupdict())


def _version_number(registry: Registry, name: str, version: str | None, alias: str | None) -> int:
    if version and version.isdecimal():
        return int(version)
    registered = registry.model(name)
    known = registered.aliases if alias else {stage.lower(): number for stage, number in registered.stages.items()}
    if version == "latest" and (numbers := registry.versions_above(name, 0)):
        return numbers[-1]
    if (wanted := alias or str(version).lower()) not in known:
        has = f"; it has {listed(known)}" if known else ""
        raise UsageError(f"The model {name!r} has no {'alias' if alias else 'version or stage'} {wanted!r}{has}.")
    return known[wanted]


def _fetch(registry: Registry, uri: str, name: str, python: Python | None) -> Model:
    folder = Path(tempfile.mkdtemp(prefix="mlgate-model-"))
    try:
        model = load(download(registry, uri, folder), name, python)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    # A model may read its files as late as when it predicts.
    weakref.finalize(model.source, shutil.rmtree, folder, ignore_errors=True)
    return model


def download(registry: Registry, uri: str, folder: Path) -> Path:
    """Fetch a model's files. MLflow would look up `runs:` and `models:` with the global credentials."""
    scheme, _, path = uri.partition(":/")
    owner, _, rest = path.strip("/").partition("/")
    if scheme == "models" and rest:
        with registry.calling(missing=f"The files of version {rest} of {owner!r} are not in the registry."):
            if (store := registry.stores.version_files(owner, rest)) is not None:
                return _copy(store, folder)
            return download(registry, registry.models.get_model_version_download_uri(owner, rest), folder)
    with registry.calling(failed=f"The model at {without_login(uri)} could not be downloaded."):
        if scheme == "runs":
            uri = _in_run(registry, owner, rest)
        elif scheme == "models":
            uri = registry.tracking.get_logged_model(owner).artifact_location
        return _copy(registry.artifacts(uri), folder)


def _copy(store: Any, folder: Path) -> Path:
    try:
        return Path(store.download_artifacts("", str(folder)))
    except Exception:
        # Early MLflow fails on an empty folder as on an outage, and a champion that is gone must be replaceable.
        if store.list_artifacts(""):
            raise
        return folder


def _in_run(registry: Registry, run_id: str, path: str) -> str:
    run = registry.tracking.get_run(run_id)
    # A model that a run logs is kept apart from the run's own files.
    for output in run.outputs.model_outputs if run.outputs else ():
        if (logged := registry.tracking.get_logged_model(output.model_id)).name == path:
            return str(logged.artifact_location)
    return f"{run.info.artifact_uri}/{path}"
