"""Why the ids of two tables match nowhere."""

from __future__ import annotations

import narwhals as nw

from mlgate.phrases import listed
from mlgate.tables.table import Table, count_of

_GLANCE = 1_000
_MAKINGS = {"letters": r"\p{L}", "digits": "[0-9]", "punctuation": r"[^\p{L}0-9\s]"}


def spelled_differently(one: Table, other: Table, name: str) -> str | None:
    """How two columns of ids are written differently. None if they look alike, and so may just be other rows'."""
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
