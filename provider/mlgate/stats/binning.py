"""A column in memory as a few groups, for figures that are used once. Bins that are stored are a profile's own."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mlgate.stats.rows import Array

if TYPE_CHECKING:
    import polars as pl


def levels_of(values: pl.Series) -> Array:
    """Each value's rank among the distinct ones, from 1, and 0 where it is missing."""
    return values.rank("dense").fill_null(0).to_numpy().astype(np.intp)


def bins_of(values: pl.Series, most: int) -> Array:
    """The same, but numbers and times that take more values are cut into so many ranges of equal size."""
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()) or values.n_unique() <= most:
        return levels_of(values)
    return levels_of(values.rank("min").cast(int) * most // (len(values) + 1))
