"""A hundred customers, who leave from 50 calls on."""

import polars as pl

from mlgate.workflows.gate.gate import gate

ROWS = pl.DataFrame({"calls": range(100), "sex": ["f", "m"] * 50, "y": ["stay"] * 50 + ["churn"] * 50})


def sound(rows):
    return (rows.calls + 0.5) / 100


def biased(rows):
    """Men score 0.1 more, so those with 40 to 49 calls change sides."""
    return sound(rows) + 0.1 * (rows.sex == "m")


def run(model, *entries, rows=ROWS, counterexamples=None, **policy):
    positive = {} if "task" in policy else {"positive": "churn"}
    return gate(model, {"target": "y", **positive, "gate": entries, **policy}, rows, counterexamples=counterexamples)


def finding(model, entry, **more):
    (only,) = run(model, entry, **more).findings
    return only
