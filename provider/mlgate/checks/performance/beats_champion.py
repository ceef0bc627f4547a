from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from mlgate.checks.base import Counted
from mlgate.checks.performance.claims import GainClaim
from mlgate.checks.trial import Trial
from mlgate.measurements import Measurement, Skipped


class BeatsChampion(GainClaim):
    """The candidate is better than the champion on the same rows, by more than noise could explain."""

    check: Literal["beats_champion"] = "beats_champion"

    def counted(self) -> Counted | None:
        return None if self.metric.is_custom else Counted(self.metric.grain, "champion")

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        truth, champion = trial.truth, trial.champion_for(self.metric)
        if champion is None:
            self.metric.value(truth, trial.candidate)  # A metric that does not suit is an error from the first day.
            yield Skipped(self.metric.subject, "There is no champion yet.")
        else:
            yield self.compare(trial, champion, role="champion", whose="the champion's")
