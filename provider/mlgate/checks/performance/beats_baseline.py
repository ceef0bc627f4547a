from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from mlgate.checks.base import Counted, Needs
from mlgate.checks.performance.claims import GainClaim
from mlgate.checks.trial import Trial
from mlgate.measurements import Measurement
from mlgate.models import Scored
from mlgate.options import Options, mistake
from mlgate.predictions.task import Constant


class Pinned(Options):
    """A baseline that is a column of the test data, or a model that never changes."""

    column: str | None = Field(None, description="A column of predictions, such as yesterday's value.")
    score: str | None = Field(None, description="A column of scores for the positive class.")
    version: int | None = Field(None, ge=1, description="A version of the policy's registered model.")
    model: str | None = Field(None, description="An MLflow URI.")

    @model_validator(mode="after")
    def _require_one(self) -> Self:
        if sum(given is not None for given in (self.column or self.score, self.version, self.model)) != 1:
            raise mistake("A baseline takes one of `column` (or `score`), `version` and `model`.")
        return self


class BeatsBaseline(GainClaim):
    """The candidate is better than a baseline that stays put, so that small allowed losses cannot add up.

    By default the baseline is the best constant for the test rows: the most frequent class, with the classes'
    shares as its scores; for regression the median under MAE, MAPE and WAPE, and otherwise the mean.
    """

    check: Literal["beats_baseline"] = "beats_baseline"
    baseline: Constant | Pinned | None = Field(
        None, description="`most_frequent`, `mean`, `median`, `{column: NAME}`, `{version: N}` or `{model: URI}`."
    )

    def needs(self) -> Needs:
        if not isinstance(pinned := self.baseline, Pinned):
            return Needs(labels=True)
        model = pinned.model or pinned.version
        columns = tuple(name for name in (pinned.column, pinned.score) if name)
        return Needs(labels=True, columns=columns, models=(str(model),) if model else ())

    def counted(self) -> Counted | None:
        if self.metric.is_custom or self.needs().models:
            return None
        if isinstance(pinned := self.baseline, Pinned):
            return Counted(self.metric.grain, Scored(prediction=pinned.column, score=pinned.score))
        return Counted("values" if self.metric.reads == "values" else self.metric.grain)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        if not isinstance(self.baseline, Pinned):
            constant = self.baseline or trial.task.best_constant(self.metric)
            outputs, whose = trial.task.baseline(constant, trial.truth), f"the {constant.replace('_', ' ')} baseline's"
        elif models := self.needs().models:
            outputs = trial.model(models[0], self.metric)
            whose = f"version {self.baseline.version}'s" if self.baseline.version else "the pinned model's"
        else:
            outputs = trial.stored(prediction=self.baseline.column, score=self.baseline.score)
            whose = f"{self.baseline.column or self.baseline.score}'s"
        yield self.compare(trial, outputs, role="baseline", whose=whose)
