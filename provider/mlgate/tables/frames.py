"""Frames that are already in memory: pandas, Polars and Arrow."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
import polars as pl

from mlgate.errors import DataError, UsageError
from mlgate.phrases import listed
from mlgate.tables.spool import spooled

if TYPE_CHECKING:
    import pandas as pd

_REORDERS = re.compile(
    r"\b(JOIN|AGGREGATE|UNIQUE|SORT|OPAQUE_PYTHON|python_udf)\b|\.(shuffle|sample|unique|value_counts)\("
)
"""The steps in a Polars plan that may give rows in another order each time."""


def scan_frame(data: Any) -> pl.LazyFrame:
    if isinstance(data, pl.LazyFrame) and _REORDERS.search(data.explain(optimized=False)):
        # Samples and exported rows are picked by position, so such a query is run just once.
        return spooled(chain([data.clear().collect()], data.collect_batches()))
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy()
    if nw.dependencies.is_pandas_dataframe(data):
        names = [str(name) for name in data.columns]
        refuse_repeated_names(names, "The frame")
        return pl.LazyFrame({name: from_pandas(column) for name, (_, column) in zip(names, data.items(), strict=True)})
    if hasattr(data, "__arrow_c_stream__") and not nw.dependencies.is_into_series(data):
        refuse_repeated_names(getattr(data, "column_names", ()), "The frame")
        return pl.DataFrame(data).lazy()
    raise UsageError(
        f"Data is a path, a URL, or a pandas, Polars, Arrow, DuckDB or Spark frame, not {type(data).__name__}."
    )


def as_lazy(rows: pl.LazyFrame) -> nw.LazyFrame[Any]:
    """For Narwhals. A column of nothing but nulls becomes text, and one of whole decimals stays exact."""
    schema = rows.collect_schema()
    refuse_patterns_as_names(schema)
    types = {name: wanted for name, dtype in schema.items() if (wanted := _read_as(rows, name, dtype))}
    return nw.from_native(rows.cast(pl.Schema(types)) if types else rows)


def _read_as(rows: pl.LazyFrame, name: str, dtype: pl.DataType) -> pl.DataType | None:
    """Ids are often decimals with no fraction, which floats would merge. Those too long for 64 bits become text."""
    if not isinstance(dtype, pl.Decimal) or dtype.scale:
        return pl.String() if dtype == pl.Null else None
    fits = pl.selectors.by_name(name).as_expr().cast(pl.Int128).is_between(-(2**63), 2**63 - 1).all()
    return pl.Int64() if dtype.precision <= 18 or rows.select(fits).collect(engine="streaming").item() else pl.String()


def refuse_patterns_as_names(names: Iterable[str]) -> None:
    if patterns := [repr(name) for name in names if name.startswith("^") and name.endswith("$")]:
        raise DataError(f"Rename the column {listed(patterns)}: Polars takes a name within ^ and $ for a pattern.")


def refuse_repeated_names(names: Iterable[str], source: str) -> None:
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"{source} has more than one column named {listed(repeated)}.")


def from_pandas(column: pd.Series[Any]) -> pl.Series:
    import pandas as pd
    import pyarrow as pa

    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.inferred_type != "string":
        column = column.astype(object)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype == object and (images := _from_arrays(column.tolist())) is not None:
        return images
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        blank = column.map(lambda value: isinstance(value, str) and not value.strip()).to_numpy(bool)
        column = column.where(column.notna().to_numpy() & ~blank, None)
    try:
        converted = pl.Series(pa.array(column, from_pandas=True))
        if converted.dtype != pl.Object and not isinstance(converted.dtype, pl.BaseExtension):
            return converted
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    # Values of several types become text, so that `schema` can count the ones that do not belong.
    spelled = [None if missing else str(value) for value, missing in zip(column, column.isna(), strict=True)]
    return pl.Series(spelled, dtype=pl.String)


def _from_arrays(cells: list[Any]) -> pl.Series | None:
    """Arrays of several dimensions, such as images, which Arrow refuses."""
    arrays = [cell if isinstance(cell, np.ndarray) and cell.ndim > 1 else None for cell in cells]
    shapes = {None if array is None else array.shape for array in arrays}
    if shapes <= {None}:
        return None
    if len(shapes) == 1:
        return pl.Series(np.stack(cells))
    first = next(array for array in arrays if array is not None)
    dtype = pl.Series(first.ravel()).dtype
    for _ in first.shape:
        dtype = pl.List(dtype)
    return pl.Series([None if array is None else array.tolist() for array in arrays], dtype=dtype)
