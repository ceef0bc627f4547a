"""The time column, however it is stored."""

from __future__ import annotations

from datetime import UTC, datetime

import narwhals as nw

from mlgate.tables.table import Table, count_of

ISO_DATE = r"^\d{4}-\d\d-\d\d"
POSIX_UNITS = (1, 1e3, 1e6, 1e9)


def times(table: Table, column: str) -> nw.Expr | None:
    """The column as dates or times, also if it spells them in ISO text or POSIX numbers. None if it holds neither."""
    if table.find(column) is None:
        return None
    values, kind = table.column(column), table.kind(column)
    if kind in ("date", "datetime"):
        return values
    if kind == "text" and not table.aggregate({0: count_of(~values.str.contains(ISO_DATE))})[0]:
        longest = table.aggregate({0: values.str.len_chars().max()})[0]
        return values.str.to_date("%Y-%m-%d") if (longest or 0) <= len("2000-01-01") else values.str.to_datetime()
    if kind in ("int", "float") and (unit := posix_unit(*table.aggregate({0: values.min(), 1: values.max()}).values())):
        return (table.numbers(column) * (1e6 / unit)).cast(nw.Int64).cast(nw.Datetime("us"))
    return None


def posix_unit(least: float | None, most: float | None) -> float | None:
    """How many of these numbers make a second, if they are times between 2001 and 2065."""
    if least is None or most is None:
        return None
    return next((unit for unit in POSIX_UNITS if 1e9 * unit <= least and most < 3e9 * unit), None)


def in_utc(moment: datetime) -> datetime:
    """A time with no zone is taken to be in UTC."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
