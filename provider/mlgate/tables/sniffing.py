"""What DuckDB can tell of text without unpacking it."""

from __future__ import annotations

import json
from typing import Any

import polars as pl


def offline_duckdb() -> Any:
    import duckdb

    return duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
    )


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
