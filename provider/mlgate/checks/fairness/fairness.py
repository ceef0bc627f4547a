"""`fairness` at the gate."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal

from mlgate.charts import Group
from mlgate.checks.base import Counted
from mlgate.checks.champion_figures import for_champion
from mlgate.checks.fairness.cells import needs_bands
from mlgate.checks.fairness.disparity import Disparity
from mlgate.checks.fairness.slicing import glimpse, quantile_edges
from mlgate.checks.guards import GateGuard
from mlgate.checks.trial import Trial
from mlgate.measurements import Comparison, Measurement, Worst

QUARTILES = (0.25, 0.5, 0.75)

_Key = tuple[str | None, str]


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

        def compared(trial: Trial) -> list[Measurement]:
            rows = trial.predictions(self.by, labelled=self.needs().labels, scored=self.reads_scores(trial.task))
            figures = self.figures(rows, quartiles | self.bands)
            return list(self.compare(figures, self.confidence_in(trial), proof=self.proof))

        ours, theirs = compared(trial), dict(_by_group_and_metric(for_champion(trial, compared) or ()))
        return (_beside(measured, theirs) for measured in ours)


def _by_group_and_metric(measurements: Iterable[Measurement]) -> Iterator[tuple[_Key, Measurement]]:
    for measured in measurements:
        if isinstance(measured, Worst):
            yield from _by_group_and_metric(measured.among)
        elif isinstance(measured.chart, Group):
            yield (measured.subject, measured.chart.metric), measured


def _beside(measured: Measurement, champions: Mapping[_Key, Measurement]) -> Measurement:
    if isinstance(measured, Worst):
        return replace(measured, among=[_beside(each, champions) for each in measured.among])
    if not isinstance(chart := measured.chart, Group):
        return measured
    theirs = champions.get((measured.subject, chart.metric))
    if not (theirs and isinstance(theirs.chart, Group)):
        return measured
    figures = {
        "champion_figures": theirs.chart.figures | {chart.metric: theirs.chart.in_group},
        "champion_contrast": theirs.estimate.value if isinstance(theirs, Comparison) else None,
    }
    return replace(measured, chart=chart.model_copy(update=figures))
