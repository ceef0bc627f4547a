"""One model's life on a real API server, scheduler, DAG processor and triggerer, with MLflow, on PostgreSQL.

The fixtures are its steps, each building on the last.
"""

import re
import shutil

import pytest
from playwright.sync_api import expect

from mlgate.demo.customers import break_export, make_customers
from mlgate.registry.access import Access
from mlgate.registry.connection import Registry
from mlgate.registry.entries import shown
from mlgate.registry.ledger import Ledger
from tests.report.samples import MARKUP
from tests.stack.browser import browser_at, log_in
from tests.stack.deployment import COMPOSE, ROOT, deployed, path_of, run

pytestmark = pytest.mark.slow

REGISTER = """
from mlgate.demo import candidates, customers
candidates.register(candidates.linear(customers.make_customers(30_000, seed=2)[:{rows}]))
"""


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    shutil.copytree(ROOT / "dags", folder / "dags")
    with (folder / "dags" / "policies" / "churn.yaml").open("a") as policy:
        policy.write("\npromotion: {approval: on_hold}\n")
    with deployed(folder) as deployment:
        run(COMPOSE["services"]["seed"]["command"], deployment.environment)
        yield deployment


@pytest.fixture(scope="module")
def registry(airflow):
    return Registry(airflow.stack.mlflow_url, access=Access())


def register(airflow, rows):
    run(["python", "-c", REGISTER.format(rows=rows)], airflow.environment)


@pytest.fixture(scope="module")
def first_gate(airflow):
    airflow.unpause("gate_new_versions")
    register(airflow, rows=1_500)
    gate = airflow.run_number("gate_new_versions", 1)
    return gate, airflow.finished(gate)


@pytest.fixture(scope="module")
def approval(airflow, registry, first_gate):
    # The same recipe on more rows gains too little to prove.
    register(airflow, rows=30_000)
    gate = airflow.run_number("gate_new_versions", 2)

    def requests():
        assert not airflow.has_ended(gate), "The run ended without asking."
        found = airflow.api(f"{path_of(gate)}/hitlDetails")["hitl_details"]
        return [request for request in found if request["task_instance"]["state"] in ("awaiting_input", "deferred")]

    (request,) = airflow.wait_for("a request for approval", requests)
    champion_meanwhile = registry.model("churn").aliases["champion"]
    task = request["task_instance"]
    with browser_at(airflow.stack.airflow_url) as (page, _):
        page.goto("/auth/login")
        log_in(page, airflow.password)
        expect(page.get_by_role("link", name="Models", exact=True)).to_be_visible()
        place = f"runs/{gate['dag_run_id']}/tasks/{task['task_id']}/mapped/{task['map_index']}"
        page.goto(f"/dags/gate_new_versions/{place}/required_actions")
        expect(page.get_by_role("row", name="ROC AUC")).to_be_visible()
    airflow.api(
        f"{path_of(gate)}/taskInstances/{task['task_id']}/{task['map_index']}/hitlDetails",
        "PATCH",
        chosen_options=["Approve"],
        params_input={"reason": "It saw more rows."},
    )
    return request, champion_meanwhile, airflow.finished(gate)


@pytest.fixture(scope="module")
def drift(airflow, approval):
    airflow.api("dags/gate_new_versions", "PATCH", is_paused=True)
    airflow.unpause("train_and_promote")
    run([*COMPOSE["services"]["seed"]["command"], "--predictions"], airflow.environment)
    airflow.unpause("monitor_production")
    monitored = airflow.finished(airflow.api("dags/monitor_production/dagRuns", "POST", logical_date=None))
    retraining = airflow.run_number("train_and_promote", 1)
    return monitored, airflow.mailbox.take(), retraining, airflow.finished(retraining)


@pytest.fixture(scope="module")
def failed_validation(airflow, drift):
    """Its policy names no model, so its report is in an XCom."""
    broken, policy = airflow.folder / "broken.csv", airflow.folder / "policy.yaml"
    break_export(make_customers(100, seed=1)).rename(columns={"monthly_charges": MARKUP}).to_csv(broken, index=False)
    policy.write_text(f"data: [{{check: range, column: '{MARKUP}', max: 500}}]")
    conf = {"policy": str(policy), "data": str(broken)}
    started = airflow.api("dags/train_and_promote/dagRuns", "POST", logical_date=None, conf=conf)
    assert airflow.finished(started)["validate"] == "failed"
    return started


def test_the_health_checks_of_the_containers_pass(airflow):
    for service in ("mlflow", "api-server", "scheduler", "dag-processor", "triggerer"):
        _, *command = COMPOSE["services"][service]["healthcheck"]["test"]
        for port, url in ((5000, airflow.stack.mlflow_url), (8080, airflow.stack.airflow_url)):
            command = [word.replace(f"http://127.0.0.1:{port}/", f"{url}/") for word in command]
        run(command, airflow.environment)


def test_registering_a_version_starts_the_gate(first_gate, registry):
    gate, states = first_gate

    assert gate["run_type"] == "asset_triggered"
    assert set(states.values()) == {"success"}
    assert [(entry.action, entry.version) for entry in shown(Ledger(registry, "churn").read())][:2] == [
        ("pass", 1),
        ("promote", 1),
    ]


def test_a_hold_is_approved_through_the_api_and_promoted_with_the_approver_in_the_ledger(approval, registry):
    request, champion_meanwhile, states = approval
    entries = [entry for entry in shown(Ledger(registry, "churn").read()) if entry.version == 2]

    assert "hold" in request["body"]
    assert champion_meanwhile == 1
    assert set(states.values()) == {"success"}
    assert [entry.action for entry in entries] == ["hold", "approve", "promote"]
    assert (entries[1].actor.user, entries[1].actor.authenticated) == ("admin", True)
    assert entries[1].reason == "It saw more rows."


def test_a_drifted_window_alerts_and_starts_retraining(drift, registry):
    monitored, mail, retraining, retrained = drift

    assert monitored == {"monitor": "success"}
    assert any(" is up from" in message["subject"] for message in mail)
    assert retraining["run_type"] == "asset_triggered"
    assert retrained["validate"] == retrained["train"] == "success"
    assert any(entry.version == 3 and entry.report for entry in Ledger(registry, "churn").read())


def test_a_browser_opens_the_page_from_the_menu_and_follows_a_failed_task_to_its_report(airflow, failed_validation):
    with browser_at(airflow.stack.airflow_url) as (page, complaints):
        page.goto("/auth/login")
        log_in(page, airflow.password)

        page.get_by_role("link", name="Models", exact=True).click()
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="churn", exact=True).click()
        expect(frame.get_by_role("heading", name="What needs attention")).to_be_visible()
        frame.locator("header").get_by_role("link", name="version").click()
        expect(frame.get_by_role("row", name="approve v2 It saw more rows.")).to_contain_text("admin")

        page.goto(f"/dags/train_and_promote/runs/{failed_validation['dag_run_id']}/tasks/validate/details")
        page.get_by_role("link", name="Report", exact=True).click()
        expect(page.locator(".verdict")).to_contain_text(re.compile(f"Fail.*{re.escape(MARKUP)}", re.S))

    assert complaints == []


def test_the_link_in_an_alert_leads_through_the_login_to_the_report(airflow, drift):
    _, mail, *_ = drift
    link = re.search(r'href="([^"]+)"', mail[0].get_body().get_content())[1]

    with browser_at(airflow.stack.airflow_url) as (page, complaints):
        page.goto(link)
        assert "/auth/login" in page.url
        log_in(page, airflow.password)
        expect(page.get_by_role("heading", level=1, name="Monitoring of churn")).to_be_visible()

    assert complaints == []
