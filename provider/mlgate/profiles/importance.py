"""How much the model's output depends on each feature, which orders the columns that drifted."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from mlgate.stats.binning import bins_of
from mlgate.stats.shift import Floats
from mlgate.tables.sampling import draw

SHUFFLED_ROWS = 300
_GROUPED_ROWS = 5_000


def by_shuffling(rows: pl.DataFrame, outputs: Floats, predict: Callable[[pl.DataFrame], Floats]) -> dict[str, float]:
    """Permutation importance: how far these outputs move when one feature is shuffled. It needs no labels."""
    order = np.random.default_rng(0).permutation(len(rows))
    shuffled = {name: predict(rows.with_columns(rows[name].gather(order))) for name in rows.columns}
    return _as_shares(
        {name: float(np.abs(np.subtract(moved, outputs, dtype=float)).mean()) for name, moved in shuffled.items()}
    )


def by_association(rows: pl.DataFrame, output: str) -> dict[str, float]:
    """Without the model: the part of a logged output's variance that each other column explains on its own."""
    rows = rows.drop_nulls(output)
    rows = rows[draw(len(rows), _GROUPED_ROWS, np.random.default_rng(0))]
    outputs = rows[output].rank().to_numpy() - (len(rows) + 1) / 2
    if not outputs.any():
        return {}
    explained = {}
    for values in rows.drop(output):
        groups = np.zeros(len(values), np.intp) if values.dtype.is_nested() else bins_of(values, 10)
        sizes = np.bincount(groups)
        between = (np.bincount(groups, outputs) ** 2 / np.maximum(sizes, 1)).sum() / (outputs @ outputs)
        by_chance = (np.count_nonzero(sizes) - 1) / len(rows)
        explained[values.name] = max(float(between - by_chance), 0.0)
    return _as_shares(explained)


def _as_shares(amounts: Mapping[str, float]) -> dict[str, float]:
    total = sum(amounts.values())
    return {name: round(amount / total, 4) for name, amount in amounts.items()} if total > 0 else {}
