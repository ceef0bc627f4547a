"""`fairness` at the gate."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from mlgate.checks.base import Counted
from mlgate.checks.fairness.cells import needs_bands
from mlgate.checks.fairness.disparity import Disparity
from mlgate.checks.fairness.slicing import glimpse, quantile_edges
from mlgate.checks.guards import GateGuard
from mlgate.checks.trial import Trial
from mlgate.measurements import Measurement

QUARTILES = (0.25, 0.5, 0.75)


class Fairness(Disparity, GateGuard):
    """No group is served much worse than the best one, by a rate, an error or calibration."""

    check: Literal["fairness"] = "fairness"

    def counted(self) -> Counted:
        groups = {name: self.bands.get(name, ()) for name in self.by}
        return Counted("scores" if self.metric == "calibration" else "labels", groups=groups)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        columns = (
            trial.column(name) for name in self.by if name not in self.bands and trial.table.kind(name) != "text"
        )
        quartiles = {
            column.name: quantile_edges(glimpse(column), QUARTILES).tolist()
            for column in columns
            if needs_bands(column)
        }
        rows = trial.predictions(self.by, labelled=self.needs().labels, scored=self.reads_scores(trial.task))
        figures = self.figures(rows, quartiles | self.bands)
        return self.compare(figures, self.confidence_in(trial), proof=self.proof)
