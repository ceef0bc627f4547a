"""The kinds of column, and what a policy's value means in each."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, Literal
from unicodedata import normalize
from zoneinfo import ZoneInfo

import narwhals as nw

from mlgate.tables.durations import as_seconds

ColumnKind = Literal["int", "float", "bool", "text", "date", "datetime", "duration", "list", "struct", "other"]

NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf(?:inity)?)"
MISSING_MARKS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None", "NaN", "nan", "NaT", "\\N")
"""Missing among numbers, times and booleans. In a text column they are text."""
FLOAT_DIGITS = 15
"""Floats hold every whole number of so many digits, and would merge longer ids."""
TRUE_WORDS = ("true", "yes", "y", "t", "1")
FALSE_WORDS = ("false", "no", "n", "f", "0")

ISO_TIME = (
    r"^[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])"
    r"(?:[T ](?:[01][0-9]|2[0-3]):[0-5][0-9](?::([0-5][0-9](?:\.[0-9]+)?))? ?(?:Z|([+-])([0-9]{2}):?([0-9]{2})?)?)?$"
)
"""Its groups are the seconds, and the sign, hours and minutes of the offset."""


def kind_of(dtype: nw.dtypes.DType) -> ColumnKind:
    if dtype.is_integer():
        return "int"
    if dtype.is_numeric():
        return "float"
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return "text"
    if dtype == nw.Boolean:
        return "bool"
    if dtype == nw.Date:
        return "date"
    if dtype == nw.Datetime:
        return "datetime"
    if dtype == nw.Duration:
        return "duration"
    if dtype in (nw.List, nw.Array):
        return "list"
    return "struct" if dtype == nw.Struct else "other"


def spelled_numbers(text: nw.Expr) -> nw.Expr:
    """The numbers that a text column spells, and null for other text."""
    trimmed = text.str.strip_chars()
    return nw.when(trimmed.str.contains(f"^{NUMBER}$")).then(trimmed).cast(nw.Float64)


def spelled_times(text: nw.Expr, *, in_database: bool = False) -> nw.Expr:
    """The POSIX seconds that a text column spells in ISO 8601, and null for other text.

    Slices, regular expressions and arithmetic run on every engine, and no stray cell can make them raise.
    """
    is_iso = text.str.contains(ISO_TIME)
    # A database skips the branch that is not taken, but would repeat this guard wherever the text is used.
    iso = text if in_database else nw.when(is_iso).then(text)

    def digits(start: int, length: int = 2) -> nw.Expr:
        return nw.when(iso.str.len_chars() > start).then(iso.str.slice(start, length)).cast(nw.Int64).fill_null(0)

    def group(template: str) -> nw.Expr:
        return iso.str.replace_all(ISO_TIME, template).cast(nw.Float64)

    year, month, day, hour, minute = digits(0, 4), digits(5), digits(8), digits(11), digits(14)
    leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    length = nw.when(month == 2).then(28 + leap.cast(nw.Int64)).otherwise(30 + (month + month // 8) % 2)
    # Years that begin in March end with the leap day.
    year, month = year - (month < 3).cast(nw.Int64), (month + 9) % 12
    days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469
    minutes = (days * 24 + hour - group("${2}0${3}")) * 60 + minute - group("${2}0${4}")
    return nw.when(is_iso).then(nw.when((day <= 28) | (day <= length)).then(minutes * 60 + group("0${1}")))


def adapt(value: Any, dtype: nw.dtypes.DType) -> Any:
    """The value as a column of this type would hold it, or None if it has no meaning there. Durations are seconds."""
    match kind_of(dtype):
        case "text":
            return str(value).lower() if isinstance(value, bool) else str(value)
        case "int" | "float":
            return _as_number(value)
        case "bool":
            word = str(value if (number := _as_number(value)) is None else number).strip().casefold()
            return True if word in TRUE_WORDS else False if word in FALSE_WORDS else None
        case "date":
            moment = _as_moment(value, None)
            return moment.date() if moment and moment.time() == time() else moment
        case "datetime":
            return _as_moment(value, getattr(dtype, "time_zone", None))
        case "duration":
            return as_seconds(value)
        case "list" | "struct":
            return None
    return _as_time_of_day(value) if dtype == nw.Time else value


def as_stored(number: float, dtype: nw.dtypes.DType) -> float:
    """The number as a column of floats would round it. In 32 bits, 0.1 is above 0.1."""
    import numpy as np

    return float(np.float32(number)) if dtype == nw.Float32 and abs(number) < 3e38 else float(number)


def equivalents(value: Any, dtype: nw.dtypes.DType) -> list[Any]:
    """All that a column of this type can hold which equals the value: for `true` in text, also `Yes` and `TRUE`."""
    kind, adapted = kind_of(dtype), adapt(value, dtype)
    if kind == "text" and isinstance(value, bool):
        words = TRUE_WORDS if value else FALSE_WORDS
        return sorted({spell(word) for word in words for spell in (str.lower, str.upper, str.title)})
    if kind == "text":
        # macOS stores an accent as a character of its own.
        return sorted({adapted, normalize("NFC", adapted), normalize("NFD", adapted)})
    if adapted is None or (kind == "date" and isinstance(adapted, datetime)):
        return []
    if kind == "int":
        return [adapted] if isinstance(adapted, int) else []
    return [float(adapted) if kind == "float" else adapted]


def _as_number(value: Any) -> int | float | None:
    if isinstance(value, str):
        text = value.strip()
        if not re.fullmatch(NUMBER, text):
            return None
        value = int(text) if text.lstrip("+-").isdigit() else float(text)
    if not isinstance(value, int | float | Decimal):
        return None
    return int(value) if -(2**63) < value < 2**63 and value == int(value) else float(value)


def _as_time_of_day(value: Any) -> time | None:
    try:
        return time.fromisoformat(str(value).strip())
    except ValueError:
        return None


def _as_moment(value: Any, zone: str | None) -> datetime | None:
    """A time with no zone is in UTC, and so is a column with none. Most databases do not keep a column's zone."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
    except ValueError:
        return None
    if not isinstance(value, str | date):
        return None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment.astimezone(UTC).replace(tzinfo=None)
