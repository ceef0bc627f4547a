"""A vector as a few numbers, each of which is then counted like any other column."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from mlgate.profiles.columns.binning import Binning
from mlgate.profiles.columns.choosing import choose_for_numbers, finite_numbers
from mlgate.profiles.columns.counting import distributions
from mlgate.profiles.columns.distribution import Distribution
from mlgate.roles import Roles
from mlgate.stats.directions import Directions
from mlgate.stats.rows import Array
from mlgate.stats.shift import Floats
from mlgate.tables.sampling import as_table, draw
from mlgate.tables.table import Table

MIN_SIZE = 8
_MIN_FINDERS, _MAX_FINDERS = 30, 2_000
"""Directions from fewer different vectors would say little, and could give one of them away."""
_SET_ASIDE = 50, 1_000
_DECIMALS = 6
_FOLDS = 10
_WATCHED_AXES = 5
_GLANCE = 1_000
_FIGURES = "mlgate figures"

Views = Mapping[str, Floats]
"""For each aspect, the directions that it is measured along: one in each row."""


def extra_cells(table: Table, columns: list[str]) -> int:
    """About how many items the lists in one row hold."""
    lists = [name for name in columns if table.kind(name) == "list"]
    first = table.engine.collect(table.frame.select(map(table.lengths, lists)).head(_GLANCE)) if lists else None
    return 0 if first is None else sum(size or 0 for size in first.max().row(0))


def vector_distributions(lists: pl.Series, sample: Table, roles: Roles) -> list[Distribution]:
    """For a column of the reference's sample. There are none unless it holds enough vectors of floats.

    A vector lies closer to directions that it helped to find than a later one will, so it is never measured by those.
    """
    if (size := _usual_size(lists)) < MIN_SIZE:
        return []
    vectors, rng = _matrix(lists, size), np.random.default_rng(0)
    set_aside = draw(len(vectors), int(np.clip(len(vectors) // 5, *_SET_ASIDE)), rng)
    finders = set_aside[_distinct(vectors[set_aside])[0]]
    if len(finders) < _MIN_FINDERS or len(vectors) < 2 * len(set_aside):
        return []
    axes = Directions.of(vectors[finders]).axes[:_WATCHED_AXES]
    along = {f"direction {place}": axis[None].round(_DECIMALS) for place, axis in enumerate(axes)}
    softened, likeness = _likeness(vectors, rng)
    # The diagonal shows a change that all items share. The norm takes only the vectors' size from it.
    diagonal = np.full((1, size), size**-0.5).round(_DECIMALS)
    of_all = {"likeness": softened, "diagonal": diagonal, "norm": diagonal}
    figures = _figures(vectors, along | of_all) | {"likeness": likeness}

    def counted(views: Views, kept: Array) -> list[Distribution]:
        binnings = [
            choose_for_numbers(lists.name, finite_numbers(pl.Series(figures[aspect][kept])), aspect).model_copy(
                update={"directions": tuple(map(tuple, view.tolist()))}
            )
            for aspect, view in views.items()
        ]
        own = (pl.Series(each.name, figures[each.aspect]) for each in binnings)
        table = as_table(sample.engine.collect(sample.frame).drop(lists.name).with_columns(own)[kept], sample)
        return distributions(table, table, binnings, roles)

    every = np.arange(len(vectors))
    return counted(along, np.delete(every, set_aside)) + counted(of_all, every)


def _usual_size(lists: pl.Series) -> int:
    """0 unless nearly all are of one size, and hold floats."""
    if not isinstance(lists.dtype, pl.List | pl.Array) or not lists.dtype.inner.is_float():
        return 0
    sizes = _as_lists(lists).list.len().drop_nulls().to_numpy()
    return int(np.median(sizes)) if len(sizes) and np.mean(sizes == np.median(sizes)) >= 0.95 else 0


def _distinct(vectors: Floats) -> tuple[Array, Array]:
    """The place of each different vector that has a direction, and its number of copies, but for their last digits."""
    usable = np.flatnonzero(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1))
    marks = _rounded(vectors[usable] @ np.random.default_rng(0).normal(size=(vectors.shape[1], MIN_SIZE)))
    _, first, copies = np.unique(marks, axis=0, return_index=True, return_counts=True)
    return usable[first], copies


def _likeness(vectors: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The directions that it is measured by, and each vector's own, by cross-validation so that none is set aside.

    A vector with a twin is likely to come again, and then it will be among those that found the directions.
    """
    first, copies = _distinct(vectors)
    drawn = rng.permutation(len(first))[:_MAX_FINDERS]
    finders, folds = first[drawn], np.where(copies[drawn] == 1, np.arange(len(drawn)) % _FOLDS, -1)
    softened = Directions.of(vectors[finders]).softened.round(_DECIMALS)
    likeness = _figures(vectors, {"likeness": softened})["likeness"]
    for fold in np.unique(folds[folds >= 0]):
        rows, without = finders[folds == fold], Directions.of(vectors[finders[folds != fold]])
        likeness[rows] = _figures(vectors[rows], {"likeness": without.softened})["likeness"]
    return softened, likeness


def with_figures(table: Table, binnings: Sequence[Binning]) -> Table:
    """With a column for each of these aspects of vectors. Rows in a database are fetched for that."""
    if table.in_database:
        table.note(f"The rows of {table.source} were fetched, to compare their vectors.")
        table = table.local()
    for column in dict.fromkeys(each.column for each in binnings):
        views = {each.aspect: np.array(each.directions) for each in binnings if each.column == column}
        names = {each.aspect: each.name for each in binnings if each.column == column}
        dtype = pl.Struct(dict.fromkeys(names.values(), pl.Float64))
        figures = pl.col(_FIGURES).map_batches(partial(_as_struct, views, names), dtype, is_elementwise=True)
        rows = table.frame.with_columns(table.stored(column).alias(_FIGURES)).to_native().with_columns(figures)
        table = as_table(rows.unnest(_FIGURES), table)
    return table


def _as_struct(views: Views, names: Mapping[str, str], lists: pl.Series) -> pl.Series:
    figures = _figures(_matrix(lists, next(iter(views.values())).shape[1]), views)
    return pl.DataFrame({names[aspect]: values for aspect, values in figures.items()}).to_struct()


def _figures(vectors: Floats, views: Views) -> dict[str, Floats]:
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
            figures[aspect] = np.where(np.isfinite(norms), _rounded(figure), np.nan)
    return figures


def _rounded(numbers: Floats) -> Floats:
    """To three digits, so that the same vector gets the same figures in 32 bits, in 64 and as text."""
    return pl.Series(numbers.ravel()).round_sig_figs(3).to_numpy().reshape(numbers.shape)


def _matrix(lists: pl.Series, size: int) -> Floats:
    lists = _as_lists(lists)
    fits = (lists.list.len() == size).fill_null(False)
    items = lists.filter(fits).explode().to_numpy().astype(float) if fits.any() else np.empty(0)
    if fits.all():
        return items.reshape(-1, size)
    vectors = np.full((len(lists), size), np.nan)
    vectors[fits.to_numpy()] = items.reshape(-1, size)
    return vectors


def _as_lists(lists: pl.Series) -> pl.Series:
    return lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
