"""JSON Lines: one object on each line."""

from __future__ import annotations

import json
from collections.abc import Iterator

import polars as pl

from mlgate.errors import DataError
from mlgate.tables.files import Location
from mlgate.tables.options import ReadOptions

_BATCH_CHARACTERS = 2**24


def read_json_lines(file: Location, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """Plain values come as text, because the type of a key can differ from one line to the next."""
    done = 0
    with file.open_text(options) as text:
        while lines := text.readlines(_BATCH_CHARACTERS):
            if filled := [line for line in lines if not line.isspace()]:
                try:
                    batch = pl.read_ndjson("".join(filled).encode(), infer_schema_length=None)
                except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
                    batch = _parse_slowly(lines, done, file.name)
                yield batch.cast({pl.selectors.numeric() | pl.selectors.boolean(): pl.String})
            done += len(lines)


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
