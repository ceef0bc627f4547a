"""Frames that are already in memory: pandas, Polars and Arrow."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID

import narwhals as nw
import numpy as np
import polars as pl

from mlgate.column_names import quoted
from mlgate.errors import DataError, UsageError
from mlgate.phrases import listed
from mlgate.tables.arrow_types import with_known_zones, with_uuids_as_text
from mlgate.tables.spool import spooled
from mlgate.tables.values import FLOAT_DIGITS

if TYPE_CHECKING:
    import pandas as pd

Rows = TypeVar("Rows", pl.DataFrame, pl.LazyFrame)

_REORDERS = re.compile(
    r"\b(JOIN|AGGREGATE|UNIQUE|SORT|OPAQUE_PYTHON|python_udf)\b|\.(shuffle|sample|unique|value_counts)\("
)
"""The steps in a Polars plan that may give rows in another order each time."""
_GLANCE = 100
_FEW_FIELDS = 100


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
        import pyarrow as pa

        table = pa.table(data)
        if (held := with_known_zones(table.schema)) != table.schema:
            table = table.cast(held)
        return with_uuids_as_text(pl.DataFrame(table).lazy(), held)
    raise UsageError(
        f"Data is a path, a URL, or a pandas, Polars, Arrow, DuckDB or Spark frame, not {type(data).__name__}."
    )


def as_lazy(rows: pl.LazyFrame) -> nw.LazyFrame[Any]:
    """For Narwhals, in types that checks can read."""
    rows = with_quoted_names(rows)
    recast = (_recast(rows, pl.col(name), dtype) for name, dtype in rows.collect_schema().items())
    return nw.from_native(rows.with_columns(each for each in recast if each is not None))


def _recast(rows: pl.LazyFrame, values: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
    if isinstance(dtype, pl.BaseExtension):
        return values.ext.storage()
    if dtype == pl.Object and isinstance(rows.select(values.drop_nulls().first()).collect().item(), UUID):
        return values.map_elements(str, pl.String)
    if not isinstance(dtype, pl.Decimal) or (dtype.scale and not _holds_long_ids(rows, values, dtype)):
        return values.cast(pl.String) if dtype == pl.Null else None
    # Ids are often decimals with no fraction, which floats would merge. Those too long for 64 bits become text.
    values = values.cast(pl.Int128)
    fits = values.is_between(-(2**63), 2**63 - 1).all()
    return values.cast(
        pl.Int64 if dtype.precision <= 18 or rows.select(fits).collect(engine="streaming").item() else pl.String
    )


def _holds_long_ids(rows: pl.LazyFrame, values: pl.Expr, dtype: pl.Decimal) -> bool:
    """BigQuery and Spark give a fraction's digits to any NUMERIC. Amounts mostly show one in their first rows."""
    is_whole = (values == values.floor()).all()
    if dtype.precision - dtype.scale <= FLOAT_DIGITS or not rows.head(_GLANCE).select(is_whole).collect().item():
        return False
    is_long = (values.cast(pl.Float64).abs() >= 10**FLOAT_DIGITS).any()
    return bool(rows.select(is_whole & is_long).collect(engine="streaming").item())


def with_quoted_names(rows: Rows) -> Rows:
    renamed = {name: quoted(name) for name in rows.collect_schema() if quoted(name) != name}
    return rows.rename(renamed) if renamed else rows


def refuse_repeated_names(names: Iterable[str], source: str) -> None:
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"{source} has more than one column named {listed(repeated)}.")


def from_pandas(column: pd.Series[Any]) -> pl.Series:
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.inferred_type != "string":
        column = column.astype(object)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    glance = column[column.notna()].head(_GLANCE).tolist() if column.dtype == object else []
    if any(isinstance(cell, np.ndarray) and cell.ndim > 1 for cell in glance):
        return _from_arrays(column.tolist())
    if (converted := _through_arrow(column, glance)) is None and glance:
        column = column.where(
            column.map(lambda cell: not isinstance(cell, str) or bool(cell.strip())).astype(bool), None
        )
        converted = _through_arrow(column, glance)
    if converted is not None:
        return converted
    # Values of several types become text, so that `schema` can count the ones that do not belong.
    spelled = [None if missing else str(value) for value, missing in zip(column, column.isna(), strict=True)]
    return pl.Series(spelled, dtype=pl.String)


def _through_arrow(column: pd.Series[Any], glance: list[Any]) -> pl.Series | None:
    """None for values of several types, for a type that Polars lacks, and for dicts that share few of their keys."""
    import pyarrow as pa

    try:
        if any(isinstance(cell, dict | list | np.ndarray) for cell in glance):
            fields = _count_fields(pa.infer_type(column.to_numpy(), from_pandas=True))
            # Each key takes a cell in every row.
            if fields > _FEW_FIELDS and fields * len(glance) > len(str(glance)):
                return None
        values = pa.array(column, from_pandas=True)
        if isinstance(values.type, pa.BaseExtensionType):
            return None
        return pl.Series(values if (held := with_known_zones(values.type)) == values.type else values.cast(held))
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return None


def _count_fields(dtype: Any) -> int:
    return sum(1 + _count_fields(dtype.field(place).type) for place in range(dtype.num_fields))


def _from_arrays(cells: list[Any]) -> pl.Series:
    """Arrays of several dimensions, such as images, which Arrow refuses."""
    arrays = [cell if isinstance(cell, np.ndarray) and cell.ndim > 1 else None for cell in cells]
    shapes = {None if array is None else array.shape for array in arrays}
    if len(shapes) == 1:
        return pl.Series(np.stack(cells))
    first = next(array for array in arrays if array is not None)
    dtype = pl.Series(first.ravel()).dtype
    for _ in first.shape:
        dtype = pl.List(dtype)
    return pl.Series([None if array is None else array.tolist() for array in arrays], dtype=dtype)
