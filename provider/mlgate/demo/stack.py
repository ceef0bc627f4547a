"""Airflow's four components and MLflow as plain processes. docker-compose.yml has the same commands and settings."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from mlgate.errors import MlgateError

COMMANDS = {
    "mlflow": ["mlflow", "server"],
    "api-server": ["airflow", "api-server"],
    # Airflow would serve logs on every interface, and the API server can read them from the folder.
    "scheduler": ["airflow", "scheduler", "--skip-serve-logs"],
    "dag-processor": ["airflow", "dag-processor"],
    "triggerer": ["airflow", "triggerer", "--skip-serve-logs"],
}
SETTINGS = {
    "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
    "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    "AIRFLOW__CORE__PARALLELISM": "2",
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_WORKERS": "1",
}
START_SECONDS = 600
STOP_SECONDS = 15


def on_loopback(airflow_port: int, mlflow_port: int) -> dict[str, str]:
    """The settings that say where the servers listen, and how they find each other."""
    return {
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(airflow_port),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{airflow_port}",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{airflow_port}/execution/",
        "MLFLOW_HOST": "127.0.0.1",
        "MLFLOW_PORT": str(mlflow_port),
        "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{mlflow_port}",
    }


@dataclass
class Stack:
    airflow_url: str
    mlflow_url: str
    logs: Path
    processes: dict[str, subprocess.Popen[bytes]]

    def require_running(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise MlgateError(f"The {name} process has stopped; {self.logs / name}.log says why.")

    def is_healthy(self) -> bool:
        with suppress(httpx.HTTPError), httpx.Client(trust_env=False) as client:
            client.get(f"{self.mlflow_url}/health").raise_for_status()
            health = client.get(f"{self.airflow_url}/api/v2/monitor/health").raise_for_status().json()
            return all(health[part]["status"] == "healthy" for part in ("scheduler", "dag_processor", "triggerer"))
        return False


@contextmanager
def running(environment: Mapping[str, str], logs: Path, airflow_python: str = sys.executable) -> Iterator[Stack]:
    """Start everything on a migrated database, wait until it is healthy, and stop it all when the block ends."""
    logs.mkdir(parents=True, exist_ok=True)
    stack = Stack(environment["AIRFLOW__API__BASE_URL"], environment["MLFLOW_TRACKING_URI"], logs, {})
    try:
        for name, command in COMMANDS.items():
            with (logs / f"{name}.log").open("ab") as log:
                # In a session of its own, a server does not hear Ctrl-C, and so is stopped once, with its children.
                stack.processes[name] = subprocess.Popen(
                    [airflow_python if command[0] == "airflow" else sys.executable, "-m", *command],
                    env={**environment, **SETTINGS},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        deadline = time.monotonic() + START_SECONDS
        while not stack.is_healthy():
            stack.require_running()
            if time.monotonic() > deadline:
                raise MlgateError(f"Airflow and MLflow did not start in {START_SECONDS} s; their logs are in {logs}.")
            time.sleep(1)
        yield stack
    finally:
        _stop(stack)


def _stop(stack: Stack) -> None:
    family = []
    for process in stack.processes.values():
        with suppress(psutil.NoSuchProcess):
            if process.poll() is None:
                family += [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                parent.terminate()
    try:
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline and any(process.poll() is None for process in stack.processes.values()):
            time.sleep(0.1)
    finally:
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
