"""Rows whose effects are known, and ways of training on them."""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import mlgate
from tests.checks.case import SECRET

FEATURES = ["strong", "weak", "unused"]
STRESS = {"copy broken": {"change": {"kind": "shuffle", "column": "copy"}}}


def truth(rows):
    return 3 * rows["strong"] - rows["weak"]


def known(rows=1000, seed=0):
    """`amount` is 3 strong - weak plus noise, and `label` says whether that is positive."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=FEATURES)
    amount = truth(frame) + rng.normal(0, 0.5, rows)
    return frame.assign(
        id=[f"{SECRET}-{seed}-{row}" for row in range(rows)], amount=amount, label=(amount > 0).astype(int)
    )


def twins(rows=1000, seed=0, *, interchangeable):
    """`copy` is either the very same as `signal`, or noise."""
    rng = np.random.default_rng(seed)
    signal, other, noise = rng.normal(size=(3, rows))
    label = (2 * signal + other / 2 + rng.logistic(size=rows) / 2 > 0).astype(int)
    return pd.DataFrame(
        {"signal": signal, "other": other, "copy": signal if interchangeable else noise, "label": label}
    )


def small_tree(features, labels, seed):
    return DecisionTreeClassifier(max_depth=2, random_state=seed).fit(features, labels)


def findings(model, entry, data, *, policy=None, **given):
    roles = {"target": "label", "id": "id", "features": FEATURES} if "strong" in data else {"target": "label"}
    report = mlgate.gate(model, roles | (policy or {}) | {"gate": [entry]}, data=data, **given)
    return [finding for finding in report.findings if finding.check == entry["check"]]
