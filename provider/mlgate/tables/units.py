"""How much each row counts, and which rows make up one unit. These read their columns into memory."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlgate.errors import CheckError
from mlgate.phrases import counted
from mlgate.roles import Roles
from mlgate.tables.table import Table


def read_numbers(table: Table, name: str) -> NDArray[Any]:
    """The column as floats, with NaN for missing."""
    return table.with_columns(**{name: table.numbers(name)}).rows([name]).to_series().to_numpy()


def read_weights(table: Table, roles: Roles) -> NDArray[Any] | None:
    if roles.weight is None:
        return None
    weights = read_numbers(table, roles.weight)
    if broken := int(np.count_nonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise CheckError(f"The weight, {roles.weight}, is missing or negative in {counted(broken, 'row')}.")
    return weights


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
