"""How much each row counts, and which rows make up one unit."""

from __future__ import annotations

import math
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from mlgate.errors import CheckError
from mlgate.phrases import counted
from mlgate.roles import Roles
from mlgate.tables.table import Table


def read_numbers(table: Table, name: str) -> NDArray[Any]:
    """The column as floats, with NaN for missing."""
    return table.with_columns(**{name: table.numbers(name)}).rows([name]).to_series().to_numpy()


def has_sound_weight(table: Table, weight: str) -> nw.Expr:
    values = table.numbers(weight)
    return ((values >= 0) & (values < math.inf)).fill_null(False)


def refuse_broken_weights(table: Table, weight: str | None) -> None:
    if weight and (broken := table.filter(~has_sound_weight(table, weight)).row_count):
        raise CheckError(f"The weight, {weight}, is missing or negative in {counted(broken, 'row')}.")


def read_weights(table: Table, roles: Roles) -> NDArray[Any] | None:
    refuse_broken_weights(table, roles.weight)
    return None if roles.weight is None else read_numbers(table, roles.weight)


def read_clusters(table: Table, roles: Roles) -> NDArray[np.intp] | None:
    """By the policy's `cluster`, or else by ids, where a row with none is on its own. None if no two rows share one."""
    name = roles.cluster or (roles.id and table.find(roles.id))
    if not name or not (roles.cluster or table.as_verbatim.repeats([name]).shared):
        return None
    keys = table.rows([name]).to_series()
    if roles.cluster and keys.has_nulls():
        # Taking such rows as independent would narrow the intervals that `cluster` is there to widen.
        raise CheckError(f"The cluster, {name}, is missing in {counted(keys.null_count(), 'row')}.")
    distinct = keys.drop_nulls().unique().sort()
    if len(distinct) == keys.count():
        return None
    units = keys.replace_strict(distinct, np.arange(1, len(distinct) + 1), default=0).to_numpy().astype(np.intp)
    return np.where(units == 0, units.max() + keys.is_null().cum_sum().to_numpy(), units)
