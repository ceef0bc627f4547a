"""A suite of any version, as a list of expectations."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mlgate.errors import CheckError

_DESCRIPTIVE = ("id", "meta", "notes", "description")
_WITHOUT_EFFECT = (*_DESCRIPTIVE, "result_format", "catch_exceptions", "include_config", "batch_id", "severity")
_RETIRED = ("parse_strings_as_datetimes", "allow_cross_type_comparisons", "auto")
"""Version 0.x wrote these out even when they were off, and 1.x refuses them."""
PARAMETER = "$PARAMETER"


@dataclass(frozen=True, eq=False)
class Expectation:
    type: str
    options: Mapping[str, Any]
    only_warns: bool
    parameters: Mapping[str, Any]

    @property
    def column(self) -> str | None:
        name = self.options.get("column", self.options.get("column_A"))
        return None if name is None else str(name)


def read_suite(suite: bytes | Mapping[str, Any], parameters: Mapping[str, Any]) -> list[Expectation]:
    """Read here, because Great Expectations drops an expectation that it does not know."""
    try:
        fields = json.loads(suite) if isinstance(suite, bytes) else suite
        stored = fields.get("suite_parameters") or fields.get("evaluation_parameters") or {}
        expectations = [_expectation(entry, {**stored, **parameters}) for entry in fields["expectations"]]
    except json.JSONDecodeError as error:
        raise CheckError(f"The suite is not valid JSON at line {error.lineno}: {error.msg}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise CheckError("The suite needs a list of `expectations`, each with a `type` and `kwargs`.") from None
    if not expectations:
        raise CheckError("The suite has no expectations.")
    return expectations


def _expectation(entry: Mapping[str, Any], parameters: Mapping[str, Any]) -> Expectation:
    given = {key: _filled_in(value, parameters) for key, value in entry.get("kwargs", {}).items()}
    # Of all options, only this one is on by default and off when it is null.
    given |= {"exact_match": False} if given.get("exact_match", True) is None else {}
    options = {
        key: value
        for key, value in given.items()
        if value is not None and key not in _WITHOUT_EFFECT and (value or key not in _RETIRED)
    }
    only_warns = str(entry.get("severity") or given.get("severity")).lower() in ("warning", "info")
    return Expectation((entry.get("type") or entry["expectation_type"]).lower(), options, only_warns, parameters)


def _filled_in(value: Any, parameters: Mapping[str, Any]) -> Any:
    """A parameter's value. A formula, such as `now() - timedelta(days=1)`, is left to Great Expectations."""
    if not is_parameter(value):
        return value
    name = value[PARAMETER]
    return value.get(f"{PARAMETER}.{name}", parameters.get(name, value))


def is_parameter(value: Any) -> bool:
    return isinstance(value, dict) and PARAMETER in value
