from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from mlgate.charts import Reliability
from mlgate.checks.base import Counted, Needs
from mlgate.checks.champion_figures import for_champion
from mlgate.checks.guards import GateGuard
from mlgate.checks.trial import Trial
from mlgate.measurements import Estimate, Limit, Measurement
from mlgate.options import Share
from mlgate.phrases import percent
from mlgate.roles import OF_CLASSES
from mlgate.stats.calibration import reliability


class Calibration(GateGuard):
    """The candidate's probabilities mean what they say: of the rows scored 0.3, about 30% are positive.

    With more than two classes, it is the probability of the likeliest class that is checked.
    """

    tasks = OF_CLASSES
    family = "performance"
    check: Literal["calibration"] = "calibration"
    max_error: Share = Field(0.05, description="The greatest mean gap between probability and observed rate.")
    bins: int = Field(10, ge=1, le=100, description="How many bins of equal count the scores are cut into.")

    def needs(self) -> Needs:
        return Needs(labels=True)

    @property
    def subject(self) -> str:
        return "calibration_error"

    def counted(self) -> Counted:
        return Counted("scores")

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        truth = trial.truth
        error, chart = self._reliability(trial)
        if theirs := for_champion(trial, self._reliability):
            chart = chart.model_copy(update={"champion": theirs[1].model_copy(update={"error": theirs[0].value})})
        promised, seen = max(zip(chart.probability, chart.rate, strict=True), key=lambda pair: abs(pair[0] - pair[1]))
        message = f"The widest gap is where the candidate says {percent(promised)} and the rate is {percent(seen)}."
        limit = Limit(max=self.max_error)
        yield self.guard(truth, self.subject, message, "calibration error", error, limit, chart=chart)

    def _reliability(self, trial: Trial) -> tuple[Estimate, Reliability]:
        truth = trial.truth
        scores = trial.candidate.require_probabilities()
        if scores.ndim == 1:
            happened, chances = truth.values == 1, scores
        else:
            happened, chances = truth.values == scores.argmax(axis=1), scores.max(axis=1)
        error, promised, seen, shares = reliability(happened, chances, truth, self.bins, self.confidence_in(trial))
        return error, Reliability(probability=promised.tolist(), rate=seen.tolist(), share=shares.tolist())
