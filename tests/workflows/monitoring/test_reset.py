import pytest

from mlgate.demo.customers import make_customers
from mlgate.errors import MissingError, UsageError
from mlgate.registry.actor import Actor
from mlgate.registry.runs import find_runs
from mlgate.workflows.reset import reset_alerts
from tests.registry.project import open_problems
from tests.workflows.monitoring.test_recorded import OPENS, RESOLVES


def notes(production):
    return [(each.action, each.actor.user, each.reason) for each in production.monitoring.store.read().notes.values()]


def test_after_the_record_of_alerts_is_purged_a_reset_lets_its_problem_resolve(production, registry):
    production.run(1, drifted=True)
    [page] = (run.info.run_id for run in find_runs(registry, {"kind": "alerts"}))
    registry.tracking._hard_delete_run(page)
    with pytest.raises(MissingError, match=f"no run {page}.*mlgate reset"):
        production.run(2)

    assert reset_alerts(registry, production.policy, reason="Purged.", actor=Actor(user="ana")) == ["main"]

    assert production.run(2) == [OPENS, RESOLVES]
    assert len({alert.key for alert in production.heard}) == 1
    assert notes(production) == [("reset", "ana", "Purged.")]


def test_a_record_that_is_whole_is_left_unless_its_alerts_are_to_be_closed(production, registry):
    production.run(1, drifted=True)
    assert reset_alerts(registry, production.policy, reason="Just in case.") == []
    with pytest.raises(UsageError, match="'mian'"):
        reset_alerts(registry, production.policy, reason="Retired.", close="mian")

    reset_alerts(registry, production.policy, reason="Retired.", close="main", actor=Actor(user="ana"))

    assert open_problems(registry) == {"churn": []}
    assert production.run(2) == [RESOLVES]
    assert production.heard[-1].summary.endswith("closed by hand, by ana. Retired.")
    assert notes(production) == [("close", "ana", "Retired.")]


@pytest.mark.parametrize(
    ("broken", "mendable"),
    [(dict(tenure=None), False), (dict(support_calls=0), False), (dict(tenure=lambda rows: rows.tenure + 9), True)],
)
def test_a_column_that_is_missing_or_constant_is_no_reason_to_retrain(production, broken, mendable):
    production.run(1, make_customers(1200, seed=9).assign(**broken))

    assert [each.needs_retraining for each in production.monitoring.store.read().problems.values()] == [mendable]
