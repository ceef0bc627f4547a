"""Time every check on tables of several sizes and shapes, then each stage's command and operator, then the peers.

Through Python, a figure leaves out imports, and memory is the rise of the peak. Commands and operators are timed as
whole processes. It exits with 1 if a job ends in an error, or grows faster than its rows.
"""

import argparse
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from benchmarks.everything.inputs import SHAPES, Inputs
from benchmarks.everything.jobs import EXTRAS, IMPORTS, in_a_new_process, measure
from benchmarks.everything.routes import run_route
from mlgate.policy.catalogue import built_in_checks

STAGES = ("data", "gate", "monitor")
"""A rollout has no checks of its own."""
ROUTES = ["python", "command", "operator", "peers"]
PEERS = [
    ["startup"],
    ["short_runs"],
    ["validation"],
    ["validation", "csv"],
    ["gate_speed"],
    ["fairness_speed", "fairlearn"],
    ["drift_speed", "peers"],
]
SMALL, MEDIUM, LARGE = 1000, 100_000, 1_000_000
MAX_GROWTH = 15
"""For ten times the rows. Sorting takes 12 times as long, and the rest is for caches and noise."""
NOISE = {"cpu": 0.05, "megabytes": 30}
"""Smaller figures than these are too rough to divide by."""


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.everything", description=__doc__)
    names = sorted({"explain", "profile", *STAGES, *(name for stage in STAGES for name in built_in_checks(stage))})
    parser.add_argument("--checks", nargs="+", choices=names, default=names, metavar="NAME", help="checks or stages")
    parser.add_argument("--rows", nargs="+", type=int, help="by default three sizes of `plain`, and one of the rest")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    return parser.parse_args()


def choose_jobs(wanted):
    """As (stage, name)."""
    checks = [(stage, name) for stage in STAGES for name in sorted(built_in_checks(stage))]
    entries = Inputs(SHAPES["plain"], 0, Path()).entries()
    if missing := [f"{stage} {name}" for stage, name in checks if name not in entries[stage]]:
        sys.exit(f"These checks need an entry in benchmarks/everything/inputs.py: {', '.join(missing)}.")
    jobs = []
    for stage, name in [("", "profile"), *checks, ("", "explain")]:
        if stage in wanted or name in wanted:
            if name in EXTRAS and not find_spec(EXTRAS[name]):
                print(f"Skipped {name}, which needs {EXTRAS[name]}.")
            else:
                jobs.append((stage, name))
    needs_profile = any(stage == "monitor" for stage, _ in jobs)
    return list(dict.fromkeys([("", "profile")] * needs_profile + jobs))


def run_table(inputs, jobs, routes, home):
    """Each job's label with its cost, after that of reading the test rows."""
    in_a_new_process(inputs.write)
    yield "read", in_a_new_process(measure, inputs, "", "read")
    jobs = [(stage, name) for stage, name in jobs if name != "bias" or inputs.shape.classes == 2]
    for stage, name in jobs if "python" in routes else ():
        yield f"{stage} {name}".strip(), in_a_new_process(measure, inputs, stage, name)
    # Checks that need an extra also need another model or the reference's rows.
    checks = [(stage, name) for stage, name in jobs if stage and name not in EXTRAS]
    for route in ("command", "operator"):
        if route in routes and checks:
            for stage, cost in run_route(route, inputs, checks, home):
                yield f"{route}: {stage}", cost


def run_tables(arguments, jobs, home):
    costs = {}
    for shape in arguments.shapes:
        for rows in arguments.rows or ([SMALL, MEDIUM, LARGE] if shape == "plain" else [MEDIUM]):
            routes = set(arguments.routes) - {"peers"}
            if not arguments.rows and rows == MEDIUM:
                routes &= {"python"}
            if not routes:
                continue
            inputs = Inputs(SHAPES[shape], rows, home / f"{shape}-{rows}")
            inputs.folder.mkdir()
            print(f"\n{f'{shape}, {rows:,} rows':32}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}{'CPU / read':>12}")
            for label, cost in run_table(inputs, jobs, routes, home):
                costs[shape, rows, label] = cost
                ratio = cost.cpu / costs[shape, rows, "read"].cpu
                figures = f"{cost.wall:8.2f}{cost.cpu:8.2f}{cost.megabytes:9,.0f}{ratio:12,.1f}"
                print(f"{label:32}{figures}  {cost.problem}".rstrip(), flush=True)
            shutil.rmtree(inputs.folder)
    return costs


def complaints(costs):
    for (shape, rows, label), cost in costs.items():
        if cost.problem:
            yield f"{label} ended in an error on {shape}, {rows:,} rows."
        if rows == LARGE and (smaller := costs.get((shape, MEDIUM, label))):
            for figure, noise in NOISE.items():
                growth = getattr(cost, figure) / max(getattr(smaller, figure), noise)
                if growth > MAX_GROWTH:
                    yield f"{label} on {shape}: {figure} grew {growth:.0f} times for 10 times the rows."


def main():
    arguments = parse_arguments()
    jobs = choose_jobs(arguments.checks)
    multiprocessing.set_forkserver_preload([*IMPORTS, *(EXTRAS[name] for _, name in jobs if name in EXTRAS)])
    with tempfile.TemporaryDirectory() as home:
        found = list(complaints(run_tables(arguments, jobs, Path(home))))
    for name, *options in PEERS if "peers" in arguments.routes else ():
        print(f"\nbenchmarks.{name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=False).returncode:
            found.append(f"benchmarks.{name} ended in an error.")
    print("", *found or ["Nothing ended in an error, and nothing was seen to grow faster than its rows."], sep="\n")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
