from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from mlgate.checks.base import Counted, Needs
from mlgate.checks.guards import GateGuard
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.measurements import Limit, Measurement, Skipped
from mlgate.options import Share
from mlgate.phrases import counted
from mlgate.stats.intervals import share_interval, weighted_mean
from mlgate.stats.rows import Array, Outputs, Truth


class NegativeFlips(GateGuard):
    """Few rows that the champion gets right are ones that the candidate gets wrong, however it does on average."""

    family = "performance"
    check: Literal["negative_flips"] = "negative_flips"
    max_share: Share = Field(description="The greatest share of all rows that may go from right to wrong.")
    tolerance: float | None = Field(None, ge=0, description="For regression: the greatest error that counts as right.")

    def needs(self) -> Needs:
        return Needs(labels=True)

    @property
    def subject(self) -> str:
        return "negative_flips"

    def counted(self) -> Counted:
        return Counted("labels", "champion", cuts=() if self.tolerance is None else (-self.tolerance, self.tolerance))

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        truth = trial.truth
        if (self.tolerance is None) != trial.task.has_classes:
            raise CheckError("`tolerance` says which predictions are right: regression needs it, and classes do not.")
        if trial.champion is None:
            yield Skipped(self.subject, "There is no champion yet.")
            return
        was_right, is_right = self._right(truth, trial.champion), self._right(truth, trial.candidate)
        flipped = was_right & ~is_right
        broken, mended = trial.count(flipped), trial.count(is_right & ~was_right)
        message = (
            f"Of {counted(truth.rows, 'row')}, the candidate gets {broken:,} wrong that the champion gets right, "
            f"and {mended:,} right that it gets wrong."
        )
        details = {"right_to_wrong": broken, "wrong_to_right": mended}
        share = share_interval(
            weighted_mean(flipped, truth.row_weights, truth.counts), truth, self.confidence_in(trial)
        )
        yield self.guard(truth, self.subject, message, "share", share, Limit(max=self.max_share), details=details)

    def _right(self, truth: Truth, outputs: Outputs) -> Array:
        right: Array = np.abs(outputs.predictions - truth.values) <= (self.tolerance or 0)
        return right
