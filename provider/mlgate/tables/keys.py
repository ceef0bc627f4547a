"""Ids, of one column or several: how two tables are joined by them, and why they may match nowhere."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import narwhals as nw

from mlgate.phrases import listed
from mlgate.tables.table import Table, count_of

_GLANCE = 1_000
_MAKINGS = {"letters": r"\p{L}", "digits": "[0-9]", "punctuation": r"[^\p{L}0-9\s]"}
_KEY = "mlgate id"


def key_of(table: Table, names: Sequence[str], times: Sequence[str] = ()) -> nw.Expr:
    """Equal where all the columns are, and null where any is missing. `times` are compared as moments."""
    if len(names) == 1 and not times:
        return table.column(names[0])
    parts = (
        (table.times(name) * 1e3).round().cast(nw.Int64).cast(nw.String) if name in times else table.text(name)
        for name in names
    )
    return nw.concat_str(*parts, separator="\x1f")


def joined_by(ids: Sequence[str], table: Table, other: Table, columns: Sequence[str]) -> Table:
    """As `Table.join`. A day may be a date in one table, and a time or text in the other."""
    times = [name for name in ids if _is_time(name, table, other)]
    if len(ids) == 1 and (not times or table.dtype(ids[0]) == other.dtype(ids[0])):
        return table.join(other, ids[0], columns)
    own, other = (each.with_columns(**{_KEY: key_of(each, ids, times)}) for each in (table, other))
    joined = own.join(other, _KEY, columns)
    return replace(joined, frame=joined.frame.drop(_KEY))


def spelled_differently(one: Table, other: Table, ids: Sequence[str]) -> str | None:
    """How two tables' ids are written differently. None if they look alike, and so may just be other rows'."""
    untimed = (name for name in ids if not _is_time(name, one, other) or len(ids) == 1)
    return next(filter(None, (_difference(one, other, name) for name in untimed)), None)


def _is_time(name: str, *tables: Table) -> bool:
    return any(table.kind(name) in ("date", "datetime") for table in tables)


def _difference(one: Table, other: Table, name: str) -> str | None:
    ours, theirs = _some(one, name), _some(other, name)
    if not (ours and theirs):
        return None
    loose = _loosely(other.text(name)).is_in([each.strip().lower().lstrip("0") for each in ours])
    matches = other.aggregate({"exact": count_of(other.text(name).is_in(ours)), "loose": count_of(loose)})
    if matches["exact"]:
        return None
    if matches["loose"] >= max(min(len(ours), len(theirs)) / 10, 1):
        return "they differ in case, spaces or leading zeros"
    here, there = _made_of(ours), _made_of(theirs)
    return None if here == there else f"they are made of {here}, and not of {there}"


def _some(table: Table, name: str) -> list[str]:
    ids = table.frame.select(id=table.text(name)).drop_nulls().head(_GLANCE)
    return table.engine.collect(ids)["id"].to_list()


def _loosely(text: nw.Expr) -> nw.Expr:
    return text.str.strip_chars().str.to_lowercase().str.replace_all("^0+", "")


def _made_of(ids: list[str]) -> str:
    """What most of them have. A few odd ones say nothing."""
    import polars as pl

    return listed(what for what, mark in _MAKINGS.items() if pl.Series(ids).str.contains(mark).sum() > len(ids) / 2)
