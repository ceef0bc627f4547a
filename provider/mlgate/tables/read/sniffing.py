"""The shape of text, told without unpacking it."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from mlgate.tables.options import ReadOptions

SEPARATORS = ",;\t|"
_QUOTED_CELL = re.compile(rf'(?<![^{SEPARATORS}\n])"[^"]*+(?:""[^"]*+)*+"(?![^{SEPARATORS}\n])')

Shape = tuple[str, bool, int, int]


def offline_duckdb() -> Any:
    import duckdb

    settings: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
    return duckdb.connect(config=settings).execute("SET enable_progress_bar = false")


def csv_shape(sample: str, options: ReadOptions, longest_line: int) -> Shape | None:
    """The separator, whether any cell is quoted, the lines above the table, and its width.

    The types are not taken, since they would turn Yes into true and misread decimal commas.
    """
    return _evident_shape(sample, options) or _sniffed_shape(sample, options, longest_line)


def _evident_shape(sample: str, options: ReadOptions) -> Shape | None:
    """Where just one separator is seen, as often in every row. DuckDB takes longer to start than most files to read."""
    bare = _QUOTED_CELL.sub("\0", sample) if '"' in sample else sample
    seen = [mark for mark in options.separator or SEPARATORS if mark in bare]
    if len(seen) != 1 or options.quote not in (None, '"') or '"' in bare:
        return None
    if "\n'" in "\n" + bare.replace(seen[0], "\n"):  # Single quotes may be around cells.
        return None
    counts = {row.count(seen[0]) for row in bare.rstrip("\n").split("\n")}
    return (seen[0], bare != sample, 0, counts.pop() + 1) if len(counts) == 1 else None


def _sniffed_shape(sample: str, options: ReadOptions, longest_line: int) -> Shape | None:
    import duckdb

    quote = "" if options.quote == "none" else options.quote
    given = {"delim": options.separator, "quote": quote, "skip": None if options.skip_rows is None else 0}
    given = {key: value for key, value in given.items() if value is not None}
    settings = "".join(f", {key}=${key}" for key in given)
    query = f"""select Delimiter, Quote != '(empty)', SkipRows, len(Columns) from sniff_csv(
        $path, all_varchar=true, comment='', max_line_size={longest_line}{settings})"""
    with TemporaryDirectory() as folder, offline_duckdb() as database, suppress(duckdb.Error):
        (path := Path(folder, "sample.csv")).write_text(sample, "utf-8", newline="\n")
        return tuple(database.execute(query, {"path": str(path), **given}).fetchone())
    return None


def json_shape(lines: pl.Series, database: Any) -> dict[str, Any] | None:
    """What each key holds: a dict, a list of one shape, or the name of a type. None unless all are JSON objects."""
    import duckdb

    # An empty object fits any shape, but DuckDB gives it the name of values that fit none.
    document = lines.filter(lines.str.contains(r"\S")).str.replace_all(r"\{\s*\}", "null").str.join(",").item()
    try:
        [(found,)] = database.execute("select json_structure(?)", [f"[{document}]"]).fetchall()
    except duckdb.Error:
        return None
    [shape] = json.loads(found)
    return shape if isinstance(shape, dict) else {} if shape == "NULL" else None
