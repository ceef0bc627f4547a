from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from mlgate.checks.monitoring.pooled import OutputDrift, lost
from mlgate.checks.window import Window
from mlgate.errors import CheckError
from mlgate.measurements import Measurement, Skipped
from mlgate.phrases import listed


class PredictionDrift(OutputDrift):
    """The model's scores, and the share of rows that it puts in each class, are as in the reference."""

    check: Literal["prediction_drift"] = "prediction_drift"

    def measure(self, window: Window) -> Iterator[Measurement]:
        if not (outputs := window.profile.outputs):
            raise CheckError("The profile has no outputs. Build it with the model, or from rows with logged outputs.")
        logged = {each.binning.column: [each] for each in outputs if window.table.find(each.binning.column)}
        if not logged:
            names = listed((each.binning.column for each in outputs), joiner="or")
            raise CheckError(f"The window has no column {names}. Log the outputs, or name their columns in the policy.")
        yield from self.search(window, logged)
        for name in [each.binning.column for each in outputs if each.binning.column not in logged]:
            if window.earlier(name):
                yield lost(name, "is no longer logged", window)
            else:
                yield Skipped(name, f"{name} is not logged.")
