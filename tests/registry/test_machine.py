from collections import Counter

import pytest

from tests.registry.machine import Machine
from tests.registry.project import Project


@pytest.mark.usefixtures("impatient")
def test_the_alias_goes_only_where_the_contract_allows(registry, monkeypatch):
    monkeypatch.setattr("mlgate.registry.ledger.PAGE_SIZE", 10)

    seen = sum((Machine(Project.start(registry, f"model-{seed}"), seed).run(60) for seed in range(3)), Counter())

    assert {"promotion", "refusal", "rollback", "retry", "crash", "revert by hand"} <= seen.keys()
