"""`mlgate demo --serve`: Airflow and MLflow on loopback, with the demo's history."""

from __future__ import annotations

import json
import os
import secrets
import signal
import time
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from mlgate.demo.ports import free_port
from mlgate.demo.stack import on_loopback, running

USER = "admin"


def choose_addresses() -> dict[str, str]:
    """Call this before the story, whose tasks write Airflow's address into their links."""
    addresses = on_loopback(free_port(8080), free_port(5000))
    os.environ["AIRFLOW__API__BASE_URL"] = addresses["AIRFLOW__API__BASE_URL"]
    return addresses


def serve(folder: Path, addresses: dict[str, str], console: Console) -> None:
    """Serve the databases that this process's environment names, until Ctrl-C."""
    password, passwords = secrets.token_urlsafe(12), folder / "passwords.json"
    passwords.touch(0o600)
    passwords.write_text(json.dumps({USER: password}))
    own = {
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
        "MLFLOW_BACKEND_STORE_URI": os.environ["MLFLOW_TRACKING_URI"],
    }
    # A closed terminal must not leave the servers behind either.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)

    console.print("\nStarting Airflow and MLflow.", style="dim")
    with suppress(KeyboardInterrupt), running(os.environ | addresses | own, folder / "logs") as stack:
        console.print(f"Models         {stack.airflow_url}/plugin/model-quality", style="bold", soft_wrap=True)
        console.print(f"Airflow        {stack.airflow_url}")
        console.print(f"Login          {USER} / {password}")
        console.print(f"MLflow         {stack.mlflow_url}")
        console.print("Ctrl-C stops everything.", style="dim")
        while True:
            stack.require_running()
            time.sleep(1)
