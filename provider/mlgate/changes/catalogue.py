"""From the name after `kind:` to its class, and back."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from inspect import isabstract
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, SerializationInfo, ValidationInfo

from mlgate.changes.base import Change
from mlgate.options import imported, mistake
from mlgate.phrases import unknown


@cache
def built_in_changes() -> dict[str, type[Change]]:
    """Every change that the package has imported, by its kind."""
    family = Change.__subclasses__()
    for cls in family:
        family += cls.__subclasses__()
    own = (cls for cls in family if _is_change(cls) and cls.policy_name().isidentifier())
    return {cls.policy_name(): cls for cls in sorted(own, key=lambda cls: cls.__name__)}


def _is_change(named: object) -> bool:
    return isinstance(named, type) and issubclass(named, Change) and not isabstract(named)


def _parse(given: Any, info: ValidationInfo) -> Change:
    if isinstance(given, Change):
        return given
    if isinstance(given, list | tuple):
        given = {"kind": "together", "changes": given}
    if not isinstance(given, Mapping) or not isinstance(given.get("kind"), str):
        raise mistake("A change needs a `kind` key, as in {kind: swap, column: gender}.")
    options = {key: value for key, value in given.items() if key != "kind"}
    return _find_class(given["kind"]).model_validate(options, context=info.context)


def _find_class(kind: str) -> type[Change]:
    if kind in built_in_changes():
        return built_in_changes()[kind]
    if "." not in kind and ":" not in kind:
        raise mistake(unknown("kind of change", kind, built_in_changes()), at="kind")
    cls: type[Change] = imported(kind)
    if not _is_change(cls):
        raise mistake(f"{kind} is not a complete subclass of Change, ColumnChange or TextChange.", at="kind")
    return cls


def _spell(change: Change, info: SerializationInfo) -> dict[str, Any]:
    options = change.model_dump(mode=info.mode, exclude_defaults=True, exclude={"kind"}, context=info.context)
    return {"kind": change.policy_name()} | options


AnyChange = Annotated[Change, BeforeValidator(_parse), PlainSerializer(_spell)]
"""An option that holds a change. A list stands for `together`."""
