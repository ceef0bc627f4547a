import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from airflow.api_fastapi.app import create_app, get_auth_manager, purge_cached_app
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser
from fastapi.testclient import TestClient

from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.digest import refresh_digest
from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.runs import find_reports, find_runs, get_run, save_report
from mlgate.registry.timeline import Timeline
from mlgate.workflows.monitoring.alerts import Evidence
from mlgate_ui.app import app
from tests.registry.project import Project
from tests.report.samples import MARKUP, TEMPLATE, Page, monitored
from tests.servers import free_port

GATING, MONITORING, UNRELATED = "gate_new_versions", "monitor_production", "train_and_promote"
MODEL_PAGE = "/mlgate/model?name=churn"
EVERY_ROUTE = {
    "/": "/mlgate/",
    "/model": MODEL_PAGE,
    "/column": "/mlgate/column?name=churn&column=usage",
    "/card": "/mlgate/card?name=churn&version=1",
    "/reports/{run_id}": f"/mlgate/reports/{'0' * 32}",
    "/task-report": "/mlgate/task-report?dag_id=d&run_id=r%2B1&task_id=t",
}


class ByName(SimpleAuthManager):
    """A user's name lists the DAGs that they may read."""

    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        return details.id in user.username.split()


@pytest.fixture(scope="module")
def failed_run(run_dag, tmp_path_factory):
    """Validations with no model, and so with their reports in XComs."""
    folder = tmp_path_factory.mktemp("ui")
    (folder / "good.csv").write_text(f"id,{MARKUP}\n1,0\n")
    (folder / "bad.csv").write_text(f"id,{MARKUP}\n1,9\n2,0\n")
    (folder / "policy.yaml").write_text(f"data: [{{check: range, column: '{MARKUP}', max: 5}}]")
    # Running one of the example DAGs makes all of them known to Airflow.
    run_dag("train_and_promote", policy=folder / "policy.yaml", data=folder / "bad.csv")
    return run_dag("batches", policy=folder / "policy.yaml", folder=folder)


@pytest.fixture(scope="module")
def api_server(failed_run):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW__CORE__AUTH_MANAGER", f"{__name__}.ByName")
        with TestClient(create_app("core"), follow_redirects=False) as client:
            yield client
    purge_cached_app()


@pytest.fixture
def visit(api_server):
    """`visit(path, *dag_ids)` gets a page as a user who may read those DAGs."""

    def visit(path, *dag_ids):
        token = get_auth_manager().generate_jwt(
            SimpleAuthManagerUser(username=" ".join(["user", *dag_ids]), role="viewer")
        )
        return api_server.get(path, headers={"Cookie": f"_token={token}"})

    return visit


def task_of(dag_id, run_id="run"):
    return Actor(user="airflow", dag_id=dag_id, run_id=run_id, task_id="task")


@pytest.fixture(scope="module")
def windows():
    return monitored([0, 0])


def record(registry, windows, model="churn"):
    """Version 1 is promoted by one DAG and monitored by another. Version 2 is refused outside Airflow."""
    project = Project.start(registry, model, versions=2)
    project.gate(1, actor=task_of(GATING))
    project.promote(1, actor=task_of(GATING))
    project.gate(2, "fail", actor=Actor(user="at-a-terminal"))
    refused, passed = (stored.run_id for stored in find_reports(registry, model=model))
    for window in windows:
        report = window.model_copy(update={"model": model})
        drifted = Timeline(registry, model).record(report, task_of(MONITORING), labels_due=None, tags={"champion": "1"})
        evidence = Evidence(report=report, checks=(), now=datetime.now(UTC), run_id=drifted)
        ProblemStore(registry, model, "main").change(evidence.apply)
    runs = {"passed": passed, "refused": refused, "drifted": drifted}
    return {name: f"/mlgate/reports/{run_id}" for name, run_id in runs.items()}


@pytest.fixture
def reports(registry, windows):
    return record(registry, windows)


def read(response):
    assert response.status_code == 200, Page(response.text).text
    return Page(response.text)


def test_the_plugins_module_loads_nothing_into_airflows_other_processes():
    script = """
import sys
from airflow.providers.common.compat.sdk import AirflowPlugin
before = set(sys.modules)
import mlgate_ui.plugin
print(sorted(set(sys.modules) - before))
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert ran.stdout.splitlines()[-1] == "['mlgate_ui', 'mlgate_ui.plugin']"


def test_every_route_but_one_only_reads_and_is_tried_without_a_login(api_server):
    reading = {path: {"GET"} for path in EVERY_ROUTE}

    assert {route.path: route.methods for route in app.routes} == reading | {"/acknowledge": {"POST"}}
    assert api_server.post("/mlgate/acknowledge").status_code == 401


@pytest.mark.parametrize("path", EVERY_ROUTE.values())
def test_without_a_login_a_route_refuses_and_sends_a_browser_to_log_in(api_server, path):
    assert api_server.get(path).status_code == 401
    assert api_server.get(path, headers={"Cookie": "_token=made-up"}).status_code == 403

    browser = api_server.get(path, headers={"Accept": "text/html"})
    login = urlsplit(browser.headers["location"])

    assert (browser.status_code, browser.text) == (303, "")
    assert (login.path, parse_qs(login.query)["next"]) == ("/auth/login", [path])


def test_the_list_leads_to_the_model_and_on_to_each_report(visit, reports):
    listing = read(visit("/mlgate/", GATING, MONITORING))
    model = read(visit(MODEL_PAGE, GATING, MONITORING))

    assert "churn ✕ failing ROC AUC has fallen from 0.8" in listing.text
    assert MODEL_PAGE in listing.links
    assert "2 windows, 1 Jan to 2 Jan 2026: 1 failed" in model.text
    assert set(reports.values()) < set(model.links)
    assert all(read(visit(link, GATING, MONITORING)) for link in set(model.links))
    assert "2 windows" in read(visit(reports["drifted"], MONITORING)).text


def test_the_ledger_names_the_failed_check_and_who_triggered_the_dag_and_leads_to_each_card(visit, registry):
    project = Project.start(registry, versions=1)
    project.gate(1, "fail", actor=task_of(GATING).model_copy(update={"user": "ana"}))

    page = read(visit(MODEL_PAGE, GATING))

    assert "dictated: A fail. Report DAG gate_new_versions, triggered by ana" in page.text
    assert EVERY_ROUTE["/card"] in page.links


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "same-origin"}, 303),
        ({"Origin": "http://testserver"}, 303),
        ({"Sec-Fetch-Site": "same-site", "Origin": "http://testserver"}, 403),
        ({"Origin": "http://testserver.example"}, 403),
        ({"Origin": "null"}, 403),
        ({}, 403),
    ],
)
def test_only_a_form_from_the_page_itself_acknowledges(api_server, visit, reports, registry, headers, status):
    page = visit(MODEL_PAGE, MONITORING)
    hidden = {each["name"]: each["value"] for each in read(page).all("input") if "value" in each}

    login = {"Cookie": page.request.headers["cookie"]}
    sent = api_server.post(
        "/mlgate/acknowledge", data=hidden | {"answer": "1d", "reason": "Known."}, headers=login | headers
    )

    assert sent.status_code == status
    assert len(ProblemStore(registry, "churn", "main").read().notes) == (status == 303)


def test_a_renamed_model_and_a_check_with_a_very_long_name_are_listed_like_any_other(visit, registry, windows):
    findings = tuple(finding.model_copy(update={"name": "n" * 2700}) for finding in windows[-1].findings)
    reports = record(registry, [windows[-1].model_copy(update={"findings": findings})])
    registry.models.rename_registered_model("churn", "attrition")

    listing = read(visit("/mlgate/", GATING, MONITORING))

    assert ("/mlgate/model?name=attrition" in listing.links, MODEL_PAGE in listing.links) == (True, False)
    assert "(nnn" in listing.text
    assert reports["drifted"] in read(visit("/mlgate/model?name=attrition", GATING, MONITORING)).links


def test_a_lost_record_of_alerts_is_not_shown_as_no_alerts(visit, reports, registry):
    [page] = (run.info.run_id for run in find_runs(registry, {"kind": "alerts"}))
    registry.tracking.delete_run(page)

    for path in ("/mlgate/", MODEL_PAGE):
        assert f"alerts cannot be read. The MLflow run {page} was deleted." in read(visit(path, MONITORING)).text


def test_a_user_sees_only_the_results_of_dags_that_they_may_read(visit, reports):
    assert visit(reports["drifted"], GATING).status_code == 404
    assert visit(reports["passed"], MONITORING).status_code == 404

    for path in ("/mlgate/", MODEL_PAGE, EVERY_ROUTE["/card"]):
        of_the_gate, of_monitoring = read(visit(path, GATING)), read(visit(path, MONITORING))
        assert reports["drifted"] not in of_the_gate.links
        assert "ROC AUC" not in of_the_gate.text
        assert reports["passed"] not in of_monitoring.links
        assert "1 of 1 finding passed" not in of_monitoring.text
    assert "left out" in of_monitoring.text


def test_a_result_made_outside_airflow_is_for_readers_of_any_dag_that_handles_the_model(visit, reports):
    statuses = [visit(reports["refused"], dag_id).status_code for dag_id in (GATING, MONITORING, UNRELATED)]

    assert statuses == [200, 200, 404]


def test_a_user_with_no_dag_that_handles_a_model_cannot_tell_that_it_exists(visit, reports):
    assert "churn" not in read(visit("/mlgate/", UNRELATED)).text
    assert visit(EVERY_ROUTE["/card"], UNRELATED).status_code == 404
    assert visit(MODEL_PAGE, UNRELATED).text == visit("/mlgate/model?name=absent", UNRELATED).text


def test_a_model_that_is_only_validated_so_far_is_listed(visit, registry, windows):
    save_report(registry, windows[1].model_copy(update={"stage": "data", "window": None}), task_of(UNRELATED))

    assert "churn ✕ failing The data failed validation" in read(visit("/mlgate/", UNRELATED)).text
    assert "Validations" in read(visit(MODEL_PAGE, UNRELATED)).text


def test_the_link_of_each_mapped_task_opens_the_report_in_its_own_xcom(visit, failed_run):
    links = [failed_run.xcoms[f"validate[{index}]", "mlgate_report_url"] for index in (0, 1)]
    good, bad = (link[link.index("/mlgate/") :] for link in links)

    page = read(visit(bad, "batches"))

    assert f"✕ Fail {MARKUP}" in page.text
    assert not page.all("script")
    assert "✓ Pass" in read(visit(good, "batches")).text
    assert visit(bad, GATING).status_code == 404


def test_a_request_cannot_choose_the_mlflow_address_or_an_artifact(visit, reports):
    usual = read(visit(reports["passed"], GATING))
    choices = {"tracking_uri": f"http://127.0.0.1:{free_port()}", "mlflow_conn_id": "other", "path": "report.html"}

    assert read(visit(f"{reports['passed']}?{urlencode(choices)}", GATING)).text == usual.text
    assert visit(f"{reports['passed']}/report.html", GATING).status_code == 404


@pytest.mark.parametrize("path", ["reports/0f3", "reports/", "rep", "model", "model?name=chu", "card?name=churn&ver"])
def test_a_link_that_was_cut_short_gives_a_page_that_leads_to_the_list(visit, reports, path):
    response = visit(f"/mlgate/{path}", GATING)

    assert (response.status_code, "Not found" in Page(response.text).text) == (404, True)
    assert "/mlgate/" in Page(response.text).links


def test_the_list_needs_no_closing_slash(visit, reports):
    assert MODEL_PAGE in read(visit("/mlgate", GATING)).links


def test_a_report_is_drawn_from_its_json_and_the_stored_page_is_never_served(visit, reports, registry):
    files = Path(urlsplit(get_run(registry, reports["passed"].split("/")[-1]).info.artifact_uri).path)
    (files / "report.html").write_text(MARKUP)
    assert "A pass." in read(visit(reports["passed"], GATING)).text

    (files / "report.json").write_text("[]")
    assert "is damaged" in visit(reports["passed"], GATING).text


@pytest.mark.parametrize("name", ["<script>alert(1)<script>", TEMPLATE, 'it\'s "a" & b?'])
def test_a_models_name_shows_as_text_on_every_page(visit, registry, windows, name):
    record(registry, windows, name)
    pages = [read(visit("/mlgate/", GATING, MONITORING))]
    pages.append(read(visit(pages[0].links[0], GATING, MONITORING)))
    pages += [read(visit(link, GATING, MONITORING)) for link in set(pages[1].links)]

    assert len(pages) >= 8
    assert all(name in page.text and not page.all("script") for page in pages)


def test_the_page_says_so_when_mlflow_is_down(visit, monkeypatch):
    monkeypatch.setattr("mlgate.registry.stores.RETRY_SECONDS", 0)
    monkeypatch.setenv("AIRFLOW__MLGATE__MLFLOW_CONN_ID", "chosen")
    monkeypatch.setenv("AIRFLOW_CONN_CHOSEN", f"mlflow://user:s3cr3t@127.0.0.1:{free_port()}")

    response = visit("/mlgate/", GATING)

    assert response.status_code == 503
    assert "MLflow is down" in response.text
    assert "the connection was refused" in response.text
    assert "s3cr3t" not in response.text


def copy_window(registry, run_id, times):
    """Straight into MLflow's database, which is a hundred times quicker than recording them."""
    with closing(sqlite3.connect(registry.address.removeprefix("sqlite:///"))) as database, database:
        for table in ("runs", "tags", "latest_metrics"):
            rows = database.execute(f"SELECT * FROM {table} WHERE run_uuid = ?", [run_id]).fetchall()
            copies = [
                [f"{copy:032}" if cell == run_id else cell for cell in row] for copy in range(times) for row in rows
            ]
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", copies)


def test_the_model_page_makes_as_few_mlflow_calls_for_1000_windows_as_for_2(visit, reports, registry, monkeypatch):
    calls = []

    class Counting:
        def __init__(self, store):
            self.store = store

        def __getattr__(self, name):
            calls.append(name)
            return getattr(self.store, name)

    for store in ("tracking", "models"):
        monkeypatch.setattr(Registry, store, Counting(getattr(registry, store)))

    read(visit(MODEL_PAGE, GATING, MONITORING))
    for_two = len(calls)
    copy_window(registry, reports["drifted"].split("/")[-1], times=998)
    assert "200 windows" in read(visit(MODEL_PAGE, GATING, MONITORING)).text
    refresh_digest(registry, "churn", Actor())
    calls.clear()
    page = read(visit(f"{MODEL_PAGE}&last=5000", GATING, MONITORING))

    assert "1,000 windows" in page.text
    assert len(calls) == for_two
    assert 0 < for_two <= 16, calls
