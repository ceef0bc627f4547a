"""The two things in MLflow that only one of several callers can do: set a run's parameter, and name an experiment."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from mlgate.errors import UsageError
from mlgate.registry.connection import Registry
from mlgate.registry.faults import RejectedError
from mlgate.registry.runs import get_run

MAX_PARAMETER_BYTES = 6000
"""MLflow cuts a longer one short without a word."""


def write_once(registry: Registry, run_id: str, key: str, value: str) -> str:
    """Offer a value for a parameter, and return the one that it has."""
    from mlflow.entities import Param

    try:
        with registry.calling():
            registry.tracking.log_param(run_id, Param(key, value))
    except RejectedError:
        if (taken := get_run(registry, run_id).data.params.get(key)) is None:
            raise
        return str(taken)
    return value


def elect(registry: Registry, name: str, key: str, run_id: str, tags: Mapping[str, str]) -> str:
    """Offer a run, and return the one that all agree on. The experiment of that name keeps it under the tag `key`."""
    return keep(registry, registry.ensure_experiment(name, {**tags, key: run_id}).tags[key], run_id)


def keep(registry: Registry, winner: str, offered: str) -> str:
    """Delete the run that was offered, unless it won."""
    if winner != offered:
        discard(registry, offered)
    return winner


def discard(registry: Registry, run_id: str) -> None:
    with suppress(UsageError), registry.calling():
        registry.tracking.delete_run(run_id)
