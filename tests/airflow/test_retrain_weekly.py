import runpy
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit

from mlgate.demo.customers import dated, make_customers
from mlgate.policy import load_policy
from mlgate.registry.runs import load_report
from mlgate.workflows.promotion.champions import history
from tests import churn
from tests.airflow.test_examples import in_a_folder_of_its_own  # noqa: F401
from tests.airflow_fixtures import DAG_FOLDERS
from tests.registry_fixtures import add_version

START = date(2026, 1, 4)


def test_each_week_the_refit_is_promoted_on_the_latest_week_and_a_spoilt_table_is_refused(run_dag, registry, tmp_path):
    table = dated(make_customers(14_000, seed=1), START, days=49)

    def run(weeks, rows=table):
        data = churn.write_rows(tmp_path / "customers.csv", rows[: 2000 * weeks])
        return run_dag(
            "retrain_weekly", datetime(2026, 1, 4, tzinfo=UTC) + timedelta(weeks=weeks), data=data, folder=tmp_path
        )

    run(5)
    second = run(6)
    spoilt = run(7, table.assign(churned=np.where(table.index < 8000, 1 - table["churned"], table["churned"])))

    gated = load_report(registry, second.returned("gate")["run_id"])
    assert (gated.data.rows, gated.attempt, "on 7 days" in gated.findings[1].message) == (2000, 1, True)
    assert pd.read_csv(second.returned("split")["latest"])["as_of"].min() == "2026-02-08 00:00:00"
    entries = history(registry, load_policy(DAG_FOLDERS["examples"] / "policies" / "weekly.yaml"))
    assert [(each.action, each.version, each.refit_of) for each in entries] == [
        *[("pass", 1, None), ("pass", 2, 1), ("promote", 2, 1)],
        *[("pass", 3, None), ("pass", 4, 3), ("promote", 4, 3)],
        ("reject", 5, None),
    ]
    assert (spoilt.states["gate"], spoilt.states["refit"]) == ("failed", "upstream_failed")


def test_a_person_hears_of_a_failing_champion_whose_better_rival_is_held(run_dag, registry, mailbox, tmp_path):
    odds, noise, luck = np.random.default_rng(0).normal(size=(3, 300))
    rows = pl.DataFrame({"id": range(300), "new": expit(odds / 20 + noise), "old": expit(-odds)})
    rows.write_csv(tmp_path / "test.csv")
    rows.select("id", y=(odds > luck) * 1).write_csv(tmp_path / "test.csv.labels.csv")
    policy = tmp_path / "policy.yaml"
    policy.write_text("{model: churn, target: y, id: id, gate: [{check: beats_baseline, metric: roc_auc}]}")
    add_version(registry, "churn", alias="champion")

    run = run_dag("holding", policy=policy, data=tmp_path / "test.csv", version=add_version(registry, "churn"))

    assert run.returned("release.gate")["verdict"] == "hold"
    (mail,) = mailbox.messages
    assert "The champion itself is worse than the baseline" in mail.get_body().get_content()


def test_the_stand_in_for_training_reads_local_times_across_a_change_of_clocks(tmp_path):
    read = runpy.run_path(str(DAG_FOLDERS["examples"] / "training.py"))["read"]
    (tmp_path / "rows.csv").write_text("as_of\n2026-03-08 03:00:00.5-04:00\n2026-03-08 01:59:00-05:00\n")

    rows, _ = read(tmp_path / "rows.csv", "policies/weekly.yaml")

    assert rows["as_of"].tolist() == [datetime(2026, 3, 8, 6, 59), datetime(2026, 3, 8, 7, 0, 0, 500_000)]
