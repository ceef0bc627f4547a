from sklearn.linear_model import LogisticRegression

import mlgate
from tests.checks.case import Case, size
from tests.checks.explanation.simulated import FEATURES, STRESS, known, small_tree, truth, twins

ROLES = {"target": "label", "id": "id", "features": FEATURES}


def gate(entry, scenario):
    """The model that fails reads only the weak feature."""
    train, test = known(200, seed=1), known(size(scenario, 200))
    columns = ["weak"] if scenario == "fail" else FEATURES
    model = LogisticRegression().fit(train[columns], train.label)
    return mlgate.gate(model, ROLES | {"gate": [entry]}, data=test.assign(panel=test.label), train=train)


def seeds(entry, scenario):
    train, test = (twins(300, seed, interchangeable=scenario == "fail") for seed in (1, 2))
    model = small_tree(train.drop(columns="label"), train.label, 0)
    return mlgate.gate(model, {"target": "label", "gate": [entry]}, test[: size(scenario)], train=train)


def monitor(entry, scenario):
    reference, window = known(500), known(size(scenario, 300), seed=1)
    policy = ROLES | {"task": "regression", "target": "amount", "monitor": [entry]}
    window = window.assign(strong=window.strong + 2 * (scenario == "fail"))
    return mlgate.monitor(window, policy, reference=reference.assign(prediction=truth(reference)))


CASES = [
    Case("gate", {"check": "importance", "must_matter": "strong", "repeats": 1}, gate),
    Case("gate", {"check": "agreement", "column": "panel", "min": 0.6}, gate),
    Case("gate", {"check": "cross_validation", "metric": "roc_auc", "min": 0.8, "learning_curve": False}, gate),
    Case("gate", {"check": "seed_stability", "metric": "accuracy", "stress": STRESS}, seeds),
    Case("monitor", {"check": "attribution_drift"}, monitor),
]
