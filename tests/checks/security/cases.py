import numpy as np
import polars as pl

import mlgate
from tests.checks.case import SECRET, Case, size


def _rows(seed):
    x, z = np.random.default_rng(seed).random((2, 300))
    return pl.DataFrame({"id": [f"{SECRET}-{seed}-{row}" for row in range(300)], "x": x, "z": z, "y": x > 0.5})


def _gate(entry, scenario, model, train=None):
    rows = _rows(0).head(size(scenario, 300))
    return mlgate.gate(model, {"target": "y", "id": "id", "gate": [entry]}, rows, train=train)


def _adversarial(entry, scenario):
    return _gate(entry, scenario, lambda rows: rows.x + (scenario == "fail") * np.sin(rows.z * 200) / 2)


def _coverage(entry, scenario):
    import torch

    layer = torch.nn.Linear(2, 2)
    layer.load_state_dict({"weight": torch.eye(2), "bias": torch.tensor([0, 5.0 * (scenario == "fail")])})
    return _gate(entry, scenario, mlgate.Network(layer, inputs=["x", "z"]))


def _poisoning(entry, scenario):
    flipped = (pl.int_range(300) % 20 == 0) & (scenario == "fail")
    return _gate(entry, scenario, lambda rows: rows.x, _rows(1).with_columns(pl.col("y") ^ flipped))


def _membership(entry, scenario):
    def model(rows):
        return rows.x.where(~rows.x.isin(_rows(1)["x"]) | (scenario != "fail"), rows.x.round())

    return _gate(entry, scenario, model, _rows(1))


def _attribute(entry, scenario):
    return _gate(entry, scenario, lambda rows: rows.z if scenario == "fail" else rows.x)


def _pii(entry, scenario):
    rows = pl.DataFrame({"note": [f"{SECRET}@example.org" if scenario == "fail" else SECRET]})
    return mlgate.validate(rows.head(size(scenario, 1)), {"data": [entry]})


CASES = [
    Case("gate", {"check": "adversarial", "attack": "table", "budget": 0.02, "min": 0.9, "steps": 1}, _adversarial),
    Case("gate", {"check": "coverage", "min": 0.9}, _coverage, extra=True),
    Case("gate", {"check": "poisoning"}, _poisoning),
    Case("gate", {"check": "membership_inference", "max_auc": 0.6}, _membership),
    Case("gate", {"check": "attribute_inference", "column": "z", "max_gain": 0.1}, _attribute),
    Case("data", {"check": "pii"}, _pii),
]
