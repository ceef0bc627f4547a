"""`mlgate demo`: the example DAGs, run on real Airflow and MLflow."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from rich.console import Console

from mlgate.demo.mailbox import open_mailbox
from mlgate.demo.sandbox import close_database, empty_folder, output_to, point_at
from mlgate.demo.serving import choose_addresses, serve
from mlgate.errors import MlgateError


def run_demo(folder: Path, *, keep_serving: bool = False) -> None:
    folder = folder.resolve()
    log = folder / "demo.log"
    empty_folder(folder)
    with open_mailbox() as mailbox, output_to(log) as screen:
        console = Console(file=screen, highlight=False, markup=False)
        point_at(folder, smtp_port=mailbox.port)
        addresses = choose_addresses() if keep_serving else None
        console.print(f"mlgate on Airflow and MLflow. Their logs go to {log}\n", style="dim", soft_wrap=True)
        with console.status("Setting up Airflow and MLflow"):
            with subprocess.Popen([sys.executable, "-m", "airflow", "db", "migrate"]) as migration:
                import mlflow

                mlflow.set_experiment("churn")
            if migration.returncode:
                raise MlgateError(f"Airflow's database could not be set up; {log} says why.")

            from mlgate.demo.story import Story

        try:
            Story(folder / "data", mailbox, console).tell()
        finally:
            close_database()
        if addresses:
            serve(folder, addresses, console)
