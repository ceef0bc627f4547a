"""The list of 100 models with 2,000 windows, from an MLflow server on SQLite.

python -m benchmarks.status [FOLDER]      (a folder keeps the records for the next run)
"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.pages import show
from mlgate.judge import Finding
from mlgate.registry.connection import Registry
from mlgate.registry.latest import note_validation
from mlgate.registry.runs import save_report
from mlgate.workflows.status import statuses
from tests.registry.fleet import counting, monitor, report
from tests.registry.project import Project, task
from tests.registry_fixtures import sqlite_registry
from tests.servers import mlflow_server
from tests.ui.unguarded import client_of

MODELS, WINDOWS = 100, 20


def record(registry, number):
    """Two releases and a validation. Of every ten, one has an alert, one a version on hold, and one a moved alias."""
    project = Project.start(registry, name := f"model-{number:03}")
    for _ in range(2):
        project.release(task())
    checked = report(name, "data", Finding(check="range", status="pass", message="In range."))
    note_validation(registry, checked, save_report(registry, checked, actor := task()), actor)
    for days_ago in reversed(range(WINDOWS)):
        monitor(registry, name, days_ago, "fail" if number % 10 == 0 and days_ago < 3 else "pass")
    if number % 10 in (1, 2):
        project.gate(project.add(), "hold" if number % 10 == 1 else "fail", actor=task())
    if number % 10 == 2:
        project.move_by_hand(3)


def main(folder):
    direct = sqlite_registry(folder)
    for number in range(len(direct.every_model(bool)), MODELS):
        record(direct, number)
    with mlflow_server(folder, direct.address) as url:
        registry, calls = counting(Registry(url))
        print(f"{dict(Counter(status.state for status in statuses(registry)))}: {len(calls)} calls")
        show(client_of(lambda: Registry(url), {task().dag_id}), "The list of models", "")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
