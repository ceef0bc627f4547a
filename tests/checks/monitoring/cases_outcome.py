import polars as pl

from mlgate.workflows.monitoring.monitor import monitor
from tests.checks.case import SECRET, Case, size
from tests.checks.monitoring import known_concepts as known


def with_ids(rows):
    return rows.with_columns(customer=pl.format(SECRET + "-{}", pl.int_range(pl.len())))


def running(**change):
    def run(entry, scenario):
        window = known.rows(size(scenario, 600), 1, **(change if scenario == "fail" else {}))
        return monitor(with_ids(window), known.policy(entry, id="customer"), with_ids(known.rows(1_500, 0)))

    return run


FLIPPED = dict(effects={"x0": -1.2})
HARDER = dict(spread=dict.fromkeys(["x0", "x1", "x2", "x3"], 0.2), shift={"x0": 0.8})

CASES = [
    Case("monitor", {"check": "concept_drift"}, running(**FLIPPED)),
    Case("monitor", {"check": "performance", "metric": "roc_auc", "max_drop": 0.03}, running(**FLIPPED)),
    Case("monitor", {"check": "estimated_performance", "metric": "brier", "max_drop": "5%"}, running(**HARDER)),
]
