"""The ledger on real servers: races, kills, random histories, and what a long ledger costs.

python -m benchmarks.ledger [races] [kills] [histories] [length]
"""

import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

from mlgate.registry.connection import Registry
from mlgate.registry.ledger import Ledger
from tests.registry.machine import Machine
from tests.registry.project import Project
from tests.registry.races import RACERS, kill_between_all_writes, race_has_one_winner
from tests.registry_fixtures import sqlite_registry
from tests.servers import mlflow_server, postgres, sqlite_store

RACES = 20
HISTORIES, STEPS = 20, 100
ENTRIES = 5000
RELEASES = 25
"""Enough to time a promotion at every depth of a page."""


def races(served, direct):
    """Every other race is a model's very first promotion."""
    won = sum(race_has_one_winner(Project.start(served, f"raced-{number // 2}")) for number in range(RACES))
    return f"{won} of {RACES} races of {RACERS} processes had exactly one winner"


def kills(served, direct):
    plain = kill_between_all_writes(served, "killed", gates=1)
    with patch("mlgate.registry.ledger.PAGE_SIZE", 4):
        turning = kill_between_all_writes(served, "killed-turning", gates=2)
    return f"killed before each of {plain} writes, and of {turning} when a page is full: each retry completed it"


def length(served, direct):
    long = Project.start(served, "long", versions=50)
    long.release()
    ledger = Ledger(direct, "long")
    entries = ledger.read()
    while len(entries) < ENTRIES:
        changes = {"action": "reject", "version": len(entries) // 100 + 1, "fingerprint": f"data-{len(entries) // 5}"}
        entries.append(ledger.append(entries[1].model_copy(update=changes), after=entries))

    seconds = {"short": [], "long": []}
    for number in range(RELEASES):
        short = Project.start(served, f"short-{number}")
        short.add(alias="champion")
        short.gate(short.add(), "fail")
        for name, project in {"short": short, "long": long}.items():
            version = project.add()
            project.gate(version, data=f"fresh-{number}")
            seconds[name].append(timed(project.promote, version))
    return (
        f"a promotion takes {median(seconds['short']) * 1000:.0f} ms with 5 entries"
        f" and {median(seconds['long']) * 1000:.0f} ms with {ENTRIES:,}, where recording a gate takes"
        f" {timed(long.gate, long.add()):.2f} s, the history {timed(long.history):.2f} s"
        f" and a rollback {timed(long.rollback):.2f} s"
    )


def histories(folder):
    registry = sqlite_registry(folder)
    with patch("mlgate.registry.alias.PATIENCE_SECONDS", 0), patch("mlgate.registry.ledger.PAGE_SIZE", 10):
        runs = (Machine(Project.start(registry, f"model-{seed}"), seed).run(STEPS) for seed in range(HISTORIES))
        return f"{HISTORIES} histories of {STEPS} steps kept to the contract: {dict(sum(runs, Counter()))}"


def timed(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def main(wanted):
    subjects = [subject for subject in (races, kills, length) if not wanted or subject.__name__ in wanted]
    with TemporaryDirectory() as scratch:
        if not wanted or "histories" in wanted:
            print(histories(Path(scratch, "histories")), flush=True)
        for name in ("SQLite", "PostgreSQL") if subjects else ():
            with ExitStack() as servers:
                folder = Path(scratch, name)
                database = sqlite_store(folder) if name == "SQLite" else servers.enter_context(postgres(folder))
                served = Registry(servers.enter_context(mlflow_server(folder, database)))
                for subject in subjects:
                    print(f"{name}: {subject(served, Registry(database))}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
