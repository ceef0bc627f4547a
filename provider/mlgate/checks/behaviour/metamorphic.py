"""What the checks that alter rows have in common: the sample, the change, and the count of violations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from mlgate.changes import Change
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.judge import Kind
from mlgate.measurements import Limit, Rule
from mlgate.options import Share
from mlgate.phrases import counted, figure, listed, percent
from mlgate.roles import ROW_BY_ROW
from mlgate.stats.intervals import share_interval, weighted_mean
from mlgate.stats.rows import Array, Truth
from mlgate.tables.series import is_present

if TYPE_CHECKING:
    import polars as pl

ROUNDING = 1e-6
"""A model in single precision can move this much, relative to its output, for the order of its sums alone."""


def alter(trial: Trial, change: Change, rng: np.random.Generator) -> tuple[pl.DataFrame, Array]:
    """The altered rows, and the positions of those that now look different to the candidate."""
    rows, spelling = trial.rows, {trial.table.require(column): column for column in change.columns}
    changed = change.apply(rows.rename(spelling), trial.scored.population.rename(spelling), rng)
    changed = changed.rename({asked: found for found, asked in spelling.items()})
    if len(changed) != len(rows):
        raise CheckError(f"The change ({change}) gave {counted(len(changed), 'row')} for {len(rows):,}.")
    seen = inputs_among(trial, change.columns) or spelling
    moved = np.logical_or.reduce([_differs(rows[column], changed[column]) for column in seen])
    if not moved.any():
        raise CheckError(f"The change ({change}) altered none of the {counted(len(rows), 'row')}, so it tests nothing.")
    return changed, np.flatnonzero(moved)


def _differs(old: pl.Series, new: pl.Series) -> Array:
    import polars as pl

    if old.dtype != new.dtype and new.dtype == pl.String:
        old = old.cast(pl.String)
    return (old.ne_missing(new) & (is_present(old) | is_present(new))).to_numpy()


def inputs_among(trial: Trial, columns: Sequence[str]) -> list[str]:
    return [found for found in map(trial.table.require, columns) if found in trial.inputs]


def not_an_input(subject: str, columns: Sequence[str]) -> Rule:
    message = f"The model does not read {listed(columns, joiner='or')}, so changing that alters nothing."
    return Rule(subject, f"{message} Proxies for it were not tested.", holds=True, value=0, details={"is_input": False})


def movement(before: Array, after: Array) -> Array:
    """How far each output rose, and 0 where rounding explains it."""
    return np.where(np.isclose(after, before, rtol=ROUNDING, atol=1e-12), 0, after - before)


class Metamorphic(GateCheck):
    """A relation that must hold between the model's output for a row and for its altered copy."""

    tasks = ROW_BY_ROW | {"ranking"}
    family = "behaviour"
    kind: ClassVar[Kind] = "rule"

    max_share: Share = Field(0, description="The share of changed rows that may break the relation.")
    sample_size: int = Field(10_000, ge=10, description="The most rows to change and score again.")

    def rule(self, subject: str, what: str, broken: Array, sizes: Array | None, tried: Trial) -> Rule:
        """`what` says what a violation is, and `sizes` how far each row's score or predicted value moved."""
        truth = tried.grouped(Truth(broken, weights=tried.stands_for))
        weights, count, rows = truth.row_weights, int(broken.sum()), len(broken)
        interval = share_interval(weighted_mean(broken, weights), truth, 0.95)
        share = interval.value
        details: dict[str, object] = {"violations": count, "share_interval": (interval.low, interval.high)}
        message = f"After the change ({subject}), {what} in {count:,} of {counted(rows, 'changed row')}"
        if count:
            weighted = "" if percent(share) == percent(count / rows) else " once the sample is weighted"
            message += f" ({percent(share)}{weighted})"
        if count and sizes is not None:
            mean, largest = float(np.average(sizes[broken], weights=weights[broken])), float(sizes[broken].max())
            details |= {"mean_size": mean, "largest_size": largest}
            message += f", with a mean move of {figure(mean)} and a largest of {figure(largest)}"
        allowed = f"at most {percent(self.max_share)} may" if self.max_share else "none may"
        return Rule.of(subject, f"{message}; {allowed}.", share, Limit(max=self.max_share), n=rows, details=details)
