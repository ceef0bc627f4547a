import polars as pl

from mlgate.workflows.gate.gate import gate
from tests.checks.case import SECRET, Case, size


def _run(entry, scenario):
    rows = pl.DataFrame({"calls": range(200)}).with_columns(
        id=pl.format(SECRET + "-{}", "calls"),
        note=pl.format("ring " + SECRET + " on {}", "calls"),
        y=pl.col("calls") >= 100,
    )

    def sound(rows):
        return rows.calls / 400 + 0.2501

    def absurd(rows):
        return sound(rows).where(rows.note.str.islower() & (rows.calls < 199), 0.0)

    policy = {"target": "y", "id": "id", "gate": [entry]}
    return gate(absurd if scenario == "fail" else sound, policy, rows.head(size(scenario, 200)))


_SHOUT = {"kind": "case", "column": "note"}

CASES = [
    Case("gate", entry, _run)
    for entry in (
        {"check": "invariance", "change": _SHOUT},
        {"check": "direction", "change": {"kind": "add", "column": "calls", "amount": 1}, "expect": "never_down"},
        {"check": "robustness", "change": _SHOUT, "metric": "accuracy", "max_drop": 0.05},
        {"check": "examples", "cases": [{"calls": 150, "note": f"RING {SECRET}", "y": True}]},
    )
]
