import asyncio
import re
from datetime import timedelta
from importlib.metadata import version as version_of

import pytest

import mlgate
from mlgate.airflow import ModelVersionTrigger
from mlgate.demo.customers import make_customers
from mlgate.workflows.gate.recorded import gate_version
from mlgate.workflows.promotion.champions import history
from mlgate.workflows.promotion.promote import promote, rollback
from tests import churn
from tests.registry.project import Project
from tests.registry_fixtures import add_version


def install(registry, folder, model, **changes):
    policy = mlgate.load_policy(churn.write_policy(folder, **changes))
    version = add_version(registry, "churn", model)
    gate_version(registry, policy, version, data=churn.write_test_rows(folder))
    promote(registry, policy, version)
    return policy


def answer_when_asked(monkeypatch, *options, user="risk-officer", meanwhile=lambda: None):
    """Fills in the request that Airflow has stored, at once. The tests of the whole stack wait, and use its API."""
    from airflow.models.hitl import HITLDetail
    from airflow.providers.standard.operators.hitl import HITLOperator
    from airflow.utils.session import create_session
    from sqlalchemy import select

    asked, ask = [], HITLOperator.execute

    def ask_and_answer(task, context):
        with pytest.raises(BaseException) as waiting:  # noqa: PT011 (its type differs between Airflow versions)
            ask(task, context)
        assert waiting.value.method_name == "execute_complete"
        assert (waiting.value.timeout, task.execution_timeout) == (None, None), "Only `expires` may end a request."
        meanwhile()
        with create_session() as session:
            requests = session.scalars(select(HITLDetail)).unique()
            (request,) = (each for each in requests if str(each.ti_id) == str(context["ti"].id))
            asked.append({"body": request.body, "users": [named["id"] for named in request.assigned_users]})
            form = {name: field["value"] for name, field in request.params.items()} | {"reason": "It is simpler."}
        answer = {"chosen_options": [options[len(asked) - 1]], "params_input": form}
        task.execute_complete(context, {**answer, "responded_by_user": {"id": user, "name": "A Name"}})

    monkeypatch.setattr(HITLOperator, "execute", ask_and_answer)
    return asked


def clear_once_ended(monkeypatch, *task_ids, meanwhile=lambda: None):
    """When the run has ended, clears these tasks as Airflow's Clear button does, and so the run goes on."""
    from airflow.models.dagrun import DagRun
    from airflow.models.taskinstance import clear_task_instances

    update_state = DagRun.update_state

    def update_and_clear(run, *, session):
        ready = update_state(run, session=session)
        if run.state != "running" and not run.clear_number:
            session.commit()
            meanwhile()
            tasks = [task for task in run.get_task_instances(session=session) if task.task_id in task_ids]
            clear_task_instances(tasks, session)
            # `dag.test` keeps a copy of the run, and has no scheduler to start it again.
            run.clear_number, run.state = session.get(DagRun, run.id).clear_number, "running"
            assert run.clear_number == 1
            session.merge(run)
            session.commit()
        return ready

    monkeypatch.setattr(DagRun, "update_state", update_and_clear)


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
    asked = answer_when_asked(monkeypatch, option, user=user)

    run = run_dag("trials.releasing", policy=policy, data=churn.write_test_rows(tmp_path), version=1)

    assert (run.states["release.approve"], run.states["release.promote"]) == states
    assert registry.model("churn").aliases == aliases
    assert [("ROC AUC" in request["body"], request["users"]) for request in asked] == [(True, ["risk-officer"])]
    approvals = [entry for entry in history(registry, mlgate.load_policy(policy)) if entry.action == "approve"]
    assert [(entry.actor.user, entry.reason) for entry in approvals] == [(user, "It is simpler.")] * len(aliases)


@pytest.mark.skipif(
    version_of("apache-airflow").startswith("3.1."),
    reason="There `dag.test()` drops a deferred task's arguments, though the triggerer keeps them.",
)
def test_an_answer_given_while_mlflow_is_down_is_recorded_when_it_is_back(run_dag, registry, tmp_path, monkeypatch):
    policy = churn.write_policy(tmp_path, promotion={"approval": "always"})
    add_version(registry, "churn", churn.fair_model())
    outages, store = [], type(registry.models)
    get_model = store.get_registered_model

    def get_model_unless_down(*arguments):
        if outages:
            raise outages.pop()
        return get_model(*arguments)

    monkeypatch.setattr(store, "get_registered_model", get_model_unless_down)
    monkeypatch.setattr("mlgate.airflow.approval.RECORD_AGAIN_AFTER", timedelta(0))
    asked = answer_when_asked(monkeypatch, "Approve", meanwhile=lambda: outages.append(ConnectionError()))

    run = run_dag("trials.releasing", policy=policy, data=churn.write_test_rows(tmp_path), version=1)

    assert (len(asked), outages, run.states["release.promote"]) == (1, [], "success")
    [approval] = [entry for entry in history(registry, mlgate.load_policy(policy)) if entry.action == "approve"]
    assert (approval.actor.user, approval.reason) == ("risk-officer", "It is simpler.")


@pytest.mark.parametrize(
    ("alias", "overtaken", "assets"),
    [
        ("production", False, ["mlgate/churn/champion"]),
        ("challenger", False, ["mlgate/churn/aliases/challenger"]),
        ("champion", True, []),
    ],
)
def test_only_the_version_that_serving_now_reads_is_deployed_and_also_while_mail_is_down(
    run_dag, registry, tmp_path, monkeypatch, alias, overtaken, assets
):
    project = Project.start(registry).under(alias=alias)
    project.release(), project.release()

    def fail_to_send(notifier, context):
        if overtaken:
            project.move_by_hand(2)
        raise ConnectionError

    monkeypatch.setattr("airflow.providers.smtp.notifications.smtp.SmtpNotifier.notify", fail_to_send)

    run = run_dag("trials.announcing", policy=churn.write_policy(tmp_path, alias=alias))

    assert run.states == {"rollback": "success"}
    assert [(name, extra["version"]) for name, extra in run.events] == [(asset, 1) for asset in assets]


def test_a_run_that_is_cleared_changes_nothing_twice(run_dag, registry, tmp_path, monkeypatch):
    policy = install(registry, tmp_path, churn.fair_model())
    add_version(registry, "churn", churn.good_model())
    clear_once_ended(monkeypatch, "release.approve", "release.promote")

    run = run_dag("trials.releasing", policy=tmp_path / "policy.yaml", data=tmp_path / "test.csv", version=2)

    assert (run.states["release.promote"], run.tries["release.promote"]) == ("success", 2)
    assert run.returned("release.promote") == {"model": "churn", "version": 2, "previous": 1, "changed": False}
    assert [entry.action for entry in history(registry, policy) if entry.version == 2] == ["pass", "promote"]


@pytest.mark.parametrize(("cleared", "state"), [(["promote"], "failed"), (["gate", "approve", "promote"], "skipped")])
def test_after_a_rollback_clearing_the_old_tasks_does_not_bring_the_model_back(
    run_dag, registry, tmp_path, monkeypatch, cleared, state
):
    policy = install(registry, tmp_path, churn.fair_model())
    add_version(registry, "churn", churn.good_model())
    tasks = [f"release.{task}" for task in cleared]
    clear_once_ended(monkeypatch, *tasks, meanwhile=lambda: rollback(registry, policy))

    run = run_dag("trials.releasing", policy=tmp_path / "policy.yaml", data=tmp_path / "test.csv", version=2)

    assert (run.states["release.promote"], run.tries["release.promote"]) == (state, 2)
    assert registry.model("churn").aliases == {"champion": 1}
    assert [extra["version"] for _, extra in run.events] == [2]


def test_a_cleared_request_never_approves_a_result_that_it_does_not_show(run_dag, registry, tmp_path, monkeypatch):
    policy = churn.write_policy(tmp_path, promotion={"approval": "always"})
    add_version(registry, "churn", churn.fair_model())
    asked = answer_when_asked(monkeypatch, "Reject", "Approve")

    def gate_on_other_rows():
        gate_version(registry, mlgate.load_policy(policy), 1, data=make_customers(6000, seed=9))

    clear_once_ended(monkeypatch, "release.approve", "release.promote", meanwhile=gate_on_other_rows)

    run = run_dag("trials.releasing", policy=policy, data=churn.write_test_rows(tmp_path), version=1)

    # Before 3.4, Airflow shows the first request again.
    outcome = ("failed", {}) if asked[1] == asked[0] else ("success", {"champion": 1})
    assert (run.states["release.approve"], registry.model("churn").aliases) == outcome


def test_a_request_tells_of_a_failure_on_other_rows_and_an_overtaken_answer_is_recorded_as_void(
    run_dag, registry, tmp_path, monkeypatch
):
    install(registry, tmp_path, churn.fair_model())
    policy = churn.write_policy(tmp_path, gate=churn.POLICY["gate"][:1], promotion={"approval": "always"})
    rules, others = mlgate.load_policy(policy), make_customers(3000, seed=9)
    add_version(registry, "churn", churn.fair_model())
    gate_version(registry, rules, 2, data=others.assign(churned=1 - others.churned))
    asked = answer_when_asked(monkeypatch, "Approve", meanwhile=lambda: gate_version(registry, rules, 2, data=others))

    run = run_dag("trials.releasing", policy=policy, data=churn.write_test_rows(tmp_path), version=2)

    body, last = asked[0]["body"], history(registry, rules)[-1]
    assert "this version failed on other rows" in body
    assert re.search(r"rows of .*test\.\w+\. The champion is version 1", body)
    assert re.search(r"\| ROC AUC \| (0\.\d+) \| \1 \| level \|", body)
    assert "no slices check was run" in body
    assert (run.states["release.approve"], registry.model("churn").aliases) == ("failed", {"champion": 1})
    assert (last.action, last.actor.user) == ("void_answer", "risk-officer")
    assert last.reason.startswith("The yes did not count. The results of version 2 have changed")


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
