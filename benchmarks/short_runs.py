"""`mlgate gate` and `mlgate monitor` on 3,000 rows, beside a process that only imports and makes one call.

python -m benchmarks.short_runs [ROUNDS [FOLDER]]      (a folder keeps the records for the next run)
"""

import compileall
import os
import resource
import subprocess
import sys
import time
from datetime import date, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mlgate
from mlgate.demo.customers import make_customers
from mlgate.registry.connection import Registry
from mlgate.workflows.monitoring.recorded import Monitoring
from mlgate.workflows.promotion.champions import adopt
from mlgate.workflows.starting_policy import starting_policy
from mlgate.workflows.windows import HISTORY
from tests.registry_fixtures import add_version, sqlite_registry
from tests.servers import mlflow_server

ROWS = 3000
FLOOR = "import mlflow, sklearn; mlflow.MlflowClient().get_registered_model('churn')"
FEATURES = ["gender", "contract", "tenure", "monthly_charges", "support_calls"]


def customers(seed, rows=ROWS):
    return make_customers(rows, seed).drop(columns="upgraded")


def fitted(rows):
    encoder = make_column_transformer((OneHotEncoder(), FEATURES[:2]), remainder="passthrough")
    model = make_pipeline(encoder, HistGradientBoostingClassifier(max_depth=3, random_state=0))
    return model.fit(rows[FEATURES], rows["churned"])


def next_window(folder, champion):
    """A day of labelled and scored rows that no run has seen."""
    number = next(number for number in count(10) if not (folder / f"day-{number}.csv").exists())
    rows = customers(number)
    rows.assign(score=champion.predict_proba(rows[FEATURES])[:, 1]).to_csv(folder / f"day-{number}.csv", index=False)
    return folder / f"day-{number}.csv", str(date(2024, 1, 1) + timedelta(number))


def set_up(registry, folder, champion):
    """A champion with as many windows as a run reads."""
    customers(3).to_csv(folder / "test.csv", index=False)
    (folder / "policy.yaml").write_text(starting_policy(folder / "test.csv", target="churned", model="churn"))
    policy = mlgate.load_policy(folder / "policy.yaml")
    add_version(registry, "churn", champion, alias="champion")
    adopt(registry, policy, reference=folder / "test.csv")
    for _ in range(HISTORY + 1):
        Monitoring(registry, policy).run(*next_window(folder, champion))


def timed(registry, folder, *arguments):
    """Wall and CPU seconds. A verdict of `hold` or `fail` takes the same work as a `pass`."""
    settings = {"MLFLOW_TRACKING_URI": registry.address, "MLFLOW_DISABLE_TELEMETRY": "true"}
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    ran = subprocess.run([sys.executable, *arguments], cwd=folder, env=os.environ | settings, capture_output=True)
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert ran.returncode in (0, 1), ran.stderr
    assert not ran.stderr, ran.stderr
    return wall, sum(after[:2]) - sum(before[:2])


def compare(label, registry, folder, rounds):
    champion, candidate = fitted(customers(1, 500)), fitted(customers(2, 10_000))
    if not (folder / "policy.yaml").exists():
        set_up(registry, folder, champion)
    taken = []
    # In turns, so that a slow spell of the machine falls on all alike.
    for _ in range(rounds):
        version, (rows, day) = add_version(registry, "churn", candidate), next_window(folder, champion)
        runs = {
            "imports and one call": ["-c", FLOOR],
            "mlgate gate": ["-m", "mlgate", "gate", "--policy=policy.yaml", "--data=test.csv", f"--version={version}"],
            "mlgate monitor": ["-m", "mlgate", "monitor", rows, "--policy=policy.yaml", f"--window={day}"],
        }
        taken.append([timed(registry, folder, *arguments) for arguments in runs.values()])
    best = np.min(taken, axis=0)
    for name, seconds, ratios in zip(runs, best, best / best[0], strict=True):
        print(f"{label:7}{name:22}{seconds[0]:6.2f} s {ratios[0]:5.2f}x   CPU {seconds[1]:5.2f} s {ratios[1]:5.2f}x")


def main(rounds, folder):
    # An installed package has its bytecode, and a checkout may not.
    compileall.compile_dir(Path(mlgate.__file__).parent, quiet=1)
    compare("SQLite", sqlite_registry(folder / "direct"), folder / "direct", rounds)
    with mlflow_server(folder / "served") as url:
        compare("server", Registry(url), folder / "served", rounds)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 5, Path(sys.argv[2] if sys.argv[2:] else scratch).absolute())
