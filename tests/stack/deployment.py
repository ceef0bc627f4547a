"""What docker-compose.yml describes, as plain processes on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import httpx
import psycopg2
from ruamel.yaml import YAML

from mlgate.demo.mailbox import Mailbox, open_mailbox
from mlgate.demo.stack import SETTINGS, Stack, on_loopback, running
from tests.servers import free_port, postgres

ROOT = Path(__file__).parents[2]
COMPOSE = YAML(typ="safe").load(ROOT / "docker-compose.yml")
WAIT_SECONDS = 600
FAB = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"


def places(folder, database, smtp_port):
    """The settings that differ from the containers', all of which say where something is."""
    smtp = COMPOSE["x-service"]["environment"]["AIRFLOW_CONN_SMTP_DEFAULT"]
    return on_loopback(free_port(), free_port()) | {
        "AIRFLOW_HOME": f"{folder}/airflow",
        "AIRFLOW__CORE__DAGS_FOLDER": f"{folder}/dags",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
        "AIRFLOW_CONN_SMTP_DEFAULT": smtp.replace("mail:8025", f"127.0.0.1:{smtp_port}"),
        "CHURN_DATA": f"{folder}/data",
        "MLFLOW_ARTIFACTS_DESTINATION": f"{folder}/artifacts",
        "MLFLOW_BACKEND_STORE_URI": database.removesuffix("postgres") + "mlflow",
    }


def run(command, environment, python=sys.executable):
    program = [python] if command[0] == "python" else [python, "-m", command[0]]
    done = subprocess.run([*program, *command[1:]], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


@dataclass
class Deployment:
    stack: Stack
    folder: Path
    environment: dict
    mailbox: Mailbox
    password: str

    def __post_init__(self):
        self.client = httpx.Client(base_url=self.stack.airflow_url, timeout=120, trust_env=False)
        token = self.client.post("/auth/token", json={"username": "admin", "password": self.password})
        self.client.headers["Authorization"] = f"Bearer {token.json()['access_token']}"

    def api(self, path, method="GET", **body):
        response = self.client.request(method, f"/api/v2/{path}", json=body or None)
        assert response.is_success, response.text
        return response.json()

    def wait_for(self, what, find):
        deadline = time.monotonic() + WAIT_SECONDS
        while not (found := find()):
            self.stack.require_running()
            assert time.monotonic() < deadline, f"Still waiting for {what}; the logs are in {self.folder}."
            time.sleep(1)
        return found

    def unpause(self, dag_id):
        self.wait_for(f"{dag_id} to be parsed", lambda: self.client.get(f"/api/v2/dags/{dag_id}").is_success)
        self.api(f"dags/{dag_id}", "PATCH", is_paused=False)

    def run_number(self, dag_id, number):
        runs = self.wait_for(
            f"run {number} of {dag_id}",
            lambda: self.api(f"dags/{dag_id}/dagRuns?order_by=id")["dag_runs"][number - 1 :],
        )
        return runs[0]

    def has_ended(self, run):
        return self.api(path_of(run))["state"] in ("success", "failed")

    def finished(self, run):
        """The states of a run's tasks, once it has ended."""
        path = path_of(run)
        self.wait_for(f"{path} to end", lambda: self.has_ended(run))
        return {task["task_id"]: task["state"] for task in self.api(f"{path}/taskInstances")["task_instances"]}


def path_of(run):
    return f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}"


@contextmanager
def deployed(folder, settings=None, airflow_python=sys.executable):
    """With the DAGs that are in the folder's `dags`."""
    with postgres(folder) as database, open_mailbox() as mailbox:
        connection = psycopg2.connect(database.replace("+psycopg2", ""))
        connection.autocommit = True
        connection.cursor().execute(COMPOSE["configs"]["databases"]["content"])
        connection.close()

        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "MLFLOW", "MLGATE"))
        }
        environment = inherited | SETTINGS | places(folder, database, mailbox.port) | (settings or {})
        run(COMPOSE["services"]["migrate"]["command"], environment, airflow_python)
        password = None
        if environment.get("AIRFLOW__CORE__AUTH_MANAGER") == FAB:
            password = uuid4().hex
            user = f"-u admin -p {password} -r Admin -f Ad -l Min -e admin@example.com"
            run(["airflow", "users", "create", *user.split()], environment, airflow_python)
        with running(environment, folder / "logs", airflow_python) as stack:
            generated = folder / "airflow" / "simple_auth_manager_passwords.json.generated"
            password = password or json.loads(generated.read_text())["admin"]
            yield Deployment(stack, folder, environment, mailbox, password)
