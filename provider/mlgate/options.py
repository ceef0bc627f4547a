"""The base of all that a policy can hold, and the value types that its parts share."""

from __future__ import annotations

import os
import pkgutil
import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic_core import CoreSchema, PydanticCustomError

from mlgate.column_names import NAMING_KEYS, all_quoted
from mlgate.errors import UnreachableError
from mlgate.phrases import unknown

T = TypeVar("T")


class Options(BaseModel):
    """A frozen group of options that refuses a key it does not know, and names the nearest."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        serialize_by_alias=True,
        validate_by_name=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known and key not in cls.model_fields:
                    raise mistake(unknown("key", key, known), at=key)
        return given

    @field_validator(*NAMING_KEYS, check_fields=False)
    @classmethod
    def _name_columns_as_tables_do(cls, given: Any) -> Any:
        return all_quoted(given)


def mistake(sentence: str, *, at: object = None) -> PydanticCustomError:
    """An error for a validator to raise, when it can point to the key whose line the user should look at."""
    return PydanticCustomError("mistake", "{sentence}", {"sentence": sentence, "key": at})


def imported(path: str) -> Any:
    """The user's own object, named as `package.module.name` or `package.module:name`."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        hint = " Install it, or put its folder on PYTHONPATH." if isinstance(error, ModuleNotFoundError) else ""
        raise ValueError(f"{path!r} cannot be imported: {error}.{hint}") from error


def _as_several(given: Any) -> Any:
    return given if isinstance(given, list | tuple | set | frozenset | None) else (given,)


class _OneOrMany:
    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        many = handler(schema)
        return {"anyOf": [many, many["items"]]}


Several = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(_as_several), _OneOrMany()]
"""A list, where a single item may stand without brackets."""


def _duration_as_text(given: Any) -> Any:
    return f"{given.total_seconds():f}".rstrip("0").rstrip(".") + "s" if isinstance(given, timedelta) else given


Value = Annotated[bool | int | float | str | datetime | date, BeforeValidator(_duration_as_text)]
"""What a policy can compare a cell with."""

Share = Annotated[float, Field(ge=0, le=1)]
Confidence = Annotated[float, Field(ge=0.5, lt=1, description="The two-sided level of the interval.")]

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_DURATION = r"^(\d{1,9}(?:\.\d+)?) ?([wdhms])$"


def parse_duration(given: Any) -> timedelta:
    if isinstance(given, timedelta):
        return given
    if match := re.match(_DURATION, str(given)):
        return timedelta(seconds=min(float(match[1]) * _SECONDS[match[2]], 1e10))
    raise ValueError(f"{given!r} is not a duration such as 90m, 12h, 60d or 2w.")


def spell_duration(duration: timedelta) -> str:
    """A duration as a policy writes it, in the largest unit up to days that keeps it whole."""
    seconds = round(duration.total_seconds())
    unit = next(unit for unit in "dhms" if seconds % _SECONDS[unit] == 0)
    return f"{seconds // _SECONDS[unit]}{unit}"


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(spell_duration),
    WithJsonSchema({"type": "string", "pattern": _DURATION}),
]


def _beside_policy(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path).absolute()


def _spell_path(path: Path, info: SerializationInfo) -> str:
    # The same policy must hash alike wherever it is checked out.
    # In a union, `fspath` refuses what is not a path and so leaves it to the next type, where `str` would spell it.
    return path.name if (info.context or {}).get("portable") else os.fspath(path)


def read_beside_policy(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnreachableError(f"{path}, which the policy names, cannot be read: {error.strerror}.") from error


PolicyPath = Annotated[Path, AfterValidator(_beside_policy), PlainSerializer(_spell_path)]
"""A file named relative to the policy."""
