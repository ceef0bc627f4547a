from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from mlgate.checks.base import Counted, Stage
from mlgate.checks.trial import GateCheck, Trial
from mlgate.judge import Kind
from mlgate.measurements import Limit, Measurement, Rule
from mlgate.phrases import counted, figure
from mlgate.predictions.task import Task
from mlgate.roles import EVERY_TASK, OF_SEVERAL, Roles
from mlgate.stats.rows import Array, Outputs


class ValidOutput(GateCheck):
    """The candidate gives each row a usable output, and not the same one for all.

    Scores must be probabilities. A missing output, or a label that is not one of the target's, is an error.
    """

    tasks = EVERY_TASK
    family = "performance"
    kind: ClassVar[Kind] = "rule"

    check: Literal["valid_output"] = "valid_output"
    min: float | None = Field(None, description="The least allowed prediction or score. For probabilities, 0.")
    max: float | None = Field(None, description="The greatest allowed prediction or score. For probabilities, 1.")
    allow_constant: bool = Field(False, description="Accept a model that gives every row the same output.")

    @property
    def subject(self) -> str:
        return "output"

    def misfit(self, roles: Roles, stage: Stage) -> str | None:
        if stage == "rollout" and roles.kind in OF_SEVERAL:
            return "A rollout of several targets takes only checks of a metric."
        return super().misfit(roles, stage)

    def counted(self) -> Counted:
        return Counted("scores", cuts=tuple(cut for cut in (0, 1, self.min, self.max) if cut is not None))

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        broken, message = self._first_fault(trial)
        yield Rule.of(self.subject, message, broken, Limit(max=0), n=trial.count())

    def _first_fault(self, trial: Trial) -> tuple[int, str]:
        outputs, rows = trial.candidate, counted(trial.count(), "row")
        for broken, fault in self._faults(outputs, trial.task):
            if count := trial.count(broken):
                return count, f"The candidate's {fault} in {count:,} of {rows}; none are allowed."
        values = outputs.predictions if outputs.scores is None else outputs.scores
        if trial.count() > 1 and not self.allow_constant and (values == values[0]).all():
            return trial.count(), f"The candidate gives all {rows} the same output."
        return 0, f"The candidate gives a valid output for all {rows}."

    def _faults(self, outputs: Outputs, task: Task) -> Iterator[tuple[Array, str]]:
        has_classes, what = task.name == "classification", task.output
        values = outputs.scores if has_classes or outputs.scores is not None else outputs.predictions
        if values is None:
            return
        least, most = self.min, self.max
        if has_classes and least is None and most is None and not outputs.are_margins:
            least, most = 0, 1
            if values.ndim == 2 and not task.parts:
                yield np.abs(values.sum(axis=1) - 1) > 0.02, "probabilities do not add up to 1"
        values = values.reshape(len(outputs), -1)
        if least is not None:
            yield np.asarray((values < least).any(axis=1)), f"{what} is under {figure(least)}"
        if most is not None:
            yield np.asarray((values > most).any(axis=1)), f"{what} is over {figure(most)}"
