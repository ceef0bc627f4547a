from collections import Counter

import pytest

from tests.registry.machine import Machine
from tests.registry.project import Project
from tests.registry.rollout_machine import RolloutMachine


@pytest.mark.usefixtures("impatient")
def test_the_alias_goes_only_where_the_contract_allows(registry, monkeypatch):
    monkeypatch.setattr("mlgate.registry.ledger.PAGE_SIZE", 10)

    seen = sum((Machine(Project.start(registry, f"model-{seed}"), seed).run(60) for seed in range(3)), Counter())

    assert {"promotion", "refusal", "rollback", "retry", "crash", "revert by hand"} <= seen.keys()


@pytest.mark.usefixtures("impatient")
def test_so_do_both_aliases_of_a_rollout(registry, monkeypatch):
    monkeypatch.setattr("mlgate.registry.ledger.PAGE_SIZE", 10)

    seen = sum((RolloutMachine(Project.start(registry, f"m{seed}"), seed).run(70) for seed in range(2)), Counter())

    assert {"staged", "waiting", "promoted", "withdrawn", "expired", "rolled back", "approved", "crash"} <= seen.keys()
