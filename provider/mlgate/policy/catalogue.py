"""From the name after `check:` to its class."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any, get_args

from mlgate import checks
from mlgate.checks.base import Check, Stage
from mlgate.options import imported, mistake
from mlgate.phrases import unknown

STAGES: tuple[Stage, ...] = get_args(Stage)


@cache
def built_in_checks(stage: Stage) -> dict[str, type[Check]]:
    classes = [named for named in vars(checks).values() if isinstance(named, type) and issubclass(named, Check)]
    concrete = [cls for cls in classes if not cls.model_fields["check"].is_required()]
    return {cls.policy_name(): cls for cls in concrete if cls.stage == stage}


def parse_check(given: Any, stage: Stage, context: Any = None) -> Check:
    """One entry of a stage's list, as its check."""
    if isinstance(given, Check):
        _refuse_other_stage(type(given), stage)
        return given
    if not isinstance(given, Mapping) or not isinstance(given.get("check"), str):
        raise mistake("Each entry needs a `check` key with the check's name, as in {check: row_count, min: 1}.")
    cls = _find_class(given["check"], stage)
    _refuse_other_stage(cls, stage)
    return cls.model_validate({key: value for key, value in given.items() if key != "check"}, context=context)


def _find_class(name: str, stage: Stage) -> type[Check]:
    for searched in (stage, *STAGES):
        if name in built_in_checks(searched):
            return built_in_checks(searched)[name]
    if "." not in name and ":" not in name:
        raise mistake(unknown(f"{stage} check", name, built_in_checks(stage)), at="check")
    cls = imported(name)
    if not (isinstance(cls, type) and issubclass(cls, Check) and hasattr(cls, "stage")):
        raise mistake(f"{name} is not a subclass of DataCheck, GateCheck or MonitorCheck.", at="check")
    if inspect.isabstract(cls):
        raise mistake(f"{name} has no `measure` method.", at="check")
    return cls


def _refuse_other_stage(cls: type[Check], stage: Stage) -> None:
    if cls.stage != stage:
        raise mistake(f"The check {cls.policy_name()!r} belongs under `{cls.stage}:`, not `{stage}:`.", at="check")
