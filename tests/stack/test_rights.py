"""Who sees and who may acknowledge what, under FAB, in a browser on a real API server with only the skinny mlgate."""

import os
import shlex
import subprocess
from contextlib import contextmanager
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from mlgate.demo.stack import SETTINGS, on_loopback
from mlgate.registry.connection import Registry
from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.runs import find_reports
from tests.registry.fleet import monitor
from tests.registry.project import Project, task
from tests.servers import free_port, mlflow_server, running
from tests.stack.browser import browser_at
from tests.stack.deployment import FAB, ROOT

pytestmark = pytest.mark.slow

PYTHON = ROOT / ".venv-skinny" / "bin" / "python"
PASSWORD = uuid4().hex
DAGS = 'from airflow.sdk import DAG\n\na, b, c = (DAG(name) for name in ("watch", "release", "watch_fraud"))\n'
RIGHTS = {
    "reader": ["can_read -r DAG:watch"],
    "editor": ["can_read can_edit -r DAG:watch", "can_read -r DAG:watch_fraud"],
}
IN_ONE_PROCESS = """
import sys
from airflow.__main__ import main
for line in sys.argv[1:]:
    sys.argv = ["airflow", *line.split("\\t")]
    main()
"""


@contextmanager
def api_server(folder, mlflow_url):
    (folder / "dags").mkdir(exist_ok=True)
    (folder / "dags" / "dags.py").write_text(DAGS)
    port = free_port()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "MLFLOW"))}
    environment |= SETTINGS | on_loopback(port, 0) | {"MLFLOW_TRACKING_URI": mlflow_url, "AIRFLOW_HOME": str(folder)}
    environment |= {"AIRFLOW__CORE__AUTH_MANAGER": FAB, "PYTHONPATH": f"{ROOT}/provider{os.pathsep}{ROOT}/plugins"}
    commands = ["db migrate", "dags reserialize", "sync-perm --include-dags"]
    for name, rights in RIGHTS.items():
        commands += [f"roles create {name}", *(f"roles add-perms {name} -a {right}" for right in rights)]
    for name, role in [*zip(RIGHTS, RIGHTS, strict=True), ("admin", "Admin")]:
        commands.append(f"users create -u {name} -p {PASSWORD} -r {role} -f A -l B -e {name}@example.com")
    lines = ["\t".join(shlex.split(command)) for command in commands]
    done = subprocess.run([PYTHON, "-c", IN_ONE_PROCESS, *lines], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    with running([PYTHON, "-m", "airflow", "api-server"], port, folder / "api-server.log", env=environment):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def signed_in(url, user):
    with browser_at(url) as (page, _):
        page.goto("/mlgate")
        page.locator("input[name=username]").fill(user)
        page.locator("input[name=password]").fill(PASSWORD)
        page.locator("[type=submit]").click()
        page.wait_for_url(lambda address: "/auth/" not in address)
        page.goto("/mlgate")
        yield page


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    assert PYTHON.exists(), "Run `make skinny-env` first."
    folder = tmp_path_factory.mktemp("rights")
    with mlflow_server(folder / "mlflow") as mlflow_url, api_server(folder, mlflow_url) as url:
        registry = Registry(mlflow_url)
        for model, dag_id in [("churn", "watch"), ("fraud", "watch_fraud")]:
            project = Project.start(registry, model)
            project.release(task())
            project.gate(project.add(), "hold", actor=task())
            monitor(registry, model, 0, "fail", dag_id, f"A group of {model} is served worse.")
        yield url, registry


def form_for(registry, model):
    [problem] = ProblemStore(registry, model, "main").read().problems.values()
    return {
        "name": model,
        "timeline": "main",
        "key": problem.key,
        "shown": problem.extent,
        "answer": "1d",
        "reason": "!",
    }


def notes(registry, model):
    return [(note.actor.user, note.reason) for note in ProblemStore(registry, model, "main").read().notes.values()]


def post(page, url, fields):
    return page.request.post("/mlgate/acknowledge", form=fields, headers={"Origin": url})


def test_a_user_who_may_read_one_dag_sees_only_its_records_and_cannot_acknowledge(site):
    url, registry = site
    before = notes(registry, "churn")

    with signed_in(url, "reader") as page:
        listing = page.inner_text("main")
        page.get_by_role("link", name="churn", exact=True).click()
        model = page.inner_text("main")
        statuses = {
            (each.model, each.actor.dag_id): page.request.get(f"/mlgate/reports/{each.run_id}").status
            for each in find_reports(registry)
            if each.actor.dag_id
        }
        assert page.locator("form").count() == 0
        assert page.request.get("/mlgate/model?name=fraud").status == 404
        assert [post(page, url, form_for(registry, name)).status for name in ("churn", "fraud")] == [403, 404]

    for text in (listing, model):
        assert "A group of churn is served worse" in text
        assert not any(hidden in text for hidden in ("fraud", "A hold.", "on hold", "DAG release"))
    assert {record for record, status in statuses.items() if status == 200} == {("churn", "watch")}
    assert len(statuses) == 4
    assert notes(registry, "churn") == before


def test_a_user_who_may_edit_the_dag_acknowledges_from_the_page_and_from_no_other_site(site):
    url, registry = site
    fields = "".join(f'<input name="{key}" value="{value}">' for key, value in form_for(registry, "churn").items())
    elsewhere = f"http://127.0.0.1:{free_port()}/"
    forged = f'<form method="post" action="{url}/mlgate/acknowledge">{fields}<button>Win</button></form>'

    with signed_in(url, "editor") as page:
        assert post(page, url, form_for(registry, "fraud")).status == 403
        page.route(elsewhere, lambda route: route.fulfill(content_type="text/html", body=forged))
        page.goto(elsewhere)
        page.get_by_role("button").click()
        expect(page.locator("main")).to_contain_text("did not come from this page")

        page.goto("/mlgate/model?name=churn")
        page.locator("summary", has_text="Acknowledge").click()
        page.get_by_label("Why").fill("<b>A fix</b> ships today.")
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("main")).to_contain_text("editor silenced it until")

    assert (notes(registry, "churn"), notes(registry, "fraud")) == ([("editor", "<b>A fix</b> ships today.")], [])


def test_the_menu_names_the_page_in_full_and_its_form_works_in_airflows_frame(site):
    with signed_in(site[0], "admin") as page:
        page.goto("/")
        page.get_by_role("link", name="Models", exact=True).click()
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="fraud", exact=True).click()
        frame.locator("summary", has_text="Acknowledge").click()
        frame.get_by_label("Why").fill(" ")
        frame.get_by_role("button", name="Acknowledge").click()

        expect(frame.locator("main")).to_contain_text("give a reason")


def test_a_card_in_airflows_frame_can_be_opened_alone_to_print_and_can_be_saved(site):
    with signed_in(site[0], "admin") as page:
        page.goto("/")
        page.get_by_role("link", name="Models", exact=True).click()
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="churn", exact=True).click()
        frame.get_by_role("link", name="v2", exact=True).click()
        with page.context.expect_page() as opened:
            frame.get_by_role("link", name="Open alone").click(modifiers=["Control"])
        alone = opened.value
        expect(alone.get_by_role("heading", level=1)).to_have_text("Evidence on churn version 2")
        sheets = alone.pdf(width="15cm", height="10cm").count(b"/Type /Page\n")
        with alone.expect_download() as saving:
            alone.get_by_role("link", name="Save as a file").click()
        name, saved = saving.value.suggested_filename, saving.value.path().read_text(encoding="utf-8")

    assert sheets > 1
    assert (name, "A hold." in saved, "/mlgate/" in saved) == ("card-churn-v2.html", True, False)
