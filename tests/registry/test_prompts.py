"""A prompt goes through the registry as a model does. Its outputs are stored columns."""

import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate import Scored
from mlgate.errors import UsageError
from mlgate.policy import load_policy
from mlgate.registry.connection import Registry
from mlgate.registry.names import current_names
from mlgate.workflows.gate.recorded import gate_version
from mlgate.workflows.promotion.card import card
from mlgate.workflows.promotion.champions import adopt, history
from mlgate.workflows.promotion.copying import copy_version
from mlgate.workflows.promotion.promote import promote, rollback
from tests.registry_fixtures import add_prompt, add_version, client_of

ROUTING = {
    "model": "routing",
    "target": "urgent",
    "id": "ticket",
    "gate": [{"check": "beats_champion", "metric": "accuracy"}, {"check": "metric", "metric": "accuracy", "min": 0.6}],
}


def tickets(rows=1000):
    """Two prompts that tell whether a ticket is urgent: the new one is right 90% of the time, and the old one 75%."""
    rng = np.random.default_rng(0)
    urgent = rng.integers(2, size=rows)
    new, old = (np.where(rng.random(rows) < right, urgent, 1 - urgent) for right in (0.9, 0.75))
    return pl.DataFrame({"ticket": range(rows), "urgent": urgent, "new": new, "prediction": old})


@pytest.fixture(params=["sqlite", "server"])
def either(request):
    return request.getfixturevalue({"sqlite": "registry", "server": "served_registry"}[request.param])


def test_serving_loads_the_prompt_that_was_promoted_and_then_the_one_rolled_back_to(either):
    policy = load_policy(ROUTING)

    def served():
        return client_of(either).get_prompt_version_by_alias("routing", "champion").template

    add_prompt(either, "routing", "Urgent? {{ticket}}", alias="champion")
    adopt(either, policy, reference=tickets())
    version = add_prompt(either, "routing", "Is anybody kept from working? {{ticket}}")

    report = gate_version(either, policy, version, data=tickets(), candidate=Scored(prediction="new")).report
    promote(either, policy, version)

    assert (report.verdict, report.champion.version) == ("pass", 1)
    assert served() == "Is anybody kept from working? {{ticket}}"
    assert client_of(either).get_prompt_version("routing", 2).tags["mlgate_verdict"] == "pass"
    assert (card(either, policy).version, card(either, policy).verdict) == (2, "pass")
    assert either.versions_above("routing", 1) == [2]

    rollback(either, policy, reason="Too slow.")

    assert served() == "Urgent? {{ticket}}"
    assert [entry.action for entry in history(either, policy)][-3:] == ["pass", "promote", "rollback"]


@pytest.mark.parametrize("store", ["sqlite", "files"])
def test_prompts_are_listed_beside_models(registry, store, tmp_path, monkeypatch):
    if store == "files":
        monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        registry = Registry((tmp_path / "mlruns").as_uri())
    add_version(registry, "churn")
    add_prompt(registry, "routing")

    listed = {model.name: model.is_prompt for model in registry.every_model(needs_tags=bool)}

    assert listed == {"churn": False, "routing": True}
    assert registry.versions_above("routing", 0) == registry.versions_above("churn", 0) == [1]


def test_a_prompt_with_a_ledger_is_known_by_name(registry):
    add_prompt(registry, "routing", alias="champion")
    history(registry, load_policy(ROUTING))
    fresh = Registry(registry.address)

    assert current_names(fresh) == fresh.recorded_names == {"routing": "routing"}


def test_a_prompt_is_not_found_as_good_as_the_champion_by_reading_the_champions_column(registry):
    policy = load_policy(ROUTING | {"gate": [{"check": "beats_champion", "metric": "accuracy", "by": -0.02}]})
    add_prompt(registry, "routing", alias="champion")

    report = gate_version(registry, policy, add_prompt(registry, "routing"), data=tickets()).report

    assert report.verdict == "hold"
    assert "Versions 2 and 1 would be read from the same column" in report.reason


def test_a_prompts_uri_stands_for_its_logged_outputs(registry):
    add_prompt(registry, "routing", alias="champion")

    report = mlgate.gate(Scored(prediction="new"), ROUTING, tickets(), "prompts:/routing@champion", registry=registry)

    assert (report.verdict, report.champion.version) == ("pass", 1)


def test_a_prompt_is_not_copied(registry):
    add_prompt(registry, "staging-routing")

    with pytest.raises(UsageError, match="is a prompt"):
        copy_version(registry, load_policy(ROUTING), "staging-routing/1")
