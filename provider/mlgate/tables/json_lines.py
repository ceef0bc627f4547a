"""JSON Lines: one object on each line."""

from __future__ import annotations

import json
from collections.abc import Iterator

import polars as pl

from mlgate.errors import DataError
from mlgate.tables.files import Location
from mlgate.tables.options import ReadOptions
from mlgate.tables.spool import spooled

_BATCH_CHARACTERS = 2**24


def read_json_lines(file: Location, options: ReadOptions) -> pl.LazyFrame:
    """Plain values come as text, because the type of a key can differ from one line to the next."""
    schema: dict[str, pl.DataType] = {}
    for batch in _batches(file, options):
        for name, dtype in batch.schema.items():
            if not schema.get(name, pl.String()).is_nested():
                schema[name] = dtype if dtype.is_nested() else pl.String()
    return spooled(_batches(file, options, schema))


def _batches(
    file: Location, options: ReadOptions, schema: dict[str, pl.DataType] | None = None
) -> Iterator[pl.DataFrame]:
    done = 0
    with file.open_text(options) as text:
        while lines := text.readlines(_BATCH_CHARACTERS):
            if filled := [line for line in lines if not line.isspace()]:
                try:
                    batch = pl.read_ndjson("".join(filled).encode(), infer_schema_length=None)
                except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
                    batch = _parse_slowly(lines, done, file.name)
                yield batch if schema is None else _conformed(batch, schema, file.name)
            done += len(lines)


def _conformed(batch: pl.DataFrame, schema: dict[str, pl.DataType], source: str) -> pl.DataFrame:
    absent = pl.Series([None] * batch.height)
    try:
        return pl.DataFrame(
            {name: batch.get_column(name, default=absent).cast(dtype) for name, dtype in schema.items()}
        )
    except pl.exceptions.PolarsError:
        raise DataError(f"A key in {source} holds lists or objects of differing shapes.") from None


def _parse_slowly(lines: list[str], done: int, source: str) -> pl.DataFrame:
    """Python's parser takes the NaN that Python writes, and can say which line is at fault."""
    records = []
    for number, line in enumerate(lines, done + 1):
        if line.isspace():
            continue
        try:
            records.append({key: _as_text(value) for key, value in json.loads(line).items()})
        except (ValueError, AttributeError, RecursionError):
            raise DataError(f"Line {number:,} of {source} is not one JSON object, as JSON Lines must have.") from None
    return pl.DataFrame(records, infer_schema_length=None)


def _as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
