"""Rows as points with coordinates from 0 to 1, which is how attacks see them, and back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.images import ImageColumn, cells_of, holds_images, stacked
from mlgate.models.networks import Network
from mlgate.stats.rows import Array
from mlgate.tables.series import commonest, holds_levels

_MAX_LEVELS = 50
_SLACK = 1e-4
"""Of one step, so that rounding in single precision does not cost a whole one."""


class Space(ABC):
    trial: Trial
    start: Array
    """The rows as they are."""
    free: Array
    """Which coordinates of each row are amounts that may move."""
    levels: Array
    """For each coordinate, the steps that lie between 0 and 1, or 0 if it is continuous."""

    @abstractmethod
    def rows(self, points: Array, origins: Array | None = None) -> pl.DataFrame:
        """`origins` says which row each point started as, unless there is one point for each."""

    @abstractmethod
    def tensor(self, points: Any, network: Network) -> Any:
        """What the network is given for these points, in a way that PyTorch can differentiate."""

    def within(self, points: Array, budget: float) -> Array:
        """Pulled back into the budget and the range, and to whole steps."""
        move = (np.nan_to_num(points).clip(0, 1) - self.start).clip(-budget, budget)
        steps = np.trunc(move * self.levels + np.sign(move) * _SLACK) / np.maximum(self.levels, 1)
        return np.where(self.free, self.start + np.where(self.levels > 0, steps, move), self.start)

    def noise(self, budget: float, rng: np.random.Generator) -> Array:
        """Each coordinate moves by the whole budget, up or down at random."""
        return self.within(
            self.start + budget * (2 * rng.integers(2, size=self.start.shape, dtype=np.int8) - 1), budget
        )

    def is_right(self, points: Array, origins: Array | None = None) -> Array:
        return self.grip(points, origins) > 0.5

    def grip(self, points: Array, origins: Array | None = None) -> Array:
        """Over a half just where the model is right, and on either side rising with its score for the true class."""
        labels = self.trial.truth.values if origins is None else self.trial.truth.values[origins]
        outputs = self.trial.score(self.rows(points, origins))
        sureness = np.zeros(len(labels))
        if outputs.scores is not None:
            scores = (
                outputs.scores if outputs.scores.ndim == 2 else np.column_stack([1 - outputs.scores, outputs.scores])
            )
            sureness = scores[np.arange(len(labels)), labels]
            if scores.min() >= 0 and scores.max() <= 1 and not outputs.are_margins:
                sureness = np.log(sureness + 1e-16) - np.log(1 - sureness + 1e-16)
        grip: Array = np.where(outputs.predictions == labels, 0.75, 0.25) + np.arctan(sureness) / 8
        return grip


def image_column(trial: Trial, named: str | None) -> str | None:
    """The column to attack, if the model reads images."""
    if named is None:
        return trial.inputs[0] if len(trial.inputs) == 1 and holds_images(trial.rows[trial.inputs[0]]) else None
    if (found := trial.table.require(named)) not in trial.inputs:
        raise CheckError(f"The model does not read {named}.")
    return found


class ImageSpace(Space):
    def __init__(self, trial: Trial, column: str) -> None:
        self.trial, self._values = trial, trial.rows[column]
        self._column = ImageColumn.of(trial.scored.population[column])
        source = trial.scored.candidate.model.source
        as_read = (source.size, source.runtime.channels) if isinstance(source, Network) else ()
        self.start = stacked([self._column.read(cell, *as_read) for cell in cells_of(self._values)])
        self.free, self.levels = np.array(True), np.array(self._column.levels(self._values) or 0, np.float32)

    def rows(self, points: Array, origins: Array | None = None) -> pl.DataFrame:
        rows = self.trial.rows if origins is None else self.trial.rows[origins]
        return rows.with_columns(self._column.write(points, rows[self._values.name]))

    def tensor(self, points: Any, network: Network) -> Any:
        if self._column.is_8_bit:
            return (points - points.new_tensor(network.mean)) / points.new_tensor(network.std)
        return self._column.stored(points)


class TableSpace(Space):
    """A number's range is the one in the test data. A missing one stays missing, and a whole one whole.

    After the numbers come the categories that may be swapped, each as 0 for the row's own value or else as 1 plus the
    index of a real one.
    """

    def __init__(self, trial: Trial, fixed: Sequence[str], swaps: bool) -> None:
        self.trial, population = trial, trial.scored.population
        held = set(map(trial.table.require, fixed))
        self._numbers = [name for name in trial.inputs if population[name].dtype.is_numeric()]
        self.categories = {
            name: commonest(population[name], _MAX_LEVELS)
            for name in trial.inputs
            if swaps and name not in held and holds_levels(population[name]) and population[name].count()
        }
        self._own = _matrix(trial.rows, self._numbers)
        own = trial.rows.select(self._numbers)
        self._types: dict[Any, Any] = dict(own.schema)
        self._lossless = {values.name for values in own if _survives_as_floats(values)}
        self._low, self._high, whole = np.reshape([_extent(population[name]) for name in self._numbers], (-1, 3)).T
        self._span = np.where(self._high > self._low, self._high - self._low, 1)
        self._whole = whole.astype(bool)

        may_move = (self._high > self._low) & np.array([name not in held for name in self._numbers], bool)
        beside = (0, 0), (0, len(self.categories))
        self.free = np.pad(may_move & np.isfinite(self._own), beside)
        self.start = np.pad(np.where(np.isfinite(self._own), (self._own - self._low) / self._span, 0), beside)
        self.levels = np.pad(self._whole * self._span, beside[1])
        if not (self.free.any() or self.categories):
            raise CheckError("The model has no input that the attack may alter. For categories, allow some `swaps`.")

    def rows(self, points: Array, origins: Array | None = None) -> pl.DataFrame:
        origins = np.arange(len(points)) if origins is None else origins
        rows, count = self.trial.rows[origins], len(self._numbers)
        moves = np.where(self.free[origins], points - self.start[origins], 0)[:, :count]
        numbers = (self._own[origins] + moves * self._span).clip(self._low, self._high)
        numbers = np.where(self._whole, np.rint(numbers), numbers)
        numbers = np.where(moves != 0, numbers, self._own[origins])
        typed = pl.DataFrame(numbers, self._numbers, orient="row").cast(self._types, strict=False)
        altered = [
            new if new.name in self._lossless else new.zip_with(pl.Series(move != 0), rows[new.name])
            for new, move in zip(typed, moves.T, strict=True)
        ]
        for (name, levels), codes in zip(self.categories.items(), points[:, count:].T.astype(int), strict=True):
            altered.append(levels.gather(np.maximum(codes - 1, 0)).zip_with(pl.Series(codes > 0), rows[name]))
        return rows.with_columns(altered)

    def tensor(self, points: Any, network: Network) -> Any:
        if len(self._numbers) < len(self.trial.inputs):
            raise CheckError("An attack with gradients needs inputs that are all numbers, or one column of images.")
        free = points.new_tensor(self.free.any(axis=0))
        held_still = points * free + points.detach() * (1 - free)
        return held_still * points.new_tensor(self._span) + points.new_tensor(self._low)

    def with_swaps(self, points: Array, swaps: int, rng: np.random.Generator) -> Array:
        """With that many of each row's categories drawn again."""
        codes = rng.integers([len(each) for each in self.categories.values()], size=(len(points), len(self.categories)))
        chosen = rng.random(codes.shape).argsort(axis=1) < swaps
        return np.column_stack([points[:, : len(self._numbers)], chosen * (codes + 1)])

    def swaps_in(self, points: Array) -> Array:
        swaps: Array = np.count_nonzero(points[:, len(self._numbers) :], axis=1)
        return swaps


def _matrix(rows: pl.DataFrame, columns: list[str]) -> Array:
    return rows.select(columns).cast(pl.Float64).to_numpy() if columns else np.empty((len(rows), 0))


def _extent(values: pl.Series) -> tuple[float, float, bool]:
    """The least and the greatest of the finite values, and whether all of them are whole."""
    numbers = values.cast(pl.Float64).to_numpy()
    known = numbers[np.isfinite(numbers)]
    return (known.min(), known.max(), bool((known == np.floor(known)).all())) if len(known) else (0, 0, True)


def _survives_as_floats(values: pl.Series) -> bool:
    return not values.has_nulls() and values.cast(pl.Float64).cast(values.dtype, strict=False).equals(values)
