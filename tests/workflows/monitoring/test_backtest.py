import json

import polars as pl
import pytest
from mlflow import MlflowClient

import mlgate
from mlgate.demo.customers import make_customers
from mlgate.workflows.promotion.champions import champion
from tests import churn, test_cli
from tests.checks.monitoring.traffic import policy, traffic

command = test_cli.mlgate


def test_a_backtest_hears_what_the_pager_heard(production):
    days = [make_customers(1200, seed=10 + day, newcomers=day in (2, 3)) for day in range(1, 6)]
    for number, rows in enumerate(days, 1):
        production.run(number, rows)
    reference = champion(production.registry, production.policy).load_profile(production.registry)

    result = mlgate.backtest(pl.concat(pl.DataFrame(rows) for rows in days), production.policy, reference, every=1200)

    def told(alerts):
        return [(alert.action, alert.check, alert.key, alert.subjects) for alert in alerts]

    assert told(result.alerts) == told(production.heard)
    assert [(alert.action, alert.window) for alert in result.alerts] == [("trigger", "1"), ("resolve", "3")]
    assert len(result.reports) == 5


@pytest.fixture
def files(tmp_path):
    """Five days, of which the third has half its rows and the fourth a column with a hostile name missing."""
    name = "<script>age"
    days = [traffic(200 if day == 9 else 400, seed=day, day=day) for day in range(12)]
    days[10] = days[10].with_columns(age=pl.lit(None, pl.Float64))
    for file, rows in {"reference": days[:7], "history": days[7:]}.items():
        pl.concat(rows).rename({"age": name}).write_parquet(tmp_path / f"{file}.parquet")
    new, old = policy({"check": "volume", "severity": "warn"}, "feature_drift"), policy("feature_drift", time=None)
    for file, rules in {"new": new, "old": old}.items():
        (tmp_path / f"{file}.yaml").write_text(json.dumps(rules))
    return tmp_path


def test_the_command_sets_two_policies_side_by_side(command, files, monkeypatch):
    monkeypatch.chdir(files)
    words = "backtest history.parquet --policy new.yaml --reference reference.parquet --against old.yaml"

    code, text, _ = command(*words.split(), "--html", "page.html")
    result = json.loads(command(*words.split(), "--json")[1])

    assert code == 0
    assert "New: 4 messages in 5 windows: 1 urgent alert, 1 warning and 2 resolutions." in text
    assert "Old: 2 messages in 5 windows" in text
    assert [window["open"] for window in result["windows"]] == [None, None, "warn", "block", None]
    assert [alert["subjects"] for alert in result["against"]["alerts"]] == [["<script>age"]] * 2
    page = (files / "page.html").read_text()
    assert "&lt;script&gt;age is missing in 100% of rows" in page
    assert "<script" not in page


def test_a_message_that_both_policies_send_is_shown_once(files):
    history, reference = files / "history.parquet", files / "reference.parquet"
    volume = {"check": "volume", "severity": "warn"}

    text = mlgate.backtest(
        history, policy("feature_drift"), reference, against=policy(volume, "feature_drift")
    ).to_text()

    told = [line.split()[:2] for line in text.splitlines() if line.startswith(" ")]
    assert sorted(told) == [["both", "resolved"], ["both", "urgent"], ["old", "resolved"], ["old", "warning"]]


def test_the_command_takes_the_champions_profile_and_writes_nothing(command, production, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", production.registry.address)
    data = churn.write_rows(tmp_path / "history.csv", make_customers(2400, seed=5, newcomers=True))
    client = MlflowClient(production.registry.address)

    def runs():
        found = client.search_runs([each.experiment_id for each in client.search_experiments()])
        return [(run.info.run_id, run.data.params) for run in found]

    before = runs()
    code, text, _ = command("backtest", data, "--policy", churn.write_policy(tmp_path), "--every", "1200")

    assert (code, "1 message in 2 windows" in text, runs()) == (0, True, before)


def test_lint_names_what_an_older_policy_lacks(command, files):
    (code, old, _), (_, new, _) = (command("lint", files / f"{name}.yaml") for name in ("old", "new"))

    assert code == 0
    assert [("`time`" in each, "check: volume" in each) for each in (old, new)] == [(True, True), (False, False)]


def test_a_quiet_backtest_says_in_how_many_windows_a_check_had_no_labels():
    rows = pl.concat(traffic(400, seed=day, day=day) for day in range(7, 12))
    rules, reference = policy("feature_drift", {"check": "performance", "metric": "roc_auc"}), traffic(2800, 0, days=7)

    def notes(labelled):
        return mlgate.backtest(rows.drop("churn"), rules, reference, rows[:labelled].select("id", "churn")).notes

    assert notes(2000) == []
    assert notes(800) == ["In 3 of 5 windows there were no labels to judge, so the checks that need them saw nothing."]
