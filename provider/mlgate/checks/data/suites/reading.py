"""A suite of any version, as a list of expectations."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mlgate.errors import CheckError

_WITHOUT_EFFECT = ("result_format", "catch_exceptions", "include_config", "batch_id", "severity")


@dataclass(frozen=True, eq=False)
class Expectation:
    type: str
    options: Mapping[str, Any]
    only_warns: bool

    @property
    def column(self) -> str | None:
        name = self.options.get("column", self.options.get("column_A"))
        return None if name is None else str(name)


def read_suite(suite: bytes | Mapping[str, Any]) -> list[Expectation]:
    """Read here, because Great Expectations drops an expectation that it does not know."""
    try:
        fields = json.loads(suite) if isinstance(suite, bytes) else suite
        expectations = [_expectation(entry) for entry in fields["expectations"]]
    except json.JSONDecodeError as error:
        raise CheckError(f"The suite is not valid JSON at line {error.lineno}: {error.msg}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise CheckError("The suite needs a list of `expectations`, each with a `type` and `kwargs`.") from None
    if not expectations:
        raise CheckError("The suite has no expectations.")
    return expectations


def _expectation(entry: Mapping[str, Any]) -> Expectation:
    given = entry.get("kwargs", {})
    options = {key: value for key, value in given.items() if value is not None and key not in _WITHOUT_EFFECT}
    severity = str(entry.get("severity") or given.get("severity")).lower()
    return Expectation(
        (entry.get("type") or entry["expectation_type"]).lower(), options, severity in ("warning", "info")
    )
