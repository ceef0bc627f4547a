"""An Airflow and an MLflow of their own, on SQLite in one folder."""

from __future__ import annotations

import asyncio
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from mlgate.errors import UsageError

DAGS = (Path(__file__).parent / "dags").resolve()
_MARK = ".mlgate-demo"


def empty_folder(folder: Path) -> None:
    """Only a folder that the demo made is ever emptied."""
    if (folder / _MARK).exists():
        shutil.rmtree(folder)
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} holds files that are not the demo's; choose another with --folder.")
    (folder / "data").mkdir(parents=True)
    (folder / _MARK).touch()


def point_at(folder: Path, *, smtp_port: int) -> None:
    """Set this process's environment, before Airflow is imported, so that no server of the user's is touched."""
    for name in [name for name in os.environ if name.startswith(("AIRFLOW", "MLFLOW_", "MLGATE_"))]:
        if not name.endswith(("_TELEMETRY", "_PROGRESS_BAR")):
            del os.environ[name]
    smtp = {"host": "127.0.0.1", "port": smtp_port, "extra": {"disable_ssl": True, "disable_tls": True}}
    os.environ.update(
        AIRFLOW_HOME=str(folder / "airflow"),
        AIRFLOW__CORE__DAGS_FOLDER=str(DAGS),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        AIRFLOW_CONN_SMTP_DEFAULT=json.dumps({"conn_type": "smtp", **smtp}),
        CHURN_DATA=str(folder / "data"),
        MLFLOW_TRACKING_URI=f"sqlite:///{folder / 'mlflow.db'}",
    )
    # MLflow keeps artifacts under the working folder, and a DAG file finds its neighbours on the path.
    os.chdir(folder)
    sys.path.append(str(DAGS))


@contextmanager
def output_to(log: Path) -> Iterator[TextIO]:
    """Send all that this process and its children print to a file. Gives the real standard output."""
    real = [os.dup(1), os.dup(2)]
    with log.open("a") as file, os.fdopen(os.dup(1), "w", encoding="utf-8") as screen:
        try:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
            yield screen
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os.dup2(real[0], 1)
            os.dup2(real[1], 2)


def close_database() -> None:
    """Left to Airflow, these connections are closed outside an event loop, with a page of tracebacks."""
    from airflow import settings

    if settings.async_engine:
        asyncio.run(settings.async_engine.dispose())
