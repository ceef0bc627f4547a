"""A vector as a few numbers, each of which is then counted like any other column."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from mlgate.stats.shift import Floats
from mlgate.tables.holding import as_table
from mlgate.tables.table import Table

_FIGURES = "mlgate figures"

Views = Mapping[str, Floats]
"""For each aspect, the directions that it is measured along: one in each row."""


def with_figures(table: Table, column: str, views: Views, names: Mapping[str, str]) -> Table:
    """With a column for each aspect, under its entry in `names`. Rows in a database are fetched for that."""
    if table.in_database:
        table.note(f"The rows of {table.source} were fetched, to compare their vectors.")
        table = table.local()
    dtype = pl.Struct(dict.fromkeys(names.values(), pl.Float64))
    figures = pl.col(_FIGURES).map_batches(partial(_as_struct, views, names), dtype, is_elementwise=True)
    rows = table.frame.with_columns(table.stored(column).alias(_FIGURES)).to_native().with_columns(figures)
    return as_table(rows.unnest(_FIGURES), table)


def _as_struct(views: Views, names: Mapping[str, str], lists: pl.Series) -> pl.Series:
    figures = figures_of(as_matrix(lists, next(iter(views.values())).shape[1]), views)
    return pl.DataFrame({names[aspect]: values for aspect, values in figures.items()}).to_struct()


def figures_of(vectors: Floats, views: Views) -> dict[str, Floats]:
    """NaN for a vector that is missing, of another size, or not finite."""
    with np.errstate(all="ignore"):
        norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        ends = np.cumsum([len(view) for view in views.values()])
        parts = np.split(vectors @ np.vstack([*views.values()]).T, ends[:-1], axis=1)
        figures = {}
        for aspect, along in zip(views, parts, strict=True):
            if aspect == "likeness":
                figure = np.nan_to_num(np.linalg.norm(along, axis=1) / norms)
            else:
                figure = norms if aspect == "norm" else along[:, 0] * (np.abs(along[:, 0]) > 1e-5 * norms)
            figures[aspect] = np.where(np.isfinite(norms), rounded(figure), np.nan)
    return figures


def rounded(numbers: Floats) -> Floats:
    """To three digits, so that the same vector gets the same figures in 32 bits, in 64 and as text."""
    return pl.Series(numbers.ravel()).round_sig_figs(3).to_numpy().reshape(numbers.shape)


def as_matrix(lists: pl.Series, size: int) -> Floats:
    lists = as_lists(lists)
    fits = (lists.list.len() == size).fill_null(False)
    items = lists.filter(fits).explode().to_numpy().astype(float) if fits.any() else np.empty(0)
    if fits.all():
        return items.reshape(-1, size)
    vectors = np.full((len(lists), size), np.nan)
    vectors[fits.to_numpy()] = items.reshape(-1, size)
    return vectors


def as_lists(lists: pl.Series) -> pl.Series:
    return lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
