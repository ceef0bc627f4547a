"""`agreement`: whether the model decides as people do."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from mlgate.charts import Group
from mlgate.checks.base import Needs
from mlgate.checks.comparisons import unless_too_few_clusters
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.judge import Kind
from mlgate.measurements import Claim, Guard, Limit, Measurement, Skipped
from mlgate.models.classes import code_labels
from mlgate.options import Confidence, Several
from mlgate.phrases import counted, listed, percent
from mlgate.roles import OF_CLASSES
from mlgate.stats.kappa import cohens_kappa
from mlgate.stats.rows import Array, Truth, class_name
from mlgate.tables.conditions import Where

MAX_GROUPS = 100


class Agreement(GateCheck):
    """The candidate's labels agree with people's decisions, by Cohen's kappa: 0 is chance, and 1 is always.

    Overall it is a Claim, and in each slice a Guard. Rows with no decision are left out.
    """

    tasks = OF_CLASSES
    family = "explanation"
    kind: ClassVar[Kind] = "claim"
    check: Literal["agreement"] = "agreement"
    column: str = Field(description="People's decisions, spelled like the target's classes.")
    min: float = Field(ge=-1, le=1, description="The least kappa.")
    by: Several[str] | None = Field(None, description="Columns, each of whose values makes a slice.")
    slices: dict[str, Where] = Field(default_factory=dict, description="More slices, each a name and a `where`.")
    min_rows: int = Field(30, ge=2, description="A slice with fewer decisions can fail, but otherwise only warns.")
    confidence: Confidence = 0.95

    @property
    def subject(self) -> str:
        return self.column

    def needs(self) -> Needs:
        named = (column for where in self.slices.values() for column in where.columns)
        return Needs(columns=(self.column, *(self.by or ()), *named))

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        decided = trial.subset(trial.column(self.column).is_not_null().to_numpy())
        decisions, predictions = self._decisions(decided), decided.candidate.predictions
        kappa = cohens_kappa(decisions, predictions, trial.claim_confidence(self.confidence))
        some = f" (of {len(trial):,}; the others have no decision)" if len(decided) < len(trial) else ""
        claim = Claim(
            self.column,
            f"The candidate agrees with {self.column} in {_how_often(decisions, predictions)}{some}.",
            estimate=kappa,
            limit=Limit(min=self.min),
            quantity="kappa",
        )
        yield unless_too_few_clusters(claim, decisions)

        slices = [*self._groups(decided), *((name, decided.matches(where)) for name, where in self.slices.items())]
        for name, rows in slices:
            yield self._in_slice(name, decisions[rows], predictions[rows], 1 - (1 - self.confidence) / len(slices))

    def _decisions(self, decided: Trial) -> Truth:
        if not len(decided):
            raise CheckError(f"{self.column} holds no decision for any test row.")
        try:
            codes = code_labels(decided.column(self.column), decided.classes)
        except CheckError:
            raise CheckError(f"{self.column} holds values other than the classes {listed(decided.classes)}.") from None
        return decided.grouped(decided.task.truth(codes, decided.weights))

    def _groups(self, decided: Trial) -> Iterator[tuple[str, Array]]:
        for name in self.by or ():
            values = decided.column(name)
            if values.n_unique() > MAX_GROUPS:
                raise CheckError(f"{name} has over {MAX_GROUPS} values; name ranges of it under `slices`.")
            for value in values.unique().sort(nulls_last=True):
                subject = f"{name} is missing" if value is None else f"{name}={class_name(value)}"
                yield subject, (values.is_null() if value is None else values.eq_missing(value)).to_numpy()

    def _in_slice(self, name: str, decisions: Truth, predictions: Array, confidence: float) -> Measurement:
        if not decisions.units:
            raise CheckError(f"No row of the slice {name} has a decision.")
        kappa = cohens_kappa(decisions, predictions, confidence)
        fact = f"For {name}, it agrees in {_how_often(decisions, predictions)}."
        if math.isnan(kappa.value):
            return Skipped(name, f"{fact} Both always give the same one label there, so there is no kappa.")
        is_small = decisions.units < self.min_rows
        return Guard(
            name,
            fact,
            estimate=kappa,
            limit=Limit(min=self.min),
            quantity="kappa",
            too_few_rows=is_small,
            doubt_only_warns=is_small,
            chart=Group(metric="kappa", in_group=kappa.value, group_interval=(kappa.low, kappa.high)),
        )


def _how_often(decisions: Truth, predictions: Array) -> str:
    share = float(np.average(decisions.values == predictions, weights=decisions.weights))
    return f"{percent(share)} of {counted(len(decisions), 'row')}"
