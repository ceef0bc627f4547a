"""How much the model's output depends on each feature, which orders the columns that drifted."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlgate.stats.shift import Floats

_SHUFFLED_ROWS = 300
_GROUPED_ROWS = 5_000


def by_shuffling(features: pl.DataFrame, predict: Callable[[pl.DataFrame], Floats]) -> dict[str, float]:
    """Permutation importance: how far the outputs move when one feature is shuffled. It needs no labels."""
    rows = _thinned(features, _SHUFFLED_ROWS)
    order, outputs = np.random.default_rng(0).permutation(len(rows)), predict(rows)
    shuffled = {name: predict(rows.with_columns(rows[name].gather(order))) for name in rows.columns}
    return _as_shares(
        {name: float(np.abs(np.subtract(moved, outputs, dtype=float)).mean()) for name, moved in shuffled.items()}
    )


def by_association(rows: pl.DataFrame, output: str) -> dict[str, float]:
    """Without the model: the part of a logged output's variance that each other column explains on its own."""
    rows = _thinned(rows.drop_nulls(output), _GROUPED_ROWS)
    outputs = rows[output].rank().to_numpy() - (len(rows) + 1) / 2
    if not outputs.any():
        return {}
    explained = {}
    for values in rows.drop(output):
        groups = _groups(values)
        sizes = np.bincount(groups)
        between = (np.bincount(groups, outputs) ** 2 / np.maximum(sizes, 1)).sum() / (outputs @ outputs)
        by_chance = (np.count_nonzero(sizes) - 1) / len(rows)
        explained[values.name] = max(float(between - by_chance), 0.0)
    return _as_shares(explained)


def _groups(values: pl.Series) -> NDArray[np.int64]:
    if values.dtype.is_nested():
        return np.zeros(len(values), np.int64)
    ranks = values.rank("dense").cast(pl.Int64)
    if values.dtype.is_numeric() and values.n_unique() > 10:
        ranks = ranks * 10 // (values.n_unique() + 1) + 1
    return ranks.fill_null(0).to_numpy()


def _thinned(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    return rows if len(rows) <= most else rows[np.random.default_rng(0).choice(len(rows), most, replace=False)]


def _as_shares(amounts: Mapping[str, float]) -> dict[str, float]:
    total = sum(amounts.values())
    return {name: round(amount / total, 4) for name, amount in amounts.items()} if total > 0 else {}
