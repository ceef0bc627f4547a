from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, Literal

from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.monitoring.pooled import PooledDrift
from mlgate.checks.window import Window
from mlgate.errors import CheckError
from mlgate.measurements import Errored, Measurement, Rule
from mlgate.options import Several
from mlgate.phrases import unknown
from mlgate.profiles.columns.binning import Binning
from mlgate.tables.table import Table


class FeatureDrift(PooledDrift):
    """Each feature is distributed as in the reference.

    Columns come in the order of how much the model depends on them. Free text is judged by its length and its share
    of familiar words; ids and times only by how often they are missing.
    """

    about_model: ClassVar[bool] = False

    check: Literal["feature_drift"] = "feature_drift"
    columns: Several[str] | None = Field(None, description="The columns to watch. By default every feature.")
    ignore: Several[str] | None = Field(None, description="Features that are expected to change.")

    def needs(self) -> Needs:
        return Needs(columns=self.columns or ())

    def measure(self, window: Window) -> Iterator[Measurement]:
        profile = window.profile
        names = [name for name in self.columns or profile.features if name not in (self.ignore or ())]
        if not names:
            raise CheckError("There are no features to watch.")
        names.sort(key=lambda name: -profile.importance.get(name, 0))

        known = {name: profile.columns[name] for name in names if name in profile.columns}
        lost = {name: how for name, aspects in known.items() if (how := _how_lost(window.table, aspects[0].binning))}
        present = {name: aspects for name, aspects in known.items() if name not in lost}
        searched = {measurement.subject: measurement for measurement in self.search(window, present)}
        for name in names:
            if name in searched:
                yield searched[name]
            elif name in lost:
                yield Rule(name, f"{name} {lost[name]}.", holds=False, value=1.0, n=window.rows)
            else:
                yield Errored(name, unknown("profiled column", name, profile.columns))


def _how_lost(table: Table, binning: Binning) -> str | None:
    if not table.find(binning.column):
        return "has disappeared from the data"
    if table.kind(binning.column) == "other" and binning.aspect != "presence":
        return f"now holds {table.dtype(binning.column)} values"
    return None
