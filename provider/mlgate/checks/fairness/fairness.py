"""`fairness` at the gate."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import narwhals as nw

from mlgate.checks.fairness.cells import Decisions, needs_bands
from mlgate.checks.fairness.disparity import Disparity
from mlgate.checks.fairness.slicing import glimpse, quantile_edges
from mlgate.checks.guards import GateGuard
from mlgate.checks.trial import Trial
from mlgate.measurements import Measurement

QUARTILES = (0.25, 0.5, 0.75)


class Fairness(Disparity, GateGuard):
    """No group is served much worse than the best one, by a rate, an error or calibration."""

    check: Literal["fairness"] = "fairness"

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        columns = (
            trial.column(name) for name in self.by if name not in self.bands and trial.table.kind(name) != "text"
        )
        quartiles = {
            column.name: quantile_edges(glimpse(column), QUARTILES).tolist()
            for column in columns
            if needs_bands(column)
        }
        figures = self.figures(self._decisions(trial), quartiles | self.bands)
        return self.compare(figures, self.confidence_in(trial), proof=self.proof)

    def _decisions(self, trial: Trial) -> Decisions:
        import polars as pl

        arrays = {
            "predicted": trial.candidate.predictions,
            "label": trial.truth.values if self.needs().labels else None,
            "score": trial.candidate.require_probabilities() if self.reads_scores(trial.classes) else None,
            "weight": trial.weights,
            "cluster": trial.clusters,
        }
        given = {role: pl.Series(f"mlgate given {role}", array) for role, array in arrays.items() if array is not None}
        attributes = trial.scored.read(map(trial.table.require, self.by), trial.positions)
        table = trial.scored.as_table(attributes.with_columns(*given.values()))
        return Decisions(table=table, classes=trial.classes, **{role: nw.col(s.name) for role, s in given.items()})
