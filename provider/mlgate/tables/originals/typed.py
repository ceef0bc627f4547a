"""What pandas holds, or would read, where the source has types: a frame, an Arrow table or Parquet files."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any
from uuid import UUID

import numpy as np
import polars as pl

from mlgate.column_names import quoted
from mlgate.tables.arrow_types import is_uuid
from mlgate.tables.frames import from_pandas
from mlgate.tables.originals.columns import AS_IT_IS, Boxed, Categories, Mixed, Origin, Original, Typed, Uuids
from mlgate.tables.read.parquet import as_dataset, declared_types

if TYPE_CHECKING:
    import pandas as pd

    from mlgate.tables.read.files import Location

_SURVIVING = ("string", "empty", "boolean", "integer", "floating", "date", "decimal", "bytes", "time")
"""The kinds of object that Polars gives back as they were."""


def frame_origin(data: Any) -> Origin | None:
    import narwhals as nw

    if nw.dependencies.is_pandas_dataframe(data):
        places = {quoted(str(name)): place for place, name in enumerate(data.columns)}
        return _each(lambda name: _of_pandas(data.iloc[:, places[name]].rename(name)) if name in places else None)
    if nw.dependencies.is_pyarrow_table(data):
        return arrow_origin(lambda: data.schema, lambda names: data.select(names).to_batches())
    if isinstance(data, pl.DataFrame):
        objects = {quoted(each.name): each.drop_nulls() for each in data if each.dtype == pl.Object}
        return _each(lambda name: Uuids() if isinstance(next(iter(objects.get(name, ())), None), UUID) else None)
    return None


def parquet_origin(files: Sequence[Location]) -> Origin:
    """The first file says what the types are, as it does for pandas."""

    def batches(names: list[str]) -> Iterator[Any]:
        for file in files:
            with file.reaching():
                rows = as_dataset(file)
                yield from rows.to_batches(columns=[name for name in names if name in rows.schema.names])

    return arrow_origin(lambda: declared_types(files[0]), batches)


def _each(original: Callable[[str], Original | None]) -> Origin:
    return lambda names, _: {name: found for name in names if (found := original(name))}


def _of_pandas(column: pd.Series[Any]) -> Original | None:
    import pandas as pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        return _categories(column.dtype)
    if isinstance(column.dtype, pd.IntervalDtype):
        return Mixed(column, from_pandas(column).alias(str(column.name)))
    if column.dtype != object:
        return AS_IT_IS if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf" else Typed(column.dtype)
    is_missing = column.isna()
    present, marks = column[~is_missing], {type(mark): mark for mark in column[is_missing]}
    mark, kind = next(iter(marks.values()), None), pd.api.types.infer_dtype(present)
    if len(marks) < 2 and kind in _SURVIVING:
        return Boxed(mark, is_doubtful=kind in ("date", "decimal"))
    if len(present) and isinstance(present.iloc[0], np.ndarray):
        return None
    held = from_pandas(column).alias(str(column.name))
    return Boxed(mark) if held.dtype.is_nested() else Mixed(column, held)


def _categories(dtype: pd.CategoricalDtype) -> Original:
    import pandas as pd

    return Categories(dtype, from_pandas(pd.Series(dtype.categories, dtype=dtype)))


def arrow_origin(
    read_schema: Callable[[], Any], batches: Callable[[list[str]], Iterable[Any]] = lambda _: ()
) -> Origin:
    """`batches` reads the named columns, for the levels of those that are categories."""

    def origin(names: Sequence[str], _: Collection[str]) -> dict[str, Original]:
        import pandas as pd
        import pyarrow as pa

        schema, wanted = read_schema(), set(names)
        fields = [field for field in schema if quoted(field.name) in wanted]
        dtypes = pa.schema(fields, schema.metadata).empty_table().to_pandas().dtypes.rename(str).to_dict()
        levels: dict[str, dict[Any, None]] = {each.name: {} for each in fields if pa.types.is_dictionary(each.type)}
        for batch in batches(list(levels)) if levels else ():
            for name, values in zip(batch.schema.names, batch.columns, strict=True):
                levels[name] |= dict.fromkeys(getattr(values, "dictionary", values).drop_null().to_pylist())

        found: dict[str, Original] = {}
        for field in fields:
            dtype = dtypes.get(field.name, np.dtype(object))  # An index has none.
            if field.name in levels:
                found[field.name] = _categories(pd.CategoricalDtype(list(levels[field.name]), field.type.ordered))
            elif is_uuid(field.type):
                found[field.name] = Uuids()
            elif not isinstance(dtype, np.dtype) or dtype.kind in "mM":
                found[field.name] = Typed(dtype)
            elif pa.types.is_date(field.type) or pa.types.is_decimal(field.type):
                found[field.name] = Boxed(None, is_doubtful=True)
        return {quoted(name): each for name, each in found.items()}

    return origin


def with_gaps(dtype: pl.DataType) -> Original:
    """pandas reads whole numbers or flags that have a gap anywhere as floats or objects, in every row."""
    return Typed(np.dtype(float if dtype.is_integer() else object))
