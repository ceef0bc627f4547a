"""A model that was trained again with its test rows is promoted on its original's result."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

import mlgate
from mlgate.errors import UsageError
from mlgate.policy import load_policy
from mlgate.registry.rules import NotAllowedError
from mlgate.workflows.gate.recorded import gate_version
from mlgate.workflows.promotion.champions import champion, history
from mlgate.workflows.promotion.promote import promote
from mlgate.workflows.promotion.standing import answer
from tests.registry_fixtures import add_version

GATE = [
    {"check": "beats_champion", "metric": "roc_auc"},
    {"check": "overlap"},
    {"check": "direction", "change": {"kind": "add", "column": "calls", "amount": 1}, "expect": "never_down"},
]
POLICY = load_policy(
    {"model": "churn", "target": "left", "id": "id", "gate": GATE, "monitor": [{"check": "feature_drift"}]}
)
calls, tenure, noise = np.random.default_rng(0).normal(size=(3, 1500))
ROWS = pd.DataFrame({"id": range(1500), "calls": calls, "tenure": tenure, "left": (calls - tenure > noise) * 1})
TRAIN, TEST = ROWS[:1000], ROWS[1000:]


def fitted(rows, features=("calls", "tenure"), learner=LogisticRegression):
    return learner().fit(rows[list(features)], rows["left"])


WEAK, ORIGINAL, REFIT = fitted(TRAIN, ["calls"]), fitted(TRAIN), fitted(ROWS)


@pytest.fixture
def gate(registry):
    add_version(registry, "churn", WEAK, alias="champion")

    def gate(model, data=TEST, **options):
        version, train = add_version(registry, "churn", model), ROWS if options else TRAIN
        return gate_version(registry, POLICY, version, data=data, train=train, **options).report

    return gate


@pytest.mark.parametrize("promoted_first", [False, True])
def test_a_refit_is_promoted_on_the_gated_result_and_the_ledger_shows_both(registry, gate, promoted_first):
    gated = gate(ORIGINAL)
    if promoted_first:
        promote(registry, POLICY, 2)

    report = gate(REFIT, refit_of=2)
    promote(registry, POLICY, 3)

    inherited = next(found for found in report.findings if found.check == "beats_champion")
    assert (inherited.value, inherited.message[:14]) == (gated.findings[0].value, "For version 2:")
    entries = history(registry, POLICY)
    assert [(each.action, each.version, each.refit_of) for each in (entries[1], *entries[-2:])] == [
        ("pass", 2, None),
        ("pass", 3, 2),
        ("promote", 3, 2),
    ]
    assert "refit of version 2" in entries[-1].reason
    assert champion(registry, POLICY).profile_run == entries[1].profile


@pytest.mark.parametrize(
    ("original", "refit", "failed"),
    [
        (ORIGINAL, fitted(ROWS, ["calls"]), "refit"),
        (ORIGINAL, fitted(ROWS, learner=lambda: ExtraTreesClassifier(5, random_state=0)), "direction"),
        (WEAK, REFIT, "beats_champion"),
    ],
    ids=["worse than its original", "misbehaves", "of a model that failed"],
)
def test_a_bad_refit_is_refused(registry, gate, original, refit, failed):
    gate(original)

    recorded = gate(refit, refit_of=2)
    unrecorded = mlgate.gate(refit, POLICY, TEST, champion=WEAK, train=TRAIN, refit_of=original)

    for report in (recorded, unrecorded):
        assert failed in [found.check for found in report.findings if found.status == "fail"]
    with pytest.raises(NotAllowedError):
        promote(registry, POLICY, 3)


def test_a_refit_passes_without_a_registry():
    assert mlgate.gate(REFIT, POLICY, TEST, champion=WEAK, train=TRAIN, refit_of=ORIGINAL).verdict == "pass"


def test_a_refit_is_no_way_round_a_persons_no(registry, gate):
    gate(ORIGINAL)
    answer(registry, POLICY, 2, "decline", reason="Not this recipe.")

    assert "Not this recipe." in gate(REFIT, refit_of=2).reason


def test_a_refit_needs_a_result_of_its_original_on_these_rows_against_this_champion(registry, gate):
    with pytest.raises(UsageError, match="has no gate result"):
        gate(REFIT, refit_of=add_version(registry, "churn", ORIGINAL))
    gate_version(registry, POLICY, 2, data=TEST, train=TRAIN)
    with pytest.raises(UsageError, match="needs the test rows that version 2"):
        gate(REFIT, TEST[1:], refit_of=2)
    refit = gate(REFIT, refit_of=2).candidate.version
    with pytest.raises(UsageError, match="itself a refit"):
        gate(REFIT, refit_of=refit)
    promote(registry, POLICY, refit)
    with pytest.raises(UsageError, match="before the alias last moved"):
        gate(REFIT, refit_of=2)
