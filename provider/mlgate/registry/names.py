"""The names under which things are kept in MLflow."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from mlgate.errors import UsageError
from mlgate.registry.connection import RegisteredModel, Registry, pages

PREFIX = "mlgate."
"""Of our tags on runs."""
POINTER = "mlgate_ledger"
"""The registered model's tag that names a recent page. It also shows that there is a ledger, should one be deleted."""
NAME_TAG = "mlgate_name"
"""The registered model's tag that holds its recorded name."""
MAX_METRIC_PART = 100
"""MLflow allows a metric's whole name 250 characters."""

Parts = tuple[str | None, ...]


def recorded_name(registry: Registry, model: str) -> str:
    """The name on a model's records: the one that it had when its ledger began. A rename does not change it.

    `start_run` and `find_runs` apply this to the tag `model`, so give them the model's name of today.
    """
    if model not in registry.recorded_names:
        try:
            registered = registry.model(model)
        except UsageError:
            # Data can be validated before its model is registered, and with no right to read the registry.
            return model
        registry.recorded_names[model] = registered.tags.get(NAME_TAG) or _untagged_name(registry, registered)
    return registry.recorded_names[model]


def as_recorded(registry: Registry, tags: Mapping[str, Any]) -> Mapping[str, Any]:
    return {**tags, "model": recorded_name(registry, tags["model"])} if tags.get("model") else tags


def current_names(registry: Registry) -> dict[str, str]:
    """What each model with a ledger is called today, by its recorded name. It costs two searches for all of them."""
    return models_with_ledgers(registry)[0]


def models_with_ledgers(registry: Registry) -> tuple[dict[str, str], dict[str, RegisteredModel]]:
    """`current_names`, and by those names the models that were not deleted."""
    began = _ledgers(registry)
    names, living, models = {name: name for name, _ in began}, {}, {}
    for model in _registered(registry, began):
        if first := _first_name(began, model):
            if NAME_TAG in model.tags or first == model.name:
                registry.recorded_names[model.name] = model.tags.get(NAME_TAG, first)
            names[first] = living[recorded_name(registry, model.name)] = model.name
            models[model.name] = model
    return names | living, models


def election_name(registry: Registry, model: RegisteredModel) -> str:
    """The experiment whose creation settles who starts a model's ledger."""
    # A model that is deleted and registered again numbers its versions anew, so the old ledger is not about it.
    return f"{registry.experiment}-ledger-{model.name}-{model.created}"


def elections(registry: Registry, kind: str) -> list[Any]:
    """The experiments that settle who starts each record of a kind."""
    from mlflow.entities import ViewType

    with registry.calling():
        search = partial(registry.tracking.search_experiments, ViewType.ALL, 1000, f"tags.mlgate_kind = '{kind}'")
        return [found for found in pages(search) if found.name.startswith(f"{registry.experiment}-{kind}-")]


def tag_filter(key: str, value: str) -> str:
    """A term that finds all runs with one of our tags, and for an unusual value perhaps a few others."""
    # MLflow's filters have no way to escape a quote, so there a wildcard stands for it.
    if re.search(r"""['"`\\\x00-\x1f]""", value):
        return f"tags.`{PREFIX}{key}` LIKE '{re.sub(r'[^A-Za-z0-9 ]', '_', value)}'"
    return f"tags.`{PREFIX}{key}` = '{value}'"


def metric_names(wanted: Iterable[Parts]) -> dict[Parts, str]:
    """A metric's name of its own for each of a window's `(check, subject)`. MLflow refuses most signs in one."""
    plain = {parts: "/".join(map(_in_ascii, filter(None, parts))) for parts in wanted}
    shared = {name for name, count in Counter(plain.values()).items() if count > 1}

    def spell(part: str, is_shared: bool) -> str:
        return _in_full(part) if is_shared or not re.search("[A-Za-z0-9]", part) else _in_ascii(part)

    return {parts: "/".join(spell(part, name in shared) for part in parts if part) for parts, name in plain.items()}


def _in_ascii(part: str) -> str:
    return re.sub(r"[^\w-]", "_", part, flags=re.ASCII)[:MAX_METRIC_PART]


def _in_full(part: str) -> str:
    kept = re.sub(r"[^\w-]", "_", part)[:MAX_METRIC_PART]
    return part if kept == part else f"{kept}-{hashlib.sha256(part.encode()).hexdigest()[:8]}"


def _untagged_name(registry: Registry, model: RegisteredModel) -> str:
    """For a model whose ledger has yet to begin, or began before there was a tag."""
    if registry.find_experiment(election_name(registry, model)):
        return model.name
    began = _ledgers(registry)
    if first := _first_name(began, model):
        # Before there was a tag, a renamed model went on under its new name, and those records are the later ones.
        return model.name if _has_runs(registry, model.name) else first
    namesakes = {created for name, created in began if name == model.name}
    if namesakes and any(other.created in namesakes for other in _registered(registry, began)):
        return f"{model.name} {model.created}"  # The plain name is on the records of a model that was renamed.
    return model.name


def _first_name(began: set[tuple[str, int]], model: RegisteredModel) -> str | None:
    """A model's time of creation survives a rename."""
    if (model.name, model.created) in began:
        return model.name
    return next((name for name, created in began if created == model.created), None) if POINTER in model.tags else None


def _has_runs(registry: Registry, name: str) -> bool:
    from mlflow.entities import ViewType

    if not (experiments := registry.experiments_to_search()):
        return False
    with registry.calling():
        query = experiments, tag_filter("model", name), ViewType.ACTIVE_ONLY
        found = pages(partial(registry.tracking.search_runs, *query, 20))
        return any(run.data.tags[f"{PREFIX}model"] == name for run in found)


def _ledgers(registry: Registry) -> set[tuple[str, int]]:
    """The name and the time of creation that each model had when its ledger began."""
    return {(found.tags["mlgate_model"], int(found.name.rpartition("-")[2])) for found in elections(registry, "ledger")}


def _registered(registry: Registry, began: set[tuple[str, int]]) -> list[RegisteredModel]:
    """The models that have had a ledger, and perhaps others."""
    return registry.every_model(needs_tags={created for _, created in began}.__contains__)
