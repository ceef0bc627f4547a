"""Real models, checks and profiles, from the gate to the champion's profile."""

import shutil
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from mlgate.checks.trial import GateCheck
from mlgate.errors import DataError, UnreachableError, UsageError
from mlgate.measurements import Rule
from mlgate.models import Scored
from mlgate.policy import load_policy
from mlgate.registry.rules import NotAllowedError
from mlgate.registry.runs import load_report
from mlgate.workflows.gate.recorded import gate_version
from mlgate.workflows.profile import profile
from mlgate.workflows.promotion.champions import adopt, champion, history
from mlgate.workflows.promotion.promote import promote, rollback
from mlgate.workflows.promotion.standing import answer, standing
from tests.registry.project import task
from tests.registry_fixtures import add_version

GATE = [{"check": "beats_baseline", "metric": "accuracy"}, {"check": "beats_champion", "metric": "roc_auc"}]
UNWATCHED = load_policy({"model": "churn", "target": "left", "id": "id", "gate": GATE})
POLICY = load_policy(UNWATCHED.model_dump(exclude_defaults=True) | {"monitor": [{"check": "feature_drift"}]})
WATCHED = [{"check": "feature_drift", "columns": ["age"], "where": {"region": "north"}}]


class EnoughRows(GateCheck):
    kind = "rule"

    def measure(self, trial):
        yield Rule(subject=None, holds=len(trial) > 100, message="Counted.")


@pytest.fixture(scope="module")
def rows():
    calls, tenure, noise = np.random.default_rng(0).normal(size=(3, 600))
    return pd.DataFrame({"id": range(600), "calls": calls, "tenure": tenure, "left": (calls - tenure > noise) * 1})


@pytest.fixture
def train(registry, rows):
    def register(*features, **options):
        return add_version(registry, "churn", LogisticRegression().fit(rows[list(features)], rows["left"]), **options)

    return register


def test_better_models_are_promoted_with_their_profiles_and_a_copy_is_not(registry, rows, train):
    weak, strong, copy = train("calls"), train("calls", "tenure"), train("calls", "tenure")
    gate_version(registry, POLICY, weak, data=rows)
    promote(registry, POLICY, weak)
    gated = gate_version(registry, POLICY, strong, data=rows.sample(frac=1, random_state=0))
    report, run_id = gated.report, gated.run_id
    promote(registry, POLICY, strong, reference=rows.head(400))
    refused = gate_version(registry, UNWATCHED, copy, data=rows).report

    assert (report.candidate.version, report.champion.version, report.attempt) == (strong, weak, 2)
    assert load_report(registry, run_id).to_dict() == report.to_dict()
    assert (refused.verdict, refused.attempt) == ("fail", 3)
    with pytest.raises(NotAllowedError):
        promote(registry, POLICY, copy)
    now = champion(registry, POLICY)
    assert (now.version, now.load_profile(registry).rows) == (strong, 400)
    assert now.since == history(registry, POLICY)[-2].time

    rollback(registry, POLICY)
    profile = champion(registry, POLICY).load_profile(registry)
    assert (profile.rows, list(profile.features)) == (600, ["calls"])
    assert champion(registry, POLICY, strong).profile_run == now.profile_run


def test_each_model_is_called_once_on_the_test_rows(registry, rows, train, monkeypatch):
    train("calls", alias="champion")
    version, calls, predict = train("calls", "tenure"), [], LogisticRegression.predict_proba
    policy = load_policy(POLICY.model_dump(exclude_defaults=True) | {"monitor": WATCHED})
    data = rows.assign(region=["north", "south"] * 300, age=rows.id % 7)

    def counting(model, given):
        if len(given) > 1 and len(given.merge(rows)) == len(given):  # Shuffled rows are no test rows.
            calls.append((model.n_features_in_, len(given)))
        return predict(model, given)

    with monkeypatch.context() as patched:
        patched.setattr(LogisticRegression, "predict_proba", counting)
        gate_version(registry, policy, version, data=data)
    promote(registry, policy, version)

    assert sorted(calls) == [(1, 600), (2, 600)]
    afresh = profile(data, policy, LogisticRegression().fit(rows[["calls", "tenure"]], rows["left"]))
    assert champion(registry, policy).load_profile(registry).model_dump() == afresh.model_dump()


def test_families_add_up_only_on_one_test_set(registry, rows, train):
    policy = load_policy({"model": "churn", "target": "left", "gate": [EnoughRows(check="EnoughRows"), *GATE]})
    version = train("calls")

    gate_version(registry, policy, version, data=rows, only=["performance"])
    assert registry.version("churn", version).tags["mlgate_verdict"] == "incomplete"
    assert "no result for the custom checks" in standing(registry, policy, version).reason
    gate_version(registry, policy, version, data=rows.head(300), only=["custom"])
    assert "no result for the performance checks" in standing(registry, policy, version).reason
    gate_version(registry, policy, version, data=rows, only=["custom"])

    found = standing(registry, policy, version)
    assert (found.decision, registry.version("churn", version).tags["mlgate_verdict"]) == ("allowed", "pass")
    assert [finding.check for finding in found.findings] == ["EnoughRows", "beats_baseline", "beats_champion"]


def test_a_monitor_rule_voids_no_result_and_a_retry_adds_none(registry, rows, train):
    version = train("calls")
    runs = {gate_version(registry, UNWATCHED, version, data=rows, actor=task("same")).run_id for _ in range(2)}

    assert len(runs) == 1
    assert promote(registry, POLICY, version).changed
    assert champion(registry, POLICY).load_profile(registry).rows == len(rows)


def test_a_version_with_no_profile_needs_a_reference_once_it_is_to_be_monitored(registry, rows, train, monkeypatch):
    version = train("calls")
    with monkeypatch.context() as unprofilable:
        unprofilable.setattr("mlgate.workflows.gate.recording.store_profile", Mock(side_effect=DataError("Images.")))
        gate_version(registry, UNWATCHED, version, data=rows)

    with pytest.raises(NotAllowedError, match="no profile to be monitored with"):
        promote(registry, POLICY, version)
    assert promote(registry, POLICY, version, reference=rows).changed


def test_stored_outputs_stand_in_for_both_models(registry, rows):
    old, new = add_version(registry, "churn", alias="champion"), add_version(registry, "churn")
    data = rows.assign(old=1 / (1 + np.exp(-rows.calls)), new=1 / (1 + np.exp(rows.tenure - rows.calls)))

    with pytest.raises(UsageError, match="come from version 7"):
        gate_version(
            registry, POLICY, new, data=data, candidate=Scored(score="new"), champion=Scored(score="old", version=7)
        )
    gate_version(registry, POLICY, new, data=data, candidate=Scored(score="new"), champion=Scored(score="old"))

    assert promote(registry, POLICY, new).previous == old
    assert list(champion(registry, POLICY).load_profile(registry).features) == ["calls", "tenure"]


def test_a_champion_whose_files_are_gone_can_be_replaced_by_a_person(registry, rows, train):
    old, new = train("calls", alias="champion"), train("calls", "tenure")
    shutil.rmtree(Path(urlsplit(registry.models.get_model_version_download_uri("churn", old)).path))

    assert gate_version(registry, UNWATCHED, new, data=rows).report.verdict == "hold"
    answer(registry, UNWATCHED, new, "approve", reason="The old files are lost.")
    assert promote(registry, UNWATCHED, new).changed


def test_a_gate_that_cannot_run_is_on_record(registry, train, tmp_path):
    with pytest.raises(UnreachableError):
        gate_version(registry, POLICY, train("calls"), data=tmp_path / "absent.csv")

    [entry] = history(registry, POLICY)
    assert (entry.action, "absent.csv" in entry.reason) == ("error", True)


def test_adoption_says_when_the_model_is_no_better_than_a_constant(registry, rows, train):
    train("calls", alias="champion")

    sound, reversed_ = (adopt(registry, POLICY, reference=each) for each in (rows, rows.eval("left = 1 - left")))

    assert ("baseline" in sound.reason, "no better than the baseline" in reversed_.reason) == (False, True)


def test_adoption_records_the_live_model_and_moves_nothing(registry, rows, train):
    version = train("calls", alias="production")
    with pytest.raises(UsageError, match="if serving reads 'production'"):
        adopt(registry, POLICY, reference=rows)
    policy = POLICY.model_copy(update={"alias": "production"})

    for _ in range(2):
        adopt(registry, policy, reference=rows, actor=task("same"))

    assert [entry.action for entry in history(registry, policy)] == ["found", "adopt"]
    assert registry.model("churn").aliases == {"production": version}
    adopted = champion(registry, policy)
    assert (adopted.since, adopted.load_profile(registry).rows) == (None, 600)
