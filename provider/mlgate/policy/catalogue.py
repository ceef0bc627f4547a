"""From the name after `check:` to its class."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any, get_args

from mlgate.checks import every_check
from mlgate.checks.base import Check, Stage
from mlgate.options import imported, mistake
from mlgate.phrases import unknown

STAGES: tuple[Stage, ...] = get_args(Stage)
_MAIN_FAMILY = {"data": "data", "gate": "performance", "rollout": "performance", "monitor": "monitoring"}


def built_in_checks(stage: Stage) -> dict[str, type[Check]]:
    return {cls.policy_name(): cls for cls in every_check() if cls.belongs_in(stage)}


def parse_check(given: Any, stage: Stage, context: Any = None) -> Check:
    """One entry of a stage's list, as its check."""
    if isinstance(given, Check):
        _refuse_other_stage(type(given), stage)
        return _fit_for(given, stage)
    if not isinstance(given, Mapping) or not isinstance(given.get("check"), str):
        raise mistake("Each entry needs a `check` key with the check's name, as in {check: row_count, min: 1}.")
    name = given["check"]
    cls = _users_class(name) if "." in name or ":" in name else _built_in_class(name, stage)
    _refuse_other_stage(cls, stage)
    options = {key: value for key, value in given.items() if key != "check"}
    return _fit_for(cls.model_validate(options, context=context), stage)


def _fit_for(check: Check, stage: Stage) -> Check:
    if stage == "rollout" and check.counted() is None:
        raise mistake("A rollout keeps counts, so it takes neither a metric of your own nor a model as a baseline.")
    if stage == "rollout" and getattr(check, "require", None) == "estimate":
        raise mistake(
            "An estimate that is read daily will pass by luck. Allow a loss with a negative `by`.", at="require"
        )
    return check


@cache
def _built_in_class(name: str, stage: Stage) -> type[Check]:
    """The check of that name in this stage, or else in another."""
    elsewhere = None
    for cls in every_check(_MAIN_FAMILY[stage]):
        if cls.policy_name() == name:
            if cls.belongs_in(stage):
                return cls
            elsewhere = elsewhere or cls
    if elsewhere is None:
        raise mistake(unknown(f"{stage} check", name, built_in_checks(stage)), at="check")
    return elsewhere


def _users_class(name: str) -> type[Check]:
    cls = imported(name)
    if not (isinstance(cls, type) and issubclass(cls, Check) and hasattr(cls, "stage")):
        raise mistake(f"{name} is not a subclass of DataCheck, GateCheck or MonitorCheck.", at="check")
    if inspect.isabstract(cls):
        raise mistake(f"{name} has no `measure` method.", at="check")
    return cls


def _refuse_other_stage(cls: type[Check], stage: Stage) -> None:
    if not cls.belongs_in(stage):
        raise mistake(f"The check {cls.policy_name()!r} belongs under `{cls.stage}:`, not `{stage}:`.", at="check")
