"""The data checks that a sample suggests."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from typing import Any

import narwhals as nw

from mlgate.identifiers import pseudonym
from mlgate.profiles.times import span, with_times
from mlgate.tables.table import Table
from mlgate.tables.times import posix_unit
from mlgate.tables.values import adapt
from mlgate.workflows.starting_policy.spelling import entry, spell

MAX_LEVELS = 20
"""A longer list of values is more than anyone would review."""
_ROWS_PER_LEVEL = 5
"""A rarer value suggests that the sample has missed others, and may be private."""


def data_checks(
    table: Table, levels: dict[str, dict[Any, int]], keys: Sequence[str], label: str | None, time: str | None
) -> Iterator[str]:
    rows = table.row_count
    numeric = [name for name in levels if table.kind(name) in ("int", "float") and name not in keys]
    wanted: dict[tuple[str, str], nw.Expr] = {(name, "count"): table.column(name).count() for name in levels}
    for name in numeric:
        finite = nw.when(table.numbers(name).is_finite()).then(table.numbers(name))
        wanted |= {(name, "min"): finite.min(), (name, "max"): finite.max(), (name, "finite"): finite.count()}
    seen = table.aggregate(wanted)

    yield entry("row_count", min=max(int(rows / _days(table, time) / 10), 1))
    yield "  - check: schema\n    columns:"
    for name in table.schema:
        is_known = levels.get(name) and (table.kind(name) != "int" or len(levels[name]) > 1)
        yield f"      {spell(name)}: {table.kind(name) if is_known else 'any'}"
    if keys and not table.repeats(keys).shared:
        yield entry("unique" if len(keys) == 1 else "duplicate_rows", columns=list(keys))
    # A sample of n rows with no fault still allows a rate of a few in n.
    slack = min(max(10 / rows, 0.02), 0.5)
    by_share: dict[float, list[str]] = {}
    for name in levels:
        filled = seen[name, "count"] / rows
        by_share.setdefault(math.floor(100 * (filled - slack - (1 - filled) / 2) + 1e-9) / 100, []).append(name)
    for share in sorted((share for share in by_share if share > 0), reverse=True):
        yield entry("not_null", columns=by_share[share], mostly=share)

    mostly = round(1 - slack, 2)
    yield "  # New values and outliers only warn, until you know the true limits."
    for name, counts in levels.items():
        if (name != label and holds_times(table, name, counts)) or any(pseudonym(each) != each for each in counts):
            continue
        is_category = table.kind(name) == "text" and counts and min(counts.values()) >= _ROWS_PER_LEVEL
        if len(counts) <= MAX_LEVELS and (is_category or (name == label and name in numeric)):
            yield entry("in_set", column=name, values=sorted(counts), mostly=mostly, severity="warn")
        elif name in numeric and seen[name, "finite"] == seen[name, "count"] and len(counts) > 1:
            low, high = seen[name, "min"], seen[name, "max"]
            reach = high - low
            bounds = {"min": 0 if low >= 0 else _rounded(low - reach, reach), "max": _rounded(high + reach, reach)}
            yield entry("range", column=name, **bounds, mostly=mostly, severity="warn")


def _days(table: Table, time: str | None) -> float:
    """A sample may cover years, and the next batch one day."""
    dated = with_times(table, time)
    seen = span(dated, time) if dated and time else None
    return max((seen[1] - seen[0]) / timedelta(days=1), 1) if seen else 1


def holds_times(table: Table, name: str, values: Collection[Any]) -> bool:
    """As ISO text or POSIX numbers. The next batch will have later ones."""
    if table.kind(name) == "text":
        return all("-" in value and adapt(value, nw.Date()) for value in values)
    return table.kind(name) in ("int", "float") and bool(values and posix_unit(min(values), max(values)))


def _rounded(bound: float, reach: float) -> float:
    digits = 1 - math.floor(math.log10(reach)) if reach else 15
    rounded = round(bound, digits)
    return int(rounded) if rounded.is_integer() else rounded
