"""A suite of any version, as a list of expectations."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mlgate.errors import CheckError

_DESCRIPTIVE = ("id", "meta", "notes", "description")
_WITHOUT_EFFECT = (*_DESCRIPTIVE, "result_format", "catch_exceptions", "include_config", "batch_id", "severity")
_AS_TIMES = "parse_strings_as_datetimes"
_RETIRED = (_AS_TIMES, "allow_cross_type_comparisons", "auto", "profiler_config", "output_strftime_format")
"""Options of version 0.x, which 1.x refuses."""
_OF_ONE_FIGURE = re.compile(r"expect_table_|expect_column_(?!values?_|pair_)")
"""Version 0.x took `mostly` for these too, and ignored it."""
PARAMETER = "$PARAMETER"


@dataclass(frozen=True, eq=False)
class Expectation:
    type: str
    options: Mapping[str, Any]
    only_warns: bool
    parameters: Mapping[str, Any]
    as_times: bool
    """Text, in the column and in the options, stands for times."""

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
    kind = (entry.get("type") or entry["expectation_type"]).lower()
    idle = {*_WITHOUT_EFFECT, *_RETIRED, *(["mostly"] if _OF_ONE_FIGURE.match(kind) else [])}
    options = {key: value for key, value in given.items() if value is not None and key not in idle}
    only_warns = str(entry.get("severity") or given.get("severity")).lower() in ("warning", "info")
    return Expectation(kind, options, only_warns, parameters, bool(given.get(_AS_TIMES)))


def _filled_in(value: Any, parameters: Mapping[str, Any]) -> Any:
    """A parameter's value. A formula, such as `now() - timedelta(days=1)`, is left to Great Expectations."""
    if not is_parameter(value):
        return value
    name = value[PARAMETER]
    return value.get(f"{PARAMETER}.{name}", parameters.get(name, value))


def is_parameter(value: Any) -> bool:
    return isinstance(value, dict) and PARAMETER in value
