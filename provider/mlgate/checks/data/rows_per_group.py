from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch, DataCheck
from mlgate.checks.data.rules import nothing_to_check
from mlgate.identifiers import pseudonym
from mlgate.measurements import Measurement, Rule
from mlgate.options import Several
from mlgate.phrases import counted, listed
from mlgate.tables.table import Table

MAX_NAMED = 50
"""A column with more values than this may hold ids or free text, which no message may quote."""


class RowsPerGroup(DataCheck):
    """Each group has enough rows. The value is the size of the smallest. Missing values form a group."""

    check: Literal["rows_per_group"] = "rows_per_group"
    by: Several[str] = Field(description="The columns whose combinations of values are the groups.")
    min: int = Field(ge=1, description="The fewest rows that a group may have.")

    @property
    def subject(self) -> str:
        return ", ".join(self.by)

    def needs(self) -> Needs:
        return Needs(columns=self.by)

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        if not batch.rows:
            raise nothing_to_check(batch.rows, self.subject)
        yield smallest_group(self.subject, group_sizes(batch.table, self.by), self.min, "group")


def group_sizes(table: Table, by: Iterable[str]) -> list[tuple[str, int]]:
    """Each group's name and number of rows."""
    keys = {name: table.column(name) for name in by}
    sizes = table.grouped(keys, {"mlgate size": nw.len()})
    if sizes.height > MAX_NAMED:
        return [("", size) for size in sizes["mlgate size"]]
    return [(" & ".join(map(spell_value, keys, values)), size) for *values, size in sizes.iter_rows()]


def spell_value(name: str, value: object) -> str:
    return f"{name} is missing" if value is None else f"{name}={pseudonym(value)}"


def smallest_group(subject: str, sizes: list[tuple[str, int]], least: int, noun: str) -> Rule:
    ordered = sorted(sizes, key=lambda group: group[1])
    rows, fewest = sum(size for _, size in sizes), ordered[0][1]
    small = [f"{name} ({size:,})" for name, size in ordered if size < least]
    # Groups of one or two rows apiece are ids in all but name.
    named = f": {listed(small, most=5)}" if small and ordered[0][0] and ordered[-1][1] > 2 else ""
    message = f"The smallest {noun} of {subject} has {counted(fewest, 'row')}; each needs {least:,}."
    if small:
        message += f" {len(small):,} of {len(sizes):,} {'has' if len(small) == 1 else 'have'} too few{named}."
    return Rule(subject, message, holds=not small, value=fewest, threshold=least, n=rows)
