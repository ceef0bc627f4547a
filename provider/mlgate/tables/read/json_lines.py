"""JSON Lines: one object on each line."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from mlgate.errors import DataError
from mlgate.tables.frames import with_quoted_names
from mlgate.tables.options import ReadOptions
from mlgate.tables.read.files import Location
from mlgate.tables.read.sniffing import json_shape, offline_duckdb
from mlgate.tables.spool import spooled
from mlgate.tables.threads import one_ahead

MAX_LINE_CHARACTERS = 16_000_000
MAX_DEPTH = 32
MAX_KEYS = 10_000
MAX_CELLS_PER_CHARACTER = 4
"""Each key takes a cell in every row, so lines that share few keys would fill far more memory than their file."""

_BATCH_CHARACTERS = 2**22
_BATCH_CELLS = 5_000_000
_WHOLE = ("BIGINT", "UBIGINT", "HUGEINT")
_NOT_STRICT = r"[:\[,]\s*(?:NaN|-?Infinity)\s*[,}\]]"
_LONG_WHOLE_NUMBER = r"[:\[,]\s*-?[0-9]{19,}\s*[,}\]]"


class JsonLines:
    """The files of one table. Their lines are held until it is known what each key holds, and then unpacked."""

    def __init__(self, files: list[Location], source: str, options: ReadOptions, notes: list[str]) -> None:
        self._shapes: dict[str, Any] = {}
        self._places: dict[str, list[range]] = defaultdict(list)
        self._count = self._characters = self._listed_objects = 0
        self._has_long_numbers = False
        with offline_duckdb() as database:
            self._lines = spooled(batch for file in files for batch in self._survey(file, options, database))

        keys = len(self._shapes)
        if keys * self._count > max(MAX_CELLS_PER_CHARACTER * self._characters, _BATCH_CELLS):
            raise DataError(
                f"Each line of {source} has few of its {keys:,} keys, which is beyond the limit of "
                f"{MAX_CELLS_PER_CHARACTER} cells for each character. Put the keys that vary inside one object."
            )
        self._schema = {}
        for key, shape in self._shapes.items():
            if is_sparse := self._cells(shape, self._count) > self._characters:
                notes.append(f"The objects in {key} share few of their keys, so they are left as JSON text.")
            is_text = is_sparse or shape in _WHOLE or (shape == "DOUBLE" and self._has_long_numbers)
            self._schema[key] = pl.String if is_text else self._dtype(shape)

    def read(self, file: Location) -> Iterator[pl.DataFrame]:
        """Plain values come as text, because the type of a key can differ from one line to the next."""
        size = _BATCH_CELLS // max(len(self._schema), 1)
        done = 0
        for places in self._places[file.path] if self._schema else ():
            for rows in self._lines.slice(places.start, len(places)).collect().iter_slices(size):
                batch = self._unpacked(lines := rows.to_series())
                if batch is None and (batch := self._unpacked(_as_strict_json(lines, done, file.name))) is None:
                    raise differing_shapes(file.name)
                done += len(lines)
                yield with_quoted_names(batch).cast({pl.selectors.float() | pl.selectors.boolean(): pl.String})

    def _unpacked(self, lines: pl.Series) -> pl.DataFrame | None:
        if (lines := lines.filter(lines.str.contains(r"\S"))).is_empty():
            return pl.DataFrame(schema=self._schema)
        try:
            return pl.read_ndjson(lines.str.join("\n").cast(pl.Binary).item(), schema=self._schema)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None

    def _survey(self, file: Location, options: ReadOptions, database: Any) -> Iterator[pl.DataFrame]:
        for done, lines in one_ahead(self._screened(file, options)):
            strict = lines
            if (shapes := json_shape(lines, database)) is None:
                shapes = json_shape(strict := _as_strict_json(lines, done, file.name), database)
            if shapes is None:
                raise DataError(f"{file.name} holds JSON that cannot be read.")
            self._add(shapes, strict, file)
            yield strict.to_frame()

    def _screened(self, file: Location, options: ReadOptions) -> Iterator[tuple[int, pl.Series]]:
        """Some lines at a time, within the limits and without NaN, and how many came before them."""
        done = 0
        with file.open_text(options) as text:
            while chunk := text.read(_BATCH_CHARACTERS) + text.readline(MAX_LINE_CHARACTERS + 1):
                lines = pl.Series("line", [chunk.removesuffix("\n")]).str.split("\n").explode()
                _require_limits(lines, done, file.name)
                # The search for mere words is several times quicker.
                if lines.str.contains("NaN|Infinity").any() and lines.str.contains(_NOT_STRICT).any():
                    lines = _as_strict_json(lines, done, file.name)
                self._has_long_numbers |= lines.str.contains(_LONG_WHOLE_NUMBER).any()
                yield done, lines
                done += len(lines)

    def _add(self, shapes: dict[str, Any], lines: pl.Series, file: Location) -> None:
        self._shapes = _merged(self._shapes, shapes)
        if len(self._shapes) > MAX_KEYS:
            raise DataError(f"{file.name} has more than the limit of {MAX_KEYS:,} different keys.")
        self._places[file.path].append(range(self._count, self._count + len(lines)))
        self._count += len(lines)
        self._characters += int(lines.str.len_bytes().sum())
        if any(isinstance(shape, dict | list) for shape in shapes.values()):
            self._listed_objects += int(lines.str.count_matches(r"[\[,]\s*\{").sum())

    def _cells(self, shape: Any, rows: int) -> int:
        """At most how many cells so many values of this shape take once they are unpacked."""
        if isinstance(shape, dict):
            return sum(rows + self._cells(inner, rows) for inner in shape.values())
        return self._cells(shape[0], self._listed_objects) if isinstance(shape, list) else 0

    def _dtype(self, shape: Any) -> Any:
        if isinstance(shape, dict):
            return pl.Struct({key: self._dtype(inner) for key, inner in shape.items()})
        if isinstance(shape, list):
            return pl.List(self._dtype(shape[0]))
        if shape in _WHOLE:
            return pl.Int128 if self._has_long_numbers else pl.Int64
        return {"BOOLEAN": pl.Boolean, "DOUBLE": pl.Float64}.get(shape, pl.String)


def differing_shapes(source: str) -> DataError:
    return DataError(f"A key in {source} holds lists or objects of differing shapes.")


def _merged(known: Any, new: Any) -> Any:
    """The shape that holds both."""
    if isinstance(known, dict) and isinstance(new, dict):
        known.update({key: _merged(known.get(key, "NULL"), inner) for key, inner in new.items()})
        return known
    if isinstance(known, list) and isinstance(new, list):
        return [_merged(known[0], new[0])]
    if known == new or "NULL" in (known, new):
        return new if known == "NULL" else known
    if known in (*_WHOLE, "DOUBLE") and new in (*_WHOLE, "DOUBLE"):
        return "DOUBLE" if "DOUBLE" in (known, new) else known
    return "JSON"


def _require_limits(lines: pl.Series, done: int, source: str) -> None:
    if len(long := (lines.str.len_chars() > MAX_LINE_CHARACTERS).arg_true()):
        raise DataError(
            f"Line {done + long[0] + 1:,} of {source} is beyond the limit of {MAX_LINE_CHARACTERS:,} characters."
        )
    openings = lines.str.count_matches("[", literal=True) + lines.str.count_matches("{", literal=True)
    bare = lines.filter(openings > MAX_DEPTH).str.replace_all(r'"(?:[^"\\]|\\.)*"', "")
    signs = np.frombuffer(bare.str.join().item().encode(), np.uint8)
    steps = np.isin(signs, list(b"[{")).astype(np.int8) - np.isin(signs, list(b"]}"))
    if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH:
        raise DataError(f"{source} nests its values beyond the limit of {MAX_DEPTH} levels.")


def _as_strict_json(lines: pl.Series, done: int, source: str) -> pl.Series:
    """Python's parser takes the NaN that Python writes, and can say which line is at fault."""
    strict = []
    for number, line in enumerate(lines, done + 1):
        if not line.strip():
            strict.append("")
            continue
        try:
            record = json.loads(line, parse_constant=lambda word: None if word == "NaN" else word)
            strict.append(json.dumps(dict(record.items())))
        except (ValueError, AttributeError, RecursionError):
            raise DataError(f"Line {number:,} of {source} is not one JSON object, as JSON Lines must have.") from None
    return pl.Series(lines.name, strict, pl.String)
