from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from mlgate.checks.base import Counted, Needs, Stage
from mlgate.checks.champion_figures import for_champion
from mlgate.checks.comparisons import resolve_margin
from mlgate.checks.performance.claims import GainClaim
from mlgate.checks.pinned import Pinned
from mlgate.checks.trial import Trial
from mlgate.measurements import Measurement, Rule
from mlgate.models import Scored
from mlgate.phrases import figure
from mlgate.predictions.task import Constant, Task
from mlgate.roles import OF_VALUES, Roles
from mlgate.stats.rows import Outputs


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
    with_champion: Literal["warn"] | None = Field(
        None, description="With `warn`, the check can refuse only a first model, which has no champion to be held to."
    )

    def needs(self) -> Needs:
        if not isinstance(pinned := self.baseline, Pinned):
            return Needs(labels=True)
        return Needs(labels=True, columns=pinned.columns, models=pinned.models)

    def misfit(self, roles: Roles, stage: Stage) -> str | None:
        if roles.task == "graded" and not self.needs().columns:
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
        if self.with_champion and trial.scored.champion:
            measured = replace(measured, severity=self.with_champion)
        serving = for_champion(trial, lambda other: self.metric.value(other.truth, other.candidate))
        if serving is None:
            yield measured
        else:
            yield replace(measured, details={**measured.details, "champion": serving})
            yield from self._failing_champion(trial, serving, measured.details, whose)

    def outputs_in(self, trial: Trial) -> Outputs:
        if isinstance(self.baseline, Pinned):
            return self.baseline.outputs_in(trial, self.metric)
        return trial.task.baseline(self.baseline or trial.task.best_constant(self.metric), trial.truth)

    def baseline_name(self, task: Task) -> str:
        if isinstance(self.baseline, Pinned):
            return self.baseline.title
        return f"the {(self.baseline or task.best_constant(self.metric)).replace('_', ' ')} baseline"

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
