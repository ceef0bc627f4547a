"""The policy's `weight`, where the engine adds it up."""

from __future__ import annotations

import math

import narwhals as nw

from mlgate.errors import CheckError
from mlgate.phrases import counted
from mlgate.tables.table import Table


def has_sound_weight(table: Table, weight: str) -> nw.Expr:
    values = table.numbers(weight)
    return ((values >= 0) & (values < math.inf)).fill_null(False)


def refuse_broken_weights(table: Table, weight: str | None) -> None:
    if weight and (broken := table.filter(~has_sound_weight(table, weight)).row_count):
        raise CheckError(f"The weight, {weight}, is missing or negative in {counted(broken, 'row')}.")
