"""The time column, however it is stored."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

import narwhals as nw

from mlgate.tables.table import Table, count_of
from mlgate.tables.times import posix_unit


def with_times(table: Table, column: str | None) -> Table | None:
    """The table with that column as dates or times, also from ISO text or POSIX numbers. None if it holds neither."""
    if column is None or (name := table.find(column)) is None:
        return None
    values, kind = table.column(name), table.kind(name)
    if kind in ("date", "datetime"):
        return table
    if kind == "text":
        unread = count_of(table.times(name).is_null() & ~values.is_null())
        found = table.aggregate({"unread": unread, "longest": values.str.len_chars().max()})
        moments = _from_seconds(table.times(name))
        only_days = (found["longest"] or 0) <= len("2000-01-01")
        return None if found["unread"] else table.with_columns(**{name: moments.dt.date() if only_days else moments})
    if kind in ("int", "float") and (unit := posix_unit(*table.aggregate({0: values.min(), 1: values.max()}).values())):
        return table.with_columns(**{name: _from_seconds(table.numbers(name) / unit)})
    return None


def span(dated: Table, column: str) -> tuple[datetime, datetime] | None:
    """From the first row to the last. A date lasts until its end."""
    seconds = dated.numbers(column)
    first, last = dated.aggregate({0: seconds.min(), 1: seconds.max()}).values()
    if first is None:
        return None
    lasts = timedelta(days=dated.kind(column) == "date")
    return datetime.fromtimestamp(first, UTC), datetime.fromtimestamp(last, UTC) + lasts


def in_utc(moment: datetime) -> datetime:
    """A time with no zone is taken to be in UTC."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _from_seconds(seconds: nw.Expr) -> nw.Expr:
    return (seconds * 1e6).round().cast(nw.Int64).cast(nw.Datetime("us"))
