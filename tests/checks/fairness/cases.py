import numpy as np
import polars as pl

from mlgate.workflows.monitoring.monitor import monitor
from tests.checks.case import SECRET, Case, size
from tests.checks.fairness.people import gated


def _rows(scenario):
    index = np.arange(800)
    group, y = np.where(index < 400, "a", "b"), index % 2
    missed = (group == "b") & (scenario == "fail") & (index % 8 != 1)
    rows = pl.DataFrame(
        {"id": [f"{SECRET}-{each}" for each in index], "group": group, "y": y, "prediction": y * ~missed}
    )
    return rows.with_columns(note=pl.col("id") + " rang").head(size(scenario, 800))


def _gate(entry, scenario):
    return gated(_rows(scenario), entry, id="id")


def _monitor(entry, scenario):
    return monitor(_rows(scenario), {"target": "y", "id": "id", "monitor": [entry]}, _rows("pass"))


CASES = [
    Case("gate", {"check": "fairness", "by": ["group"], "metric": "selection_rate", "min_ratio": 0.8}, _gate),
    Case("gate", {"check": "slices", "metric": "accuracy", "max_drop": 0.05}, _gate),
    Case("monitor", {"check": "fairness", "by": ["group"], "metric": "equalised_odds", "max_gap": 0.1}, _monitor),
]
