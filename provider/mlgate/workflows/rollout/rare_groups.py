"""A group with a few rows in a window may be one person, so its counts are stored under a tag, and still add up."""

from __future__ import annotations

import polars as pl

from mlgate.checks.fairness.cells import refuse_unbanded
from mlgate.checks.fairness.group_figures import MIN_NAMED
from mlgate.identifiers import tag_in, tag_of
from mlgate.predictions.units import COUNT, UNIT
from mlgate.stats.rows import class_name

_WITHHELD = "(withheld #"


def under_tags(counts: pl.DataFrame, column: str) -> pl.DataFrame:
    refuse_unbanded(column, counts[column])
    unit = pl.col(UNIT) if UNIT in counts.columns else pl.repeat(None, pl.len())
    people = unit.drop_nulls().n_unique() + pl.col(COUNT).filter(unit.is_null()).sum()
    sizes = counts.drop_nulls(column).group_by(column).agg(people.alias(COUNT))
    names = [class_name(value) if size >= MIN_NAMED else _tagged(value) for value, size in sizes.iter_rows()]
    if not any(name.startswith(_WITHHELD) for name in names):
        return counts
    return counts.with_columns(counts[column].replace_strict(sizes[column], names, return_dtype=pl.String))


def by_name_where_known(entries: pl.DataFrame) -> pl.DataFrame:
    """Of several windows' counts. A group has its name back if it was large enough in any of them."""
    for values in entries.select(pl.col(pl.String)):
        if values.str.starts_with(_WITHHELD).any():
            spelled = {value: class_name(value) for value in values.drop_nulls().unique()}
            known = {_tagged(name): name for name in spelled.values() if not name.startswith(_WITHHELD)}
            names = {value: known.get(name, name) for value, name in spelled.items()}
            entries = entries.with_columns(values.replace(names))
    return entries


def _tagged(value: object) -> str:
    """An address is stored as its pseudonym, which has the same tag."""
    return f"{_WITHHELD}{tag_in(value) or tag_of(class_name(value))})"
