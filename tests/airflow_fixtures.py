"""A real Airflow on SQLite, whose DAGs run in the test's own process."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pytest

from mlgate.demo.mailbox import open_mailbox
from mlgate.demo.sandbox import close_database

ROOT = Path(__file__).parent.parent
DAG_FOLDERS = {"tests": ROOT / "tests" / "airflow" / "dags", "examples": ROOT / "dags"}
_HOME = tempfile.TemporaryDirectory(prefix="mlgate-airflow-", ignore_cleanup_errors=True)


def pytest_configure():
    # Airflow reads its settings when it is first imported, which collecting the tests may do.
    for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
        del os.environ[name]
    bundle = "airflow.dag_processing.bundles.local.LocalDagBundle"
    bundles = [{"name": name, "classpath": bundle, "kwargs": {"path": str(path)}} for name, path in DAG_FOLDERS.items()]
    os.environ.update(
        AIRFLOW_HOME=_HOME.name,
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST=json.dumps(bundles),
    )
    sys.path.extend(map(str, DAG_FOLDERS.values()))


@dataclass
class Run:
    """A finished DAG run. A mapped task goes by `task_id[index]`."""

    run_id: str
    states: dict
    tries: dict
    xcoms: dict
    events: list
    """The asset events that it emitted, as (asset name, extra)."""

    def returned(self, task):
        return self.xcoms[task, "return_value"]


@pytest.fixture(scope="session")
def run_dag():
    """`run_dag("file")` or `run_dag("file.name")` runs a DAG of the tests or the examples, with these params."""
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True, capture_output=True)

    def run_dag(where, logical_date=None, **params):
        module, _, name = where.partition(".")
        dag = getattr(import_module(module), name or "dag")
        params = {key: str(value) if isinstance(value, Path) else value for key, value in params.items()}
        return _read_back(dag.test(logical_date=logical_date, run_conf=params))

    yield run_dag

    close_database()


def _read_back(dag_run):
    from airflow.models.asset import AssetEvent
    from airflow.models.xcom import XComModel
    from airflow.utils.session import create_session
    from sqlalchemy import select

    def named(row):
        return row.task_id if row.map_index < 0 else f"{row.task_id}[{row.map_index}]"

    with create_session() as session:
        tasks = dag_run.get_task_instances(session=session)
        xcoms = session.scalars(XComModel.get_many(run_id=dag_run.run_id, dag_ids=dag_run.dag_id))
        events = session.scalars(
            select(AssetEvent).filter_by(source_dag_id=dag_run.dag_id, source_run_id=dag_run.run_id)
        )
        return Run(
            run_id=dag_run.run_id,
            states={named(task): task.state for task in tasks},
            tries={named(task): task.try_number for task in tasks},
            xcoms={(named(xcom), xcom.key): xcom.value for xcom in xcoms},
            events=[(event.asset.name, event.extra) for event in events],
        )


@pytest.fixture
def mailbox(monkeypatch):
    """A mail server behind Airflow's default SMTP connection."""
    with open_mailbox() as mailbox:
        extra = {"disable_ssl": True, "disable_tls": True}
        connection = {"conn_type": "smtp", "host": "127.0.0.1", "port": mailbox.port, "extra": extra}
        monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", json.dumps(connection))
        yield mailbox
