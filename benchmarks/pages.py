"""The pages of one model with 2,000 hourly windows of 20 features, from an MLflow server on SQLite.

python -m benchmarks.pages
"""

import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import cycle
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

import mlgate
from mlgate.registry.connection import Registry
from mlgate.registry.digest import REFRESH_EVERY, as_tags, refresh_digest
from mlgate.registry.timeline import Timeline
from mlgate.report.history import Figures
from mlgate.workflows.windows import name_window
from tests.checks.monitoring.traffic import policy, traffic
from tests.registry.project import Project, task
from tests.registry_fixtures import sqlite_registry
from tests.servers import mlflow_server
from tests.ui.unguarded import client_of

WINDOWS = 2_000
START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=WINDOWS)


def judged():
    """Real reports, which the windows take in turn."""

    def rows(count, seed):
        more = np.random.default_rng([seed, 1]).normal(size=(16, count))
        return traffic(count, seed).with_columns(pl.Series(f"feature {at}", each) for at, each in enumerate(more))

    metrics = [{"check": "performance", "metric": name} for name in ("roc_auc", "brier", "log_loss")]
    rules = policy("volume", "feature_drift", "prediction_drift", *metrics, model="churn", time=None)
    return list(mlgate.replay(rows(20_000, 1).drop("at"), rules, rows(5_000, 0).drop("at"), every=500))


def in_hour(report, hour):
    window = name_window((START + timedelta(hours=hour), START + timedelta(hours=hour + 1)))
    return report.model_copy(update={"window": window})


def copy(registry, run_id, reports, hours):
    """Straight into MLflow's database, which is far quicker than recording them."""
    with closing(sqlite3.connect(registry.address.removeprefix("sqlite:///"))) as database, database:
        database.row_factory = sqlite3.Row
        tables = ("runs", "tags", "latest_metrics")
        own = {
            name: database.execute(f"SELECT * FROM {name} WHERE run_uuid = ?", [run_id]).fetchall() for name in tables
        }
        for hour, report in zip(hours, cycle(reports)):
            report = in_hour(report, hour)
            values = {f"mlgate.{key}": value for key, value in as_tags(Figures.of([report])).items()}
            values |= {"mlgate.window": report.window.key, "window_position": report.window.position}
            for name, rows in own.items():
                for row in map(dict, rows):
                    row["run_uuid"] = f"{hour:032}"
                    if name == "runs":
                        row["end_time"] += hour
                    else:
                        row["value"] = values.get(row["key"], row["value"])
                    database.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", [*row.values()])


def cpu_seconds():
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:2]) for each in (own, *own.children(recursive=True)))


def show(client, name, path):
    cpu, wall = [], []
    for _ in range(5):
        started = cpu_seconds(), time.perf_counter()
        page = client.get(f"/mlgate/{path}").raise_for_status()
        wall.append(time.perf_counter() - started[1])
        cpu.append(cpu_seconds() - started[0])
    size = len(page.content) / 1000
    print(f"{name:34} {median(wall):.2f} s; {median(cpu):.2f} s of CPU, ours and the server's; {size:.0f} KB")


def main(folder):
    direct, reports, actor = sqlite_registry(folder), judged(), task()
    Project.start(direct).release(actor)
    with mlflow_server(folder, direct.address) as url:
        served = Registry(url)
        last = in_hour(reports[0], WINDOWS - 1)
        run_id = Timeline(served, "churn").record(last, actor, labels_due=None, tags={"champion": "1"})
        client = client_of(lambda: Registry(url), {actor.dag_id})
        # The digest is as far behind as it gets.
        copy(direct, run_id, reports, range(WINDOWS - REFRESH_EVERY))
        show(client, "The model, before any digest", "model?name=churn")
        refresh_digest(direct, "churn", actor)
        copy(direct, run_id, reports, range(WINDOWS - REFRESH_EVERY, WINDOWS - 1))
        pages = {
            "The model": "model?name=churn",
            "The model, with all its windows": "model?name=churn&last=5000",
            "A column, with all its windows": "column?name=churn&column=usage&last=5000",
            "The latest window's report": f"reports/{run_id}",
            "The card": "card?name=churn&version=1",
        }
        for name, path in pages.items():
            show(client, name, path)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(scratch)
