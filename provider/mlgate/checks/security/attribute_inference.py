"""`attribute_inference`: whether outputs give away a sensitive column."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.guards import GateGuard
from mlgate.checks.security.learning import FOLDS, chances, draw_folds
from mlgate.checks.training import plain_sample
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.measurements import Limit, Measurement
from mlgate.phrases import counted, figure
from mlgate.stats.binning import levels_of
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Array, Outputs, Truth

if TYPE_CHECKING:
    import polars as pl

MIN_ROWS = 200
_MAX_GROUPS = 10
_MIN_GROUP_ROWS = 30


class AttributeInference(GateGuard):
    """Seeing the model's output helps little in guessing a sensitive column.

    Two attackers learn the column from the other features, one of them also from the output. The value is the ROC AUC
    that the output adds, on rows that neither learnt from.
    """

    family = "security"
    check: Literal["attribute_inference"] = "attribute_inference"
    column: str = Field(description="The sensitive column. Many different numbers are split at their median.")
    max_gain: float = Field(ge=0, le=0.5, description="The most ROC AUC that the output may add.")
    known: tuple[str, ...] | None = Field(
        None, description="What the attacker knows already. By default the other features; `[]` is nothing."
    )
    sample_size: int = Field(20_000, ge=MIN_ROWS, description="The most rows to use.")

    @property
    def subject(self) -> str:
        return self.column

    def needs(self) -> Needs:
        return Needs(columns=(self.column, *(self.known or ())), every_column=self.known is None)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        rng = self.rng()
        sample = plain_sample(trial, self.sample_size, rng)
        groups, secret = _groups(sample.column(self.column)), sample.table.require(self.column)
        names = map(sample.table.require, sample.features if self.known is None else self.known)
        columns = [name for name in names if name != secret]
        blind, informed = _guesses(sample.table.rows(columns), sample.candidate, groups, draw_folds(sample, rng))
        truth = sample.grouped(Truth(groups, tuple(map(str, range(groups.max() + 1)))))
        with_output, without, gain = Metric(name="roc_auc").compare(truth, informed, blind, self.confidence_in(trial))
        message = (
            f"On {counted(len(sample), 'row')}, an attacker who knows {counted(len(columns), 'other column')} infers "
            f"{self.column} with a ROC AUC of {figure(without)}, and of {figure(with_output)} given the output."
        )
        details = {"without_output": without, "with_output": with_output}
        limit, is_small = Limit(max=self.max_gain), len(sample) < MIN_ROWS
        yield self.guard(truth, self.subject, message, "gain", gain, limit, too_few_rows=is_small, details=details)


def _groups(values: pl.Series) -> Array:
    """Each row's group, from 0. Missing is a value like any other, and the rare ones are taken together."""
    if values.dtype.is_numeric() and values.n_unique() > _MAX_GROUPS:
        above = values > values.median()
        values = above if above.any() else values >= values.median()
    codes = levels_of(values)
    counts = np.bincount(codes)
    large = [code for code in np.argsort(-counts, kind="stable")[:_MAX_GROUPS] if counts[code] >= _MIN_GROUP_ROWS]
    is_large = np.isin(codes, large)
    rest = -1 if np.count_nonzero(~is_large) >= _MIN_GROUP_ROWS or not large else large[0]
    groups: Array = np.unique(np.where(is_large, codes, rest), return_inverse=True)[1]
    if not groups.any():
        raise CheckError(f"{values.name} has no two groups of {_MIN_GROUP_ROWS} rows, so there is nothing to infer.")
    return groups


def _guesses(known: pl.DataFrame, outputs: Outputs, groups: Array, folds: Array) -> list[Outputs]:
    """Out of fold, without the model's outputs and with them."""
    from mlgate.checks.security.encoding import as_columns, deciles_of, most_related

    columns, said = as_columns(known), outputs.predictions if outputs.scores is None else outputs.scores
    # What explains the output is kept too, since allowing for it lays bare the secret's part.
    targets = groups, deciles_of(said) if said.ndim == 1 else outputs.predictions
    blind, informed = np.ones((2, len(groups), groups.max() + 1))
    for held_out in (folds == fold for fold in range(FOLDS)):
        features = most_related(columns, targets, among=~held_out)
        informed[held_out] = chances(np.column_stack([features, said]), groups, held_out)
        if columns:
            blind[held_out] = chances(features, groups, held_out)
    return [Outputs(each.argmax(axis=1), each[:, 1] if groups.max() == 1 else each) for each in (blind, informed)]
