import numpy as np
import pandas as pd

import mlgate
from tests.checks.case import SECRET, Case, size

_rng = np.random.default_rng(0)
_chance = _rng.beta(0.3, 0.3, 1000)
ROWS = pd.DataFrame(
    {"id": [f"{SECRET}{row}" for row in range(1000)], "chance": _chance, "y": (_rng.random(1000) < _chance) * 1}
)


def run(entry, scenario):
    def candidate(rows):
        return rows.chance * 0 + 0.05 if scenario == "fail" else rows.chance

    return mlgate.gate(
        candidate,
        {"target": "y", "id": "id", "gate": [entry]},
        data=ROWS[100:][: size(scenario)],
        champion=lambda rows: rows.chance > 0.02,
        train=ROWS[: 200 if scenario == "fail" else 100],
    )


CASES = [
    Case("gate", entry, run)
    for entry in [
        {"check": "valid_output"},
        {"check": "metric", "metric": {"name": "fbeta", "beta": 2, "class": 1}, "min": 0.6},
        {"check": "beats_baseline", "metric": {"name": "cost", "costs": {0: {1: 1}, 1: {0: 2}}}, "by": "10%"},
        {"check": "beats_champion", "metric": "f1_macro"},
        {"check": "calibration"},
        {"check": "bias", "max": "10%"},
        {"check": "negative_flips", "max_share": 0.15},
        {"check": "overlap"},
    ]
]
