"""A rival that a policy names: the baseline of `beats_baseline`, or the source of `parity`."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from mlgate.checks.trial import Trial
from mlgate.options import Options, mistake
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs


class Pinned(Options):
    """A baseline that is a column of the test data, a series' own past, or a model that never changes."""

    column: str | None = Field(None, description="A column of predictions, such as yesterday's value.")
    score: str | None = Field(None, description="A column of scores for the positive class.")
    season: int | None = Field(None, ge=1, le=100_000, description="Repeat the last so many steps of `train`.")
    version: int | None = Field(None, ge=1, description="A version of the policy's registered model.")
    model: str | None = Field(None, description="An MLflow URI.")

    @model_validator(mode="after")
    def _require_one(self) -> Self:
        if sum(given is not None for given in (self.column or self.score, self.season, self.version, self.model)) != 1:
            raise mistake("A baseline takes one of `column` (or `score`), `season`, `version` and `model`.")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.column, self.score)))

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(map(str, filter(None, (self.model, self.version))))

    @property
    def title(self) -> str:
        if self.season:
            return "the seasonal naive forecast"
        return self.column or self.score or (f"version {self.version}" if self.version else "the pinned model")

    def outputs_in(self, trial: Trial, metric: Metric | None) -> Outputs:
        if self.season:
            return trial.last_season(self.season)
        if self.models:
            return trial.model(self.models[0], metric)
        return trial.stored(prediction=self.column, score=self.score)
