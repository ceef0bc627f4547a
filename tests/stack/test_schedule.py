"""Two weeks of flights on a real scheduler, with late labels, two planted faults and a day with no mail."""

import json
import shutil
from contextlib import nullcontext
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from ruamel.yaml import YAML
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mlgate
from mlgate.demo.mailbox import Mailbox, open_mailbox
from mlgate.registry.access import Access
from mlgate.registry.connection import Registry
from mlgate.registry.timeline import newest_windows
from mlgate.workflows.promotion.champions import adopt
from tests.registry_fixtures import add_version
from tests.servers import free_port
from tests.stack.deployment import deployed

pytestmark = pytest.mark.slow

FEATURES = ["sched_dep_time", "distance"]
POLICY = {
    "model": "delays",
    "target": "y",
    "id": "flight",
    "time": "ts",
    "features": FEATURES,
    "monitor": [
        {"check": "feature_drift", "name": "pipeline"},
        {"check": "performance", "name": "loss", "metric": "roc_auc", "max_drop": 0.1},
    ],
}
DAYS = [date(2013, 10, 7) + timedelta(number) for number in range(14)]
NO_DISTANCE = NO_MAIL = DAYS[1]
REVERSED = DAYS[3:5]
LABELS_TAKE = timedelta(days=2)
DAY = pl.col("ts").dt.date()


def scored_flights(real_data):
    """The reference and the live rows, scored by a model that was fitted on earlier ones."""
    flights = pl.read_parquet(real_data / "flights.parquet").with_row_index("flight")
    since = DAYS[0] - timedelta(weeks=4)
    past = flights.filter(since > DAY)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(past[FEATURES].to_numpy(), past["y"])
    flights = flights.with_columns(score=model.predict_proba(flights[FEATURES].to_numpy())[:, 1])
    return flights.filter(DAY.is_between(since, DAYS[0], "left")), flights.filter(DAY.is_in(DAYS))


def with_faults(live):
    """On the reversed days as many flights are late as really were, but they are those with the lowest scores."""
    least_likely = pl.col("score").rank("ordinal").over(DAY) <= pl.col("y").sum().over(DAY)
    return live.with_columns(
        distance=pl.when(DAY != NO_DISTANCE).then("distance"),
        y=pl.when(DAY.is_in(REVERSED)).then(least_likely.cast(pl.Int64)).otherwise("y"),
    )


def play(day, live, folder):
    live.filter(day == DAY).drop("y").write_parquet(folder / "log" / f"{day}.parquet")
    live.filter(day - LABELS_TAKE >= DAY).select("flight", "y").write_parquet(folder / "labels.parquet")
    (folder / f"{day + timedelta(1)}.ready").touch()


def test_each_planted_fault_is_told_once_and_resolves_once_though_mail_is_down_for_a_day(real_data, tmp_path):
    reference, live = scored_flights(real_data)
    live, port, inbox, states = with_faults(live), free_port(), [], {}
    shutil.copytree(Path(__file__).with_name("dags"), tmp_path / "dags")
    YAML().dump(POLICY, tmp_path / "policy.yaml")
    (tmp_path / "log").mkdir()

    with deployed(tmp_path) as airflow:
        registry = Registry(airflow.stack.mlflow_url, access=Access())
        add_version(registry, "delays", alias="champion")
        adopt(registry, mlgate.load_policy(POLICY), reference=reference, scored=mlgate.Scored(score="score"))
        smtp = {"host": "127.0.0.1", "port": port, "extra": json.dumps({"disable_ssl": True, "disable_tls": True})}
        airflow.api("connections", "POST", connection_id="unreliable", conn_type="smtp", **smtp)
        airflow.unpause("flights")

        for number, day in enumerate(DAYS, 1):
            with nullcontext(Mailbox(port)) if day == NO_MAIL else open_mailbox(port) as mailbox:
                play(day, live, tmp_path)
                run = airflow.run_number("flights", number)
                states[day] = run["run_type"], airflow.finished(run)["monitor"]
            inbox += [(day, *message["subject"].split(maxsplit=2)) for message in mailbox.messages]
        windows = newest_windows(registry, "delays")[::-1]

    assert states == {day: ("scheduled", "failed" if day == NO_MAIL else "success") for day in DAYS}
    assert len(inbox) == 4, inbox
    for check, told_on in {"pipeline": NO_MAIL + timedelta(1), "loss": REVERSED[0] + LABELS_TAKE}.items():
        days, actions, keys, _ = zip(*(message for message in inbox if message[-1] == check), strict=True)
        assert (actions, days[0], len(set(keys))) == (("trigger", "resolve"), told_on, 1)
    rows = [live.filter(day == DAY).height for day in DAYS]
    assert [window.metrics["rows"] for window in windows] == rows
    assert [window.metrics["labelled"] for window in windows] == [*rows[:-2], 0, 0]
