"""A table's rows by the values of one column, for a check with `each: COLUMN`."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple
from unicodedata import normalize

import narwhals as nw

from mlgate.column_names import unquoted
from mlgate.errors import CheckError
from mlgate.identifiers import masked, pseudonym
from mlgate.options import spell_duration
from mlgate.tables.conditions import Condition, Where

if TYPE_CHECKING:
    from mlgate.stats.rows import Array
    from mlgate.tables.table import Table

MAX_VALUES = 1_000
MAX_LENGTH = 100
"""Of a value. Longer text is a row's own, which no finding may quote."""
_MAX_CELLS_HELD = 30_000_000
"""So many are read once and dealt out. A larger table is filtered for each value."""


class EachValue(NamedTuple):
    """One value of a column, spelled the same whichever type a window stores it in."""

    column: str
    name: str | None
    """None stands for the rows that have no value."""

    @classmethod
    def of(cls, column: str, value: Any) -> EachValue:
        if value is None:
            return cls(column, None)
        if isinstance(value, timedelta) and not value.microseconds:
            return cls(column, spell_duration(value))
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        text = str(value).lower() if isinstance(value, bool) else normalize("NFC", str(value))
        if len(text) > MAX_LENGTH:
            raise CheckError(f"{column} has a value of over {MAX_LENGTH} characters, which `each` does not take.")
        return cls(column, pseudonym(text))

    @classmethod
    def from_label(cls, column: str, label: str) -> EachValue:
        return cls(column, None if label == cls(column, None).label else label.removeprefix(cls(column, "").label))

    @property
    def label(self) -> str:
        """As findings and profiles know it: `region=north`."""
        return str(masked(str(Where({unquoted(self.column): self.condition}))))

    @property
    def condition(self) -> Condition:
        return Condition(missing=True) if self.name is None else Condition.model_validate(self.name)


def count_values(table: Table, column: str) -> dict[EachValue, int]:
    """The rows of each value that occurs, in the values' order, and last of those with none."""
    if table.kind(column) in ("list", "struct") or table.dtype(column) == nw.Binary:
        raise table.unfit(column, "ones that `each` can name")
    found = table.grouped({"mlgate value": table.column(column)}, {"mlgate size": nw.len()}, MAX_VALUES + 1)
    if len(found) > MAX_VALUES:
        raise CheckError(f"{column} has more than the {MAX_VALUES:,} values that `each` takes. Use a coarser column.")
    counts: dict[EachValue, int] = defaultdict(int)
    for value, rows in found.iter_rows():
        counts[EachValue.of(column, value)] += rows
    return dict(counts)


def positions_by_value(table: Table, column: str) -> dict[EachValue, Array]:
    """Of a local table."""
    import numpy as np

    found: dict[EachValue, list[Array]] = {value: [] for value in count_values(table, column)}
    numbered = table.rows([column]).to_series().to_frame("value").with_row_index("row")
    for value, rows in zip(*numbered.group_by("value").agg("row"), strict=True):
        found[EachValue.of(column, value)].append(rows.to_numpy())
    return {value: np.sort(np.concatenate(rows)).astype(np.intp) for value, rows in found.items()}


def split(table: Table, column: str) -> dict[EachValue, Table]:
    """The rows of each value. In a database they stay there, as views that one query can count together."""
    counts = count_values(table, column)
    if table.in_database or sum(counts.values()) * len(table.schema) > _MAX_CELLS_HELD:
        views = {value: table.filter(Where({column: value.condition}).matches(table)) for value in counts}
    else:
        rows = table.engine.collect(table.frame)
        positions = positions_by_value(replace(table, frame=nw.from_native(rows.lazy())), column)
        views = {value: replace(table, frame=nw.from_native(rows[at].lazy())) for value, at in positions.items()}
    return {value: view.counted_as(counts[value]) for value, view in views.items()}
