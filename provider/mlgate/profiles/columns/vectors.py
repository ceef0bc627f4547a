"""Find the directions that suit a reference's vectors, and count the reference along them."""

from __future__ import annotations

import numpy as np
import polars as pl

from mlgate.profiles.columns.choosing import choose_for_numbers, finite_numbers
from mlgate.profiles.columns.counting import distributions
from mlgate.profiles.columns.distribution import Distribution
from mlgate.profiles.columns.vector_figures import Views, as_lists, as_matrix, figures_of, rounded
from mlgate.roles import Roles
from mlgate.stats.directions import Directions
from mlgate.stats.rows import Array
from mlgate.stats.shift import Floats
from mlgate.tables.holding import as_table
from mlgate.tables.sampling import draw
from mlgate.tables.table import Table

MIN_SIZE = 8
_MIN_FINDERS, _MAX_FINDERS = 30, 2_000
"""Directions from fewer different vectors would say little, and could give one of them away."""
_SET_ASIDE = 50, 1_000
_DECIMALS = 6
_FOLDS = 10
_WATCHED_AXES = 5
_GLANCE = 1_000


def extra_cells(table: Table, columns: list[str]) -> int:
    """About how many items the lists in one row hold."""
    lengths = [table.lengths(name).alias(name) for name in columns if table.kind(name) == "list"]
    first = table.engine.collect(table.frame.select(lengths).head(_GLANCE)) if lengths else None
    return 0 if first is None else sum(size or 0 for size in first.max().row(0))


def vector_distributions(lists: pl.Series, sample: Table, roles: Roles) -> list[Distribution]:
    """For a column of the reference's sample. There are none unless it holds enough vectors of floats.

    A vector lies closer to directions that it helped to find than a later one will, so it is never measured by those.
    """
    if (size := _usual_size(lists)) < MIN_SIZE:
        return []
    vectors, rng = as_matrix(lists, size), np.random.default_rng(0)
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
    figures = figures_of(vectors, along | of_all) | {"likeness": likeness}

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
    sizes = as_lists(lists).list.len().drop_nulls().to_numpy()
    return int(np.median(sizes)) if len(sizes) and np.mean(sizes == np.median(sizes)) >= 0.95 else 0


def _distinct(vectors: Floats) -> tuple[Array, Array]:
    """The place of each different vector that has a direction, and its number of copies, but for their last digits."""
    usable = np.flatnonzero(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1))
    marks = rounded(vectors[usable] @ np.random.default_rng(0).normal(size=(vectors.shape[1], MIN_SIZE)))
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
    likeness = figures_of(vectors, {"likeness": softened})["likeness"]
    for fold in np.unique(folds[folds >= 0]):
        rows, without = finders[folds == fold], Directions.of(vectors[finders[folds != fold]])
        likeness[rows] = figures_of(vectors[rows], {"likeness": without.softened})["likeness"]
    return softened, likeness
