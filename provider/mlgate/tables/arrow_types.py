"""What Arrow says of a column, and Polars would drop or refuse."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any

import polars as pl


def with_known_zones(dtype: Any) -> Any:
    """Times in a zone that Polars does not know, such as +05:30 or Z, are the same moments in UTC."""
    import pyarrow as pa

    if isinstance(dtype, pa.Schema):
        return pa.schema([each.with_type(with_known_zones(each.type)) for each in dtype], dtype.metadata)
    if pa.types.is_struct(dtype):
        return pa.struct(with_known_zones(pa.schema(dtype)))
    if pa.types.is_list(dtype) or pa.types.is_large_list(dtype):
        items = with_known_zones(dtype.value_type)
        return dtype if items == dtype.value_type else pa.large_list(items)
    is_unknown = pa.types.is_timestamp(dtype) and dtype.tz and not _is_known(dtype.tz)
    return pa.timestamp(dtype.unit, "UTC") if is_unknown else dtype


@cache
def _is_known(zone: str) -> bool:
    try:
        pl.Series(dtype=pl.Datetime).dt.convert_time_zone(zone)
    except pl.exceptions.ComputeError:
        return False
    return True


def with_uuids_as_text(rows: pl.LazyFrame, declared: Iterable[Any]) -> pl.LazyFrame:
    """Polars holds a UUID as mere bytes, so Arrow's fields must tell. As text it joins to what databases give."""
    spelled = (_spelled(pl.selectors.by_name(each.name).as_expr(), each.type) for each in declared)
    return rows.with_columns(each for each in spelled if each is not None)


def is_uuid(dtype: Any) -> bool:
    return getattr(dtype, "extension_name", None) == "arrow.uuid"


def _spelled(values: pl.Expr, dtype: Any) -> pl.Expr | None:
    import pyarrow as pa

    if is_uuid(dtype):
        return values.bin.encode("hex").str.replace(r"^(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")
    inner = [_spelled(pl.field(each.name), each.type) for each in dtype] if pa.types.is_struct(dtype) else []
    return values.struct.with_fields(fields) if (fields := [each for each in inner if each is not None]) else None
