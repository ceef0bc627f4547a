"""A task's arguments, before and after Airflow renders them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, ObjectStoragePath
from airflow.sdk.definitions.template import literal

from mlgate.errors import UsageError

if TYPE_CHECKING:
    from mlgate.policy import Policy, PolicyLike


def only_path_templated(policy: PolicyLike | None) -> Any:
    """A pattern or a column name in a policy is not a template."""
    return literal(policy) if isinstance(policy, Mapping) else policy


def find_policy(task: BaseOperator, policy: Any) -> Any:
    policy = local_path(getattr(policy, "value", policy))  # Until the task is rendered, a literal is still wrapped.
    if isinstance(policy, str | Path) and task.has_dag() and Path(task.dag.folder, policy).is_file():
        return Path(task.dag.folder, policy)
    return policy


def policy_of(task: BaseOperator, policy: Any, model: str | None) -> Policy:
    from mlgate.policy.loading import load_without_checks

    return load_without_checks(find_policy(task, policy), model=given(model))


def is_given(templated: Any) -> bool:
    """A template whose parameter is null renders as "None"."""
    return templated is not None and not (isinstance(templated, str) and templated in ("", "None"))


def given(templated: Any) -> Any:
    return templated if is_given(templated) else None


def local_path(templated: Any) -> Any:
    """What must be on the worker's own file system, as Python's libraries take it. Airflow's paths are no `Path`."""
    if not isinstance(templated, ObjectStoragePath):
        return given(templated)
    if templated.protocol not in ("", "file", "local"):
        raise UsageError(f"{templated.name} must be on the worker's file system, not in {templated.protocol}://.")
    return Path(templated.path)


def as_version(templated: Any) -> int:
    if not str(templated).strip().isdecimal():
        raise UsageError(f"`version` must be the number of a registered version, not {str(templated)[:80]!r}.")
    return int(templated)
