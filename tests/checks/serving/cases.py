import polars as pl

import mlgate
from tests.checks.case import SECRET, Case, size


def _run(entry, scenario):
    rows = pl.DataFrame({"x": range(200)}).with_columns(id=pl.format(SECRET + "-{}", "x"))
    # No machine is so slow as to miss the first limit, or so quick as to meet this one.
    entry = entry | {"max": 1e-12} if scenario == "fail" and "max" in entry else entry

    def source(rows):
        return rows.x / 200

    def export(rows):
        return source(rows) ** (2 if scenario == "fail" else 1)

    return mlgate.gate(export, {"id": "id", "gate": [entry]}, rows.head(size(scenario, 200)), source)


CASES = [
    Case("gate", {"check": "parity"}, _run),
    Case("gate", {"check": "latency", "max": 1e6, "seconds": 0.01}, _run, timed=True),
    Case("gate", {"check": "energy", "max": 1e6, "seconds": 0.2}, _run, extra=True, timed=True),
]
