"""`python=`: the work is done in another interpreter."""

import json
import logging
import os
import subprocess
import sys
import threading
from datetime import timedelta
from importlib.metadata import version
from types import SimpleNamespace

import boto3
import pandas as pd
import psutil
import psycopg2
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from mlgate.airflow import ValidateDataOperator
from mlgate.airflow.sources import login_for
from mlgate.errors import AbsentError, MlgateError, PolicyError, UnreachableError, UsageError
from mlgate.jobs.checking import Validate
from mlgate.jobs.interpreter import Interpreter
from mlgate.jobs.job import Connections, Source
from mlgate.jobs.messages import Request
from mlgate.registry.access import Access
from mlgate.registry.connection import Registry
from tests.servers import postgres, wait_until

SECRET = "s3/cr@3t#"
POSITIVE = {"data": [{"check": "range", "column": "fee", "min": 0}]}
THEIRS = """
import logging, os, pathlib, subprocess, sys, time
from mlgate.jobs.job import Job

class Misbehave(Job[int]):
    how: str
    note: str = ""

    def run(self, connections) -> int:
        logging.getLogger("mlgate.theirs").warning("100% at work")
        if self.how == "raise":
            raise KeyError(self.note)
        if self.how == "die":
            os._exit(3)
        if self.how == "hang":
            helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
            pathlib.Path(self.note).write_text(f"{os.getpid()} {helper.pid}")
            time.sleep(300)
        return os.getpid()
"""


@pytest.fixture
def theirs(tmp_path, monkeypatch):
    """A Job that both interpreters can import."""
    (tmp_path / "theirs.py").write_text(THEIRS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return __import__("theirs").Misbehave


def validate(data, policy=POSITIVE, python=sys.executable, **options):
    """What the task pushed."""
    pushed = {}
    ti = SimpleNamespace(dag_id="dag", run_id="run", task_id="validate", map_index=-1, xcom_push=pushed.__setitem__)
    task = ValidateDataOperator(task_id="v", policy=policy, data=data, if_not_passed="record", python=python, **options)
    task.execute({"ti": ti, "dag_run": None})
    return pushed


def figures(pushed):
    (finding,) = json.loads(pushed["mlgate_report"])["findings"]
    return pushed["return_value"]["rows"], finding["value"]


def have_ended(note):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(is_running(int(pid)) for pid in note.read_text().split())


def test_a_task_leaves_the_same_xcoms_and_no_process(tmp_path):
    (data := tmp_path / "fees.csv").write_text("fee\n20\n-1\n35\n")
    here, before = validate(data, python=None), psutil.Process().children()

    there = validate(data)

    assert figures(there) == (3, 1)
    assert there | {"mlgate_report": ""} == here | {"mlgate_report": ""}
    assert set(psutil.Process().children()) <= set(before)


def test_one_process_runs_every_job_streams_its_log_and_keeps_the_kind_of_each_error(theirs, tmp_path):
    logged = []
    interpreter = Interpreter(sys.executable, lambda *line: logged.append(line))

    def run(job):
        return interpreter.run(job, Connections())

    first = run(theirs(how="well"))
    wait_until(lambda: (logging.WARNING, "100% at work") in logged)
    with pytest.raises(PolicyError, match="no `data:` checks"):
        run(Validate(policy={}, data="rows.csv"))
    with pytest.raises(PolicyError, match="expirs"):
        run(Validate(policy={"promotion": {"expirs": timedelta(days=1)}}, data="rows.csv"))
    with pytest.raises(AbsentError, match="There is no file"):
        run(Validate(policy=POSITIVE, data=tmp_path / "gone.csv"))
    with pytest.raises(UsageError, match="give data as a location"):
        run(Validate(policy=POSITIVE, data=pd.DataFrame({"fee": [1]})))
    with pytest.raises(MlgateError, match=r"^The task raised KeyError\. Its message is left out"):
        run(theirs(how="raise", note=SECRET))
    assert run(theirs(how="well")) == first != os.getpid()
    with pytest.raises(UnreachableError, match="ended with status 3"):
        run(theirs(how="die"))
    interpreter.close()

    assert ("theirs.py" in str(logged), SECRET in str(logged)) == (True, False)


def test_a_task_that_is_told_to_stop_stops_all_that_it_started(theirs, tmp_path):
    task, note = ValidateDataOperator(task_id="v", policy={}, data="", python=sys.executable), tmp_path / "pids"
    threading.Thread(target=lambda: (wait_until(note.exists), task.on_kill()), daemon=True).start()

    with pytest.raises(UnreachableError, match="before its work was done"), task.working():
        task.perform(theirs(how="hang", note=str(note)), with_mlflow=False)

    wait_until(lambda: have_ended(note))


def test_the_work_ends_when_its_task_is_killed_outright(theirs, tmp_path):
    note = tmp_path / "pids"
    script = f"""
import sys, theirs
from mlgate.jobs.interpreter import Connections, Interpreter
Interpreter(sys.executable, print).run(theirs.Misbehave(how="hang", note="{note}"), Connections())
"""
    with subprocess.Popen([sys.executable, "-c", script]) as task:
        wait_until(lambda: note.exists() and note.read_text())
        assert not have_ended(note)
        task.kill()

    wait_until(lambda: have_ended(note))


def test_an_interpreter_that_does_not_suit_is_one_sentence_and_no_retry(tmp_path):
    def refusal(python):
        with pytest.raises(AirflowFailException) as raised:
            validate("rows.csv", python=python)
        return str(raised.value).removeprefix(f"`python` is {python}, which ")

    def wrapper(name, command):
        (script := tmp_path / name).write_text(f'#!/bin/sh\n{command} "$@"\n')
        script.chmod(0o755)
        return script

    (info := tmp_path / "airflow_provider_mlgate-9.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: airflow-provider-mlgate\nVersion: 9.0\n")
    newer = wrapper("newer", f"PYTHONPATH={tmp_path}:$PYTHONPATH exec {sys.executable}")
    bare, ours = wrapper("bare", f"exec {sys.executable} -I -S"), version("airflow-provider-mlgate")

    assert refusal(tmp_path / "gone") == "cannot be run: No such file or directory."
    assert refusal(bare) == f"cannot run mlgate; install airflow-provider-mlgate {ours} in it."
    assert refusal(newer) == f"has mlgate 9.0, but Airflow has {ours}; install one version in both."


def test_a_check_that_only_the_other_interpreter_has_does_not_stop_the_task():
    policy = {"model": "churn", "time": "at", "data": [{"check": "only.there.Check"}]}

    rules = ValidateDataOperator(task_id="v", policy=policy, data="", python=sys.executable).rules

    assert (rules.model, rules.time) == ("churn", "at")


def test_two_registries_arrive_each_with_its_own_credentials():
    production = Registry("http://127.0.0.1:1", access=Access(token=SECRET), experiment="ours")
    development = Registry("http://dev:other@127.0.0.1:2")
    sent = Request.of(Validate(policy={}, data="rows.csv"), Connections(production, source=development))

    arrived = Request.model_validate_json(sent.model_dump_json()).connections()

    assert (arrived.registry.service, arrived.source.service) == (production.service, development.service)
    assert (arrived.registry.experiment, SECRET in repr(sent)) == ("ours", False)


def test_a_store_is_read_with_its_connections_keys(bucket, aws_url, monkeypatch):
    s3 = boto3.Session("key", SECRET, region_name="us-east-1").client("s3", endpoint_url=aws_url)
    s3.put_object(Bucket=bucket, Key="fees.csv", Body=b"fee\n20\n-1\n")
    lake = {"conn_type": "aws", "login": "key", "password": SECRET, "extra": {"endpoint_url": aws_url}}
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps(lake))

    assert figures(validate(f"s3://{bucket}/fees.csv", data_conn_id="lake")) == (2, 1)


@pytest.mark.slow
def test_a_database_is_read_with_its_connections_settings(tmp_path, monkeypatch):
    def connect_with(**extra):
        fields = {"host": "127.0.0.1", "port": port, "login": "postgres", "password": SECRET, "schema": "postgres"}
        monkeypatch.setenv("AIRFLOW_CONN_DB", json.dumps({"conn_type": "postgres", "extra": extra, **fields}))

    with postgres(tmp_path) as url:
        database = psycopg2.connect(url.replace("+psycopg2", ""))
        database.cursor().execute("CREATE TABLE fees AS SELECT * FROM (VALUES (20), (-1)) given (fee); COMMIT")
        port = database.info.port
        database.close()

        connect_with(sslmode="disable")
        assert figures(validate("fees", data_conn_id="db")) == (2, 1)
        connect_with(sslmode="require")
        with pytest.raises(UnreachableError, match="could not be encrypted"):
            validate("fees", data_conn_id="db")


@pytest.mark.parametrize(
    ("location", "connection"),
    [
        ("fees", {"conn_type": "postgres", "extra": {"iam": True}}),
        ("shop.fees", {"conn_type": "gcpbigquery"}),
        ("gs://lake/fees.csv", {"conn_type": "google_cloud_platform"}),
    ],
)
def test_a_connection_that_needs_its_hook_is_refused(location, connection, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_THEIRS", json.dumps(connection))

    with pytest.raises(UsageError, match="'theirs' works only through Airflow's own hook"):
        login_for(Source(location=location, connection="theirs"), portable=True)
