import asyncio

import pytest

import mlgate
from mlgate.airflow import ModelVersionTrigger
from mlgate.workflows.champions import history
from mlgate.workflows.promote import promote
from mlgate.workflows.recorded_gate import gate_version
from tests import churn
from tests.registry_fixtures import add_version


def install(registry, folder, model, **changes):
    policy = mlgate.load_policy(churn.write_policy(folder, **changes))
    version = add_version(registry, "churn", model)
    gate_version(registry, policy, version, data=churn.write_test_rows(folder))
    promote(registry, policy, version)
    return policy


def answer_when_asked(monkeypatch, option, user):
    """Answers between two tasks, as Airflow's API does. The tests of the whole stack go through the API itself."""
    from airflow.models.dagrun import DagRun
    from airflow.models.hitl import HITLDetail
    from airflow.models.trigger import handle_event_submit
    from airflow.triggers.base import TriggerEvent
    from pendulum import now
    from sqlalchemy import select

    asked, update_state = {}, DagRun.update_state

    def answer(dag_run, *, session):
        if request := session.scalar(select(HITLDetail).filter_by(responded_at=None)):
            asked.update(body=request.body, users=request.assigned_users, params=list(request.params))
            request.responded_at, request.responded_by = now("UTC"), {"id": user, "name": "A Name"}
            request.chosen_options, request.params_input = [option], {"reason": "It is simpler."}
            event = TriggerEvent(request.as_resume_event_payload())
            handle_event_submit(event, task_instance=request.task_instance, session=session)
        return update_state(dag_run, session=session)

    monkeypatch.setattr(DagRun, "update_state", answer)
    return asked


def test_a_hold_asks_nobody_by_default_and_skips_the_promotion(run_dag, registry, tmp_path):
    add_version(registry, "churn", churn.fair_model(), alias="production")
    version = add_version(registry, "churn", churn.good_model())

    run = run_dag(
        "trials.releasing", policy=churn.write_policy(tmp_path), data=churn.write_test_rows(tmp_path), version=version
    )

    assert run.returned("release.gate")["verdict"] == "hold"
    assert run.states == {"release.gate": "success", "release.approve": "success", "release.promote": "skipped"}
    assert registry.model("churn").aliases == {"production": 1}


@pytest.mark.parametrize(
    ("option", "user", "states", "aliases"),
    [
        ("Approve", "risk-officer", ("success", "success"), {"champion": 1}),
        ("Reject", "risk-officer", ("skipped", "skipped"), {}),
        ("Approve", "intern", ("failed", "upstream_failed"), {}),
    ],
)
def test_only_a_yes_from_a_named_approver_promotes(
    run_dag, registry, tmp_path, monkeypatch, option, user, states, aliases
):
    policy = churn.write_policy(tmp_path, promotion={"approval": "always", "approvers": ["risk-officer"]})
    add_version(registry, "churn", churn.fair_model())
    asked = answer_when_asked(monkeypatch, option, user)

    run = run_dag("trials.releasing", policy=policy, data=churn.write_test_rows(tmp_path), version=1)

    assert (run.states["release.approve"], run.states["release.promote"]) == states
    assert registry.model("churn").aliases == aliases
    assert "ROC AUC" in asked["body"]
    assert ([named["id"] for named in asked["users"]], asked["params"]) == (["risk-officer"], ["reason"])
    approvals = [entry for entry in history(registry, mlgate.load_policy(policy)) if entry.action == "approve"]
    assert [(entry.actor.user, entry.reason) for entry in approvals] == [(user, "It is simpler.")] * len(aliases)


def test_a_retried_rollback_goes_back_one_champion_and_still_tells_the_deploy_task(run_dag, registry, tmp_path):
    anything = [churn.POLICY["gate"][0]]
    for _ in range(3):
        install(registry, tmp_path, churn.fair_model(), gate=anything, monitor=[])

    run = run_dag("trials.rolling_back", policy=tmp_path / "policy.yaml")

    assert (run.states["rollback"], run.tries["rollback"]) == ("success", 2)
    assert registry.model("churn").aliases == {"champion": 2}
    assert [(name, extra["version"]) for name, extra in run.events] == [("mlgate/churn/champion", 2)]


def test_the_sensor_waits_and_hands_over_the_version_that_arrives(run_dag, registry, tmp_path, monkeypatch):
    install(registry, tmp_path, churn.fair_model())
    watch = ModelVersionTrigger.run

    def register_once_deferred(trigger):
        add_version(registry, "churn", churn.good_model())
        add_version(registry, "churn", churn.fair_model())
        return watch(trigger)

    monkeypatch.setattr(ModelVersionTrigger, "run", register_once_deferred)

    run = run_dag("trials.sensing", policy=tmp_path / "policy.yaml", data=tmp_path / "test.csv")

    assert run.returned("wait") == [2, 3]
    assert [run.returned(f"gate[{index}]")["verdict"] for index in (0, 1)] == ["pass", "fail"]


def test_the_trigger_tells_of_each_version_once_and_goes_on_from_the_ledger(run_dag, registry, tmp_path):
    install(registry, tmp_path, churn.fair_model())

    async def watch():
        events = ModelVersionTrigger("churn", poll_interval=0.05).run()
        seen = []
        for arrivals in (3, 1):
            for _ in range(arrivals):
                add_version(registry, "churn")
            seen.append((await asyncio.wait_for(anext(events), 60)).payload["versions"])
        return seen

    assert asyncio.run(watch()) == [[2, 3, 4], [5]]


def test_a_version_that_lost_the_race_is_gated_again_against_the_winner(run_dag, registry, tmp_path):
    add_version(registry, "churn", churn.fair_model())
    add_version(registry, "churn", churn.good_model())

    run = run_dag("trials.racing", policy=churn.write_policy(tmp_path), data=churn.write_test_rows(tmp_path))

    assert run.returned("gate2")["champion"] is None
    assert run.returned("promote2") == {"model": "churn", "version": 2, "previous": 1, "changed": True}
