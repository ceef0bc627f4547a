from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from mlgate.charts import Rivals
from mlgate.checks.base import Counted, Needs
from mlgate.checks.champion_figures import for_champion
from mlgate.checks.comparisons import Margin, resolve_margin
from mlgate.checks.guards import GateGuard
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.measurements import Limit, Measurement
from mlgate.phrases import figure
from mlgate.stats.intervals import Linearised, student_interval, weighted_mean
from mlgate.stats.losses import ratio_of_means
from mlgate.stats.rows import Array


class Bias(GateGuard):
    """The candidate's predictions do not run high or low on average, which MAE and RMSE barely show.

    The bias is the mean prediction less the mean target. For two classes, the prediction is the probability.
    """

    family = "performance"
    check: Literal["bias"] = "bias"
    max: Margin = Field(description="The greatest bias in either direction; `2%` is relative to the mean target.")

    @field_validator("max")
    @classmethod
    def _refuse_negative(cls, given: float | str) -> float | str:
        if resolve_margin(given, 1) < 0:
            raise ValueError("`max` applies in both directions, so it cannot be negative.")
        return given

    def needs(self) -> Needs:
        return Needs(labels=True)

    @property
    def subject(self) -> str:
        return "bias"

    def counted(self) -> Counted:
        return Counted("scores")

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        truth, is_relative = trial.truth, isinstance(self.max, str)
        if len(truth.classes) > 2:
            raise CheckError("Bias is for regression or two classes; for more, use the check `calibration`.")
        ours, actual = (float(np.average(values, weights=truth.weights)) for values in (_outputs(trial), truth.values))

        def bias_of(trial: Trial) -> Linearised:
            errors, weights = _outputs(trial) - truth.values, truth.row_weights
            if is_relative:
                return ratio_of_means(errors, truth.values * np.sign(actual), weights)
            return weighted_mean(errors, weights)

        estimate = student_interval(bias_of(trial), truth, self.confidence_in(trial))
        most, quantity = resolve_margin(self.max, 1), "relative bias" if is_relative else "bias"
        title = quantity.capitalize() + (f" for {self.where}" if self.where else "")
        theirs = for_champion(trial, lambda other: bias_of(other).value)
        rivals = Rivals(candidate=estimate.value, champion=theirs, title=title)
        message = f"The candidate predicts {figure(ours)} on average, where the truth is {figure(actual)}."
        details = {"mean_prediction": ours, "mean_target": actual, **rivals.model_dump(exclude_none=True)}
        yield self.guard(truth, self.subject, message, quantity, estimate, Limit(min=-most, max=most), details=details)


def _outputs(trial: Trial) -> Array:
    return trial.candidate.require_probabilities() if trial.task.has_classes else trial.candidate.predictions
