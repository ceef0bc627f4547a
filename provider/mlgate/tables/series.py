"""Questions about one column that is in memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from mlgate.stats.rows import Array


def holds_text(values: pl.Series) -> bool:
    import polars as pl

    return values.dtype in (pl.String, pl.Categorical, pl.Enum)


def holds_levels(values: pl.Series) -> bool:
    """Text or flags."""
    import polars as pl

    return holds_text(values) or values.dtype == pl.Boolean


def as_plain_text(values: pl.Series) -> pl.Series:
    """Categories as strings. Any other column stays as it is."""
    return values.cast(str) if holds_text(values) else values


def is_present(values: pl.Series) -> pl.Series:
    """False for null, NaN and blank text."""
    if holds_text(values):
        return (values.cast(str).str.strip_chars() != "").fill_null(False)
    return values.is_not_nan().fill_null(False) if values.dtype.is_float() else values.is_not_null()


def commonest(values: pl.Series, most: int, min_rows: int = 1) -> pl.Series:
    """At most so many values, commonest first and ties by value."""
    counts = values.drop_nulls().alias("level").value_counts()
    counts = counts.filter(counts["count"] >= min_rows).sort("count", "level", descending=[True, False])
    return counts["level"].head(most).alias(values.name)


def blurred(quantiles: Array) -> Array:
    """To three digits of their range, since a quantile is some row's own value until it is rounded."""
    import numpy as np

    return quantiles.round(2 - int(np.floor(np.log10(np.ptp(quantiles) or 1))))
