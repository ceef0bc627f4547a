"""Three challengers on a real scheduler: one is promoted, one withdrawn, and one promoted and then rolled back."""

import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from ruamel.yaml import YAML
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from mlgate.registry.access import Access
from mlgate.registry.connection import Registry
from tests.registry_fixtures import add_version
from tests.stack.deployment import deployed, path_of
from tests.workflows.rollout.live import START, day

pytestmark = pytest.mark.slow

POLICY = {
    "model": "churn",
    "target": "y",
    "time": "at",
    "gate": [{"check": "metric", "metric": "brier", "max": 0.3}],
    "rollout": [{"check": "beats_champion", "metric": "brier"}],
    "promotion": {"via": "shadow", "guard_for": "30d"},
}


def days(first, last):
    """`odds` is the truth, `rough` is that with noise, and `noise` says nothing."""
    rows = pl.concat(day(number, new=1.2) for number in range(first, last))
    return rows.select("at", "y", "odds", rough=logit(rows["new"]), noise=pl.col("id") % 7 / 7)


def test_only_the_champions_moves_are_deployed(tmp_path):
    (tmp_path / "dags").mkdir()
    shutil.copy(Path(__file__).with_name("dags") / "rollouts.py", tmp_path / "dags")
    YAML().dump(POLICY, tmp_path / "policy.yaml")
    days(50, 60).write_parquet(tmp_path / "test.parquet")
    # In the last ten days, the one feature that version 4 reads is broken.
    pl.concat([days(0, 30), days(30, 40).with_columns(-pl.col("odds"))]).write_parquet(tmp_path / "log.parquet")
    training = days(100, 110).to_pandas()

    with deployed(tmp_path) as airflow:
        registry, aliases = Registry(airflow.stack.mlflow_url, access=Access()), []
        for feature, alias in [("noise", "champion"), ("rough", None), ("noise", None), ("odds", None)]:
            add_version(registry, "churn", LogisticRegression().fit(training[[feature]], training["y"]), alias=alias)
        for dag_id in ("deploy", "deploy_shadow", "release", "rollout"):
            airflow.unpause(dag_id)

        def finish(run):
            assert set(airflow.finished(run).values()) == {"success"}
            aliases.append(dict(registry.model("churn").aliases))

        for number, arrivals in enumerate([(2, 3), (4,), (), ()], 1):
            for version in arrivals:
                finish(airflow.api("dags/release/dagRuns", "POST", logical_date=None, conf={"version": version}))
            (tmp_path / f"{(START + timedelta(days=10 * number)).date()}.ready").touch()
            finish(airflow.run_number("rollout", number))

        def deployed_by(dag_id, last):
            def versions():
                runs = airflow.api(f"dags/{dag_id}/dagRuns?order_by=id")["dag_runs"]
                events = [
                    each for run in runs for each in airflow.api(f"{path_of(run)}/upstreamAssetEvents")["asset_events"]
                ]
                found = [event["extra"]["version"] for event in sorted(events, key=lambda event: event["id"])]
                return len(found) >= last and found

            return airflow.wait_for(f"the runs of {dag_id}", versions)

        assert deployed_by("deploy_shadow", 4) == [2, 3, 4, None]
        assert deployed_by("deploy", 3) == [2, 4, 2]
        subjects = [message["subject"] for message in airflow.mailbox.messages]

    assert [(each["champion"], each.get("shadow")) for each in aliases] == [
        *[(1, 2), (1, 2), (2, 3)],
        *[(2, 3), (2, 4), (4, None), (2, None)],
    ]
    assert subjects == [
        *["churn version 2 is staged", "churn version 3 waits", "churn has a new champion"],
        *["churn version 3 is staged", "churn version 4 waits", "churn version 3 was withdrawn"],
        *["churn version 4 is staged", "churn has a new champion", "churn was rolled back"],
    ]
