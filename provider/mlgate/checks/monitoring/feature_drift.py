from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.monitoring.pooled import PooledDrift, lost
from mlgate.checks.window import Window
from mlgate.errors import CheckError
from mlgate.measurements import Errored, Measurement
from mlgate.options import Several
from mlgate.phrases import unknown
from mlgate.profiles import Profile
from mlgate.profiles.columns.distribution import Distribution
from mlgate.tables.bins import MISSING
from mlgate.tables.table import Table
from mlgate.tables.values import kind_of


class FeatureDrift(PooledDrift):
    """No feature is broken, and each is distributed as in the reference, allowing for how it varies with time.

    A break is a column that is missing, stuck, zeroed, far off, in another unit or newly spelled.
    Columns come in the order of how much the model depends on them. Free text is judged by its length and its share
    of familiar words; lists by their length and items; structs field by field; ids and times only by how often they are
    missing. A column of any other type is an error, unless it is under `ignore`.
    """

    about_model: ClassVar[bool] = False

    check: Literal["feature_drift"] = "feature_drift"
    columns: Several[str] | None = Field(None, description="The columns to watch. By default every feature.")
    ignore: Several[str] | None = Field(None, description="Features that are expected to change.")

    def needs(self) -> Needs:
        return Needs(columns=self.columns or ())

    def measure(self, window: Window) -> Iterator[Measurement]:
        profile = window.profile
        chosen, ignored = self.columns or profile.features, self.ignore or ()
        fields = (name for name in profile.columns if name not in profile.features and _is_within(name, chosen))
        names = [name for name in dict.fromkeys([*chosen, *fields]) if name not in ignored]
        names = [name for name in names if name in chosen or not _is_within(name, ignored)]
        if not names:
            raise CheckError("There are no features to watch.")
        names.sort(key=lambda name: -profile.importance.get(name, 0))

        known = {name: profile.columns[name] for name in names if name in profile.columns}
        gone = {name: how for name, aspects in known.items() if (how := _how_lost(window.table, aspects))}
        blind = {name: why for name in known.keys() - gone if (why := _why_blind(window.table, name, profile))}
        present = {name: aspects for name, aspects in known.items() if name not in gone and name not in blind}
        searched = {measurement.subject: measurement for measurement in self.search(window, present)} if present else {}
        for name in names:
            if name in searched:
                yield searched[name]
            elif name in gone:
                yield lost(name, gone[name], window)
            else:
                yield Errored(name, blind.get(name) or unknown("profiled column", name, profile.columns))


def _is_within(field: str, structs: Iterable[str]) -> bool:
    return field.startswith(tuple(f"{name}." for name in structs))


def _how_lost(table: Table, aspects: Sequence[Distribution]) -> str | None:
    name = aspects[0].binning.column
    if not table.find(name):
        return "has disappeared from the data"
    return None if all(each.binning.suits(table) for each in aspects) else f"now holds {table.dtype(name)} values"


def _why_blind(table: Table, name: str, profile: Profile) -> str | None:
    """Presence is all that there is to watch in ids and times, but would let any other change pass unseen."""
    kind, dtype, first = table.kind(name), table.dtype(name), profile.columns[name][0]
    was_empty = first.counts[MISSING] == sum(first.counts)
    if first.binning.aspect != "presence" or was_empty or any(_is_within(each, [name]) for each in profile.columns):
        return None
    if kind in ("duration", "struct") or (
        kind == "list" and kind_of(table.item_type(name)) in ("int", "float", "text")
    ):
        return f"The profile holds none of the values of {name}. Build it again, or list {name} under `ignore`."
    if kind in ("list", "other") and dtype != nw.Time:
        return f"{name} holds {dtype} values, which cannot be compared. List it under `ignore`."
    return None
