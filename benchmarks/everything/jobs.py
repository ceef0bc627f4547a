"""What `benchmarks.everything` times through Python, each job in a process that has only its imports behind it."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple

import polars as pl

import mlgate

EXTRAS = {"coverage": "torch", "energy": "codecarbon", "evidently": "evidently", "explain": "shap"}
IMPORTS = [
    *(f"mlgate.workflows.{name}" for name in ("validate", "gate", "monitor", "explain")),
    *(f"sklearn.{name}" for name in ("compose", "discriminant_analysis", "ensemble", "pipeline")),
    *("pandas", "pyarrow.compute", "scipy.stats", "benchmarks.everything.jobs"),
]
_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    problem: str = ""

    @classmethod
    def of(cls, started, usage, before=None, problem=""):
        cpu = usage.ru_utime + usage.ru_stime - (before.ru_utime + before.ru_stime if before else 0)
        peak = usage.ru_maxrss - (before.ru_maxrss if before else 0)
        return cls(time.perf_counter() - started, cpu, peak / _MEGABYTE, problem)


def in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def measure(inputs, stage, name):
    job = prepare(inputs, stage, name)
    before, started = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
    result = job()
    errors = (finding.message for finding in getattr(result, "findings", ()) if finding.status == "error")
    return Cost.of(started, resource.getrusage(resource.RUSAGE_SELF), before, next(errors, ""))


def prepare(inputs, stage, name):
    if name == "read":
        return partial(getattr(pl, f"read_{inputs.shape.format}"), inputs.test)
    if name == "profile":
        policy = inputs.policy(("monitor", check) for check in inputs.entries()["monitor"])
        return lambda: mlgate.profile(inputs.train, policy).save(inputs.folder / "profile")
    candidate, champion = inputs.models()
    if name == "explain":
        return partial(mlgate.explain, candidate, inputs.roles, inputs.test, rows=[0])

    policy = inputs.policy([(stage, name)])
    if stage == "data":
        return partial(mlgate.validate, inputs.test, policy)
    if stage == "monitor":
        reference = inputs.train if name == "evidently" else inputs.folder / "profile"
        return partial(mlgate.monitor, inputs.test, policy, reference, champion_since=datetime.now(UTC))
    if name == "coverage":
        return partial(mlgate.gate, _network(inputs.shape), policy | {"features": inputs.numbers}, inputs.test)
    # Naming the family leaves out the search for overlap that a gate adds when it is given training rows.
    family = mlgate.load_policy(policy).gate[0].family
    return partial(mlgate.gate, candidate, policy, inputs.test, champion, inputs.train, only=[family])


def _network(shape):
    from torch import nn

    return nn.Sequential(nn.Linear(shape.numbers, 64), nn.ReLU(), nn.Linear(64, shape.classes))
