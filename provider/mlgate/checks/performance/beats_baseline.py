from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from mlgate.checks.base import Counted, Needs, Stage
from mlgate.checks.champion_figures import for_champion
from mlgate.checks.comparisons import resolve_margin
from mlgate.checks.performance.claims import GainClaim
from mlgate.checks.trial import Trial
from mlgate.measurements import Measurement, Rule
from mlgate.models import Scored
from mlgate.options import Options, mistake
from mlgate.phrases import figure
from mlgate.predictions.task import Constant, Task
from mlgate.roles import OF_VALUES, Roles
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


class BeatsBaseline(GainClaim):
    """The candidate is better than a baseline that stays put, so that small allowed losses cannot add up.

    By default the baseline is the best constant for the test rows: the most frequent class, with the classes'
    shares as its scores; for regression the median under MAE, MAPE and WAPE, and otherwise the mean. For a
    forecast it is the quantiles of all rows, and for a ranking a random order. A champion that is itself worse than
    the baseline gets a warning.
    """

    check: Literal["beats_baseline"] = "beats_baseline"
    baseline: Constant | Pinned | None = Field(
        None,
        description="`most_frequent`, `mean`, `median`, `random`, `{column: NAME}`, `{season: 7}`, `{version: N}` or "
        "`{model: URI}`.",
    )

    def needs(self) -> Needs:
        if not isinstance(pinned := self.baseline, Pinned):
            return Needs(labels=True)
        model = pinned.model or pinned.version
        columns = tuple(name for name in (pinned.column, pinned.score) if name)
        return Needs(labels=True, columns=columns, models=(str(model),) if model else ())

    def misfit(self, roles: Roles, stage: Stage) -> str | None:
        if roles.task == "graded" and not (isinstance(self.baseline, Pinned) and self.needs().columns):
            return "Name the baseline's grades, as in `baseline: {score: COLUMN}`. For a floor, use `metric`."
        is_seasonal = isinstance(self.baseline, Pinned) and self.baseline.season
        if is_seasonal and not (stage == "gate" and roles.kind in OF_VALUES and roles.time):
            return "A `season` is repeated from the training rows, so it is for the gate of a regression with a `time`."
        return super().misfit(roles, stage)

    def counted(self) -> Counted | None:
        if self.metric.is_custom or self.needs().models:
            return None
        if isinstance(pinned := self.baseline, Pinned):
            return Counted(self.metric.grain, Scored(prediction=pinned.column, score=pinned.score))
        return Counted("values" if self.metric.reads == "values" else self.metric.grain)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        outputs, whose = self.outputs_in(trial), f"{self.baseline_name(trial.task)}'s"
        measured = self.compare(trial, outputs, role="baseline", whose=whose)
        serving = for_champion(trial, lambda other: self.metric.value(other.truth, other.candidate))
        if serving is None:
            yield measured
        else:
            yield replace(measured, details={**measured.details, "champion": serving})
            yield from self._failing_champion(trial, serving, measured.details, whose)

    def outputs_in(self, trial: Trial) -> Outputs:
        if not isinstance(pinned := self.baseline, Pinned):
            return trial.task.baseline(pinned or trial.task.best_constant(self.metric), trial.truth)
        if pinned.season:
            return trial.last_season(pinned.season)
        if models := self.needs().models:
            return trial.model(models[0], self.metric)
        return trial.stored(prediction=pinned.column, score=pinned.score)

    def baseline_name(self, task: Task) -> str:
        if not isinstance(pinned := self.baseline, Pinned):
            return f"the {(pinned or task.best_constant(self.metric)).replace('_', ' ')} baseline"
        if pinned.season:
            return "the seasonal naive forecast"
        return pinned.column or pinned.score or (f"version {pinned.version}" if pinned.version else "the pinned model")

    def _failing_champion(
        self, trial: Trial, serving: float, figures: Mapping[str, Any], whose: str
    ) -> Iterator[Measurement]:
        """Refusing the candidate leaves the champion in service, which is no comfort if that one is failing."""
        metric, ours, least = self.metric, figures["candidate"], figures["baseline"]
        gain, limit = metric.sign * (serving - least), min(resolve_margin(self.by, least), 0)
        if gain < limit:
            standing = "better" if metric.sign * (ours - serving) > 0 else "no better"
            message = (
                f"The champion itself is worse than the baseline: its {metric.title} is {figure(serving)} against "
                f"{whose} {figure(least)}. It serves until it is replaced, and the candidate is {standing}, at "
                f"{figure(ours)}."
            )
            yield Rule("champion", message, holds=False, value=gain, threshold=limit, n=len(trial), severity="warn")
