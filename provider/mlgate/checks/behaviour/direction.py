"""`direction`: a change that should move the answer one way."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mlgate.changes import AnyChange, Change
from mlgate.changes.values import as_cells
from mlgate.charts import Response
from mlgate.checks.base import Needs
from mlgate.checks.behaviour.counterexamples import keep_altered
from mlgate.checks.behaviour.metamorphic import Metamorphic, alter, inputs_among, movement, not_an_input
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.measurements import Measurement
from mlgate.options import Options, Value, mistake
from mlgate.phrases import figure
from mlgate.stats.metrics import ClassName
from mlgate.stats.rows import Array, Outputs
from mlgate.tables.series import blurred, is_present

if TYPE_CHECKING:
    import polars as pl


class Sweep(Options):
    """A grid of values that one column takes in turn."""

    column: str = Field(description="The column to sweep.")
    values: tuple[Value, ...] | None = Field(
        None, min_length=2, max_length=100, description="The grid, from low to high. Text levels can be ordered so."
    )
    points: int = Field(10, ge=2, le=100, description="Without `values`: how many quantiles of the column to take.")

    def grid(self, column: pl.Series) -> pl.Series:
        if self.values:
            grid = as_cells(self.values, column)
        elif column.dtype.is_numeric() or column.dtype.is_temporal():
            real = column.filter(is_present(column)).sort()
            real = real.unique(maintain_order=True) if real.n_unique() <= self.points else real
            grid = real.gather(np.linspace(0, len(real) - 1, min(self.points, len(real))).round().astype(int))
        else:
            raise CheckError(f"{self.column} does not hold numbers, so a sweep needs its `values` from low to high.")
        grid = grid.unique(maintain_order=True)
        if len(grid) < 2:
            raise CheckError(f"{self.column} has fewer than two values to sweep.")
        return grid.sort() if grid.dtype.is_numeric() else grid


def _steps(grid: pl.Series) -> list[float] | list[str]:
    if not grid.dtype.is_numeric():
        return [f"{value:%Y-%m-%d}" if isinstance(value, datetime) else str(value) for value in grid]
    return [*map(float, blurred(grid.cast(float).to_numpy()))]


class Direction(Metamorphic):
    """Under a change, or along a sweep of one column, the model's answer moves only the way that it should."""

    check: Literal["direction"] = "direction"
    change: AnyChange | None = Field(None, description="What to do to each row.")
    sweep: Sweep | None = Field(None, description="In place of `change`: test monotonicity over a grid.")
    expect: Literal["never_down", "never_up", "flip"] = Field(
        description="What the score or predicted value does, or `flip` if the label must change."
    )
    tolerance: float = Field(0, ge=0, description="How far it may move the wrong way.")
    of_class: ClassName | None = Field(None, alias="class", description="Whose score. Of two, the positive by default.")

    @model_validator(mode="after")
    def _refuse_what_does_not_fit(self) -> Self:
        if (self.change is None) == (self.sweep is None):
            raise mistake("A direction check takes either a `change` or a `sweep`.")
        if self.expect == "flip" and (self.sweep or self.tolerance or self.of_class):
            raise mistake("`expect: flip` takes no `sweep`, `tolerance` or `class`.", at="expect")
        return self

    @property
    def subject(self) -> str:
        return f"sweep {self.sweep.column}" if self.sweep else str(self.change)

    def needs(self) -> Needs:
        return Needs(columns=self.change.columns if self.change else (self.sweep.column,) if self.sweep else ())

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        rng = self.rng()
        sample = trial.sample(self.sample_size, rng)
        if self.sweep:
            yield self._swept(sample, self.sweep)
        elif self.change:
            yield self._changed(sample, self.change, rng)

    def _changed(self, sample: Trial, change: Change, rng: np.random.Generator) -> Measurement:
        changed, moved = alter(sample, change, rng)
        if self.expect != "flip" and not inputs_among(sample, change.columns):
            return not_an_input(self.subject, change.columns)
        before, after = sample.candidate[moved], sample.score(changed[moved])
        chart = None
        if self.expect == "flip":
            sample.task.require("classification", "`expect: flip`")
            what, sizes, broken = "the label stays the same", None, before.predictions == after.predictions
        else:
            heights = np.array([self._height(sample, before), self._height(sample, after)])
            sizes = movement(heights[1], heights[0])
            what, broken = self._violation(sample), sizes > self.tolerance
            chart = self._response(sample.subset(moved), str(change), ["Before", "After"], heights, broken)
        keep_altered(self, sample.subset(moved[broken]), changed[moved[broken]], self._known_answers(sample))
        return replace(self.rule(self.subject, what, broken, sizes, sample.subset(moved)), chart=chart)

    def _swept(self, sample: Trial, sweep: Sweep) -> Measurement:
        subject, rows = self.subject, sample.rows
        grid = sweep.grid(sample.scored.population[sample.table.require(sweep.column)])
        if not inputs_among(sample, [sweep.column]):
            return not_an_input(subject, [sweep.column])

        steps = (rows.with_columns(grid.new_from_index(step, len(rows))) for step in range(len(grid)))
        heights = np.array([self._height(sample, sample.score(step)) for step in steps])
        # From the highest point so far, so that many small steps back add up.
        falls = movement(heights, np.maximum.accumulate(heights))
        sizes = falls.max(axis=0)
        broken = np.flatnonzero(sizes > self.tolerance)
        worst = rows.with_columns(grid.gather(falls.argmax(axis=0)))
        keep_altered(self, sample.subset(broken), worst[broken], becomes={})
        rule = self.rule(subject, self._violation(sample), sizes > self.tolerance, sizes, sample)
        return replace(rule, chart=self._response(sample, sweep.column, _steps(grid), heights, broken))

    def _response(
        self, tried: Trial, column: str, steps: list[float] | list[str], heights: Array, broken: Array
    ) -> Response:
        outputs = heights if self.expect == "never_down" else -heights
        weights = np.ones(len(tried)) if tried.stands_for is None else tried.stands_for
        mean = np.average(outputs, 1, weights).tolist()
        wrong = np.average(outputs[:, broken], 1, weights[broken]).tolist() if len(weights[broken]) else []
        return Response(output=tried.task.finest(tried.candidate), column=column, steps=steps, mean=mean, wrong=wrong)

    def _height(self, trial: Trial, outputs: Outputs) -> Array:
        """The output, turned so that it should never fall. A label counts as a score of 0 or 1."""
        height = outputs.predictions
        if trial.task.has_classes:
            code = self._class(trial)
            height = outputs.predictions == code if outputs.scores is None else outputs.scores_of(code)
        return height * (1.0 if self.expect == "never_down" else -1.0)

    def _class(self, trial: Trial) -> int:
        if self.of_class is None and len(trial.classes) > 2:
            raise CheckError("With more than two classes, `direction` needs the `class` whose score should move.")
        return 1 if self.of_class is None else trial.task.code(self.of_class)

    def _violation(self, trial: Trial) -> str:
        beyond = f" by more than {figure(self.tolerance)}" if self.tolerance else ""
        verb = "falls" if self.expect == "never_down" else "rises"
        what = trial.task.finest(trial.candidate)
        return f"the {what} {verb}{beyond}"

    def _known_answers(self, trial: Trial) -> dict[int, int]:
        """From a row's class to its altered copy's, where the relation settles that."""
        if not trial.task.has_classes:
            return {}
        if self.expect == "flip":
            return {0: 1, 1: 0} if len(trial.classes) == 2 else {}
        code = self._class(trial)
        kept = [code] if self.expect == "never_down" else [1 - code] if len(trial.classes) == 2 else []
        return {each: each for each in kept}
