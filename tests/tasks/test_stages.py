"""Each task through every stage, under the policy that `init` writes."""

import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
import yaml

import mlgate
from mlgate import Scored
from tests.registry_fixtures import add_version
from tests.tasks.models import SHADOWS, START, TASKS, Model, days, logged
from tests.test_cli import mlgate as command  # noqa: F401

pytestmark = pytest.mark.parametrize("task", TASKS)


@pytest.fixture
def rules(task, command, tmp_path):  # noqa: F811
    days(task, 0, 3).write_csv(sample := tmp_path / "sample.csv")
    code, written, _ = command("init", sample, "--model", "churn", *TASKS[task].init)
    assert code == 0
    return yaml.safe_load(written) | {"rollout": [{"check": "beats_champion", "metric": TASKS[task].metric}]}


def problems(report):
    return [found.message for found in report.findings if found.status not in ("pass", "skipped")]


def test_init_finds_the_id_and_the_time_and_its_data_checks_pass_on_later_rows(task, rules):
    policy = mlgate.load_policy(rules)

    assert (policy.kind, policy.ids, policy.time) == (task, TASKS[task].ids, "day")
    assert mlgate.validate(days(task, 3, 6), policy).verdict == "pass"


def test_the_gate_promotes_only_the_better_model(task, rules):
    rows, good, poor = days(task, 0, 14), Model(task), Model(task, noise=0.7)
    stored = logged(logged(rows, good, "new"), poor, "old")

    better, worse = mlgate.gate(good, rules, rows, poor), mlgate.gate(poor, rules, rows, good)
    from_columns = mlgate.gate(SHADOWS[0], rules, stored, SHADOWS[1])

    assert (better.verdict, problems(better), worse.verdict) == ("pass", [], "fail")
    assert [found.value for found in from_columns.findings] == pytest.approx([found.value for found in better.findings])
    assert "<svg" in better.to_html()


def test_labels_are_joined_by_all_the_columns_of_the_id(task, rules, tmp_path):
    rows, own = days(task, 0, 7), TASKS[task]
    rows.select(*own.ids, *own.targets).reverse().write_csv(labels := tmp_path / "labels.csv")
    timed = rows.drop(own.targets).with_columns(pl.col("day").cast(pl.Datetime("ns")))

    joined, whole = mlgate.gate(Model(task), rules, timed, labels=labels), mlgate.gate(Model(task), rules, rows)

    assert [found.value for found in joined.findings] == pytest.approx([found.value for found in whole.findings])


def test_slices_name_where_the_model_is_blind(task, rules):
    rules["gate"] = [{"check": "slices", "metric": TASKS[task].metric, "max_drop": "15%", "columns": ["region"]}]
    rules["gate"][0]["columns"] += ["x"] * (task == "ranking")

    sound, blind = (mlgate.gate(Model(task, blind=each), rules, days(task, 0, 14)) for each in (False, True))

    assert sound.verdict == "pass"
    assert [(found.status, found.details["where"]) for found in blind.findings] == [
        ("fail", {"region": {"in": ["south"]}})
    ]


def roll_out(rules, windows, *models):
    history = []
    for rows in windows:
        history.append(mlgate.rollout(models[0], rules, rows, champion=models[1], history=history))
        history[-1] = mlgate.Report.from_json(history[-1].to_json())
        if history[-1].verdict != "hold":
            break
    return history[-1]


@pytest.mark.parametrize("form", ["models", "shadow", "canary"])
def test_a_rollout_promotes_the_better_model_and_withdraws_the_worse(task, rules, form):
    good, poor = Model(task), Model(task, noise=0.8)

    def verdict(new, old):
        windows, models = (days(task, day, day + 1, 600) for day in range(25)), (new, old)
        if form == "shadow":
            windows, models = (logged(logged(rows, new, "new"), old, "old") for rows in windows), SHADOWS
        if form == "canary":
            arms = ((logged(rows[:300], new), logged(rows[300:], old)) for rows in windows)
            windows = (pl.concat([ours.with_columns(v=2), theirs.with_columns(v=1)]) for ours, theirs in arms)
            models = Scored(version=2), Scored(version=1)
        report = roll_out(rules | {"scored_by": "v" if form == "canary" else None}, windows, *models)
        assert "error" not in [found.status for found in report.findings], problems(report)
        return report.verdict

    assert (verdict(good, poor), verdict(poor, good)) == ("pass", "fail")


def test_every_stage_starts_from_the_same_figure(task, rules):
    rows, metric = logged(days(task, 0, 7), Model(task, noise=0.5)), TASKS[task].metric
    rules["gate"] = [{"check": "metric", "metric": metric, "min": 0}, {"check": "beats_baseline", "metric": metric}]
    rules |= {"rollout": rules["gate"], "monitor": [{"check": "performance", "metric": metric}]}

    gated = mlgate.gate(Scored(), rules, rows).findings
    rolled = mlgate.rollout(Scored(), rules, logged(rows, Model(task), "old"), champion=SHADOWS[1]).findings
    (monitored,) = mlgate.monitor(rows, rules, logged(days(task, 7, 14), Model(task))).findings

    assert [found.value for found in rolled] == pytest.approx([found.value for found in gated])
    assert (monitored.value, *monitored.interval) == pytest.approx((gated[0].value, *gated[0].interval))


def test_monitoring_is_quiet_until_the_model_gets_worse(task, rules, tmp_path):
    mlgate.profile(days(task, 0, 21), rules, Model(task)).save(tmp_path)
    live = pl.concat([logged(days(task, 21, 27), Model(task)), logged(days(task, 27, 30), Model(task, noise=1.5))])
    own = TASKS[task]

    result = mlgate.backtest(live.drop(own.targets), rules, tmp_path, labels=live.select(*own.ids, *own.targets))

    assert [found.message for report in result.reports for found in report.findings if found.status == "error"] == []
    assert min(alert.window for alert in result.alerts) == result.reports[6].window.key
    assert "performance" in [alert.check for alert in result.alerts]
    assert "<svg" in result.to_html()


@pytest.fixture
def files(task, rules, registry, tmp_path):
    """Version 1 is the champion, and version 2 is better."""
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(rules))
    add_version(registry, "churn", Model(task, noise=0.8), alias="champion")
    add_version(registry, "churn", Model(task))
    days(task, 0, 14).write_parquet(tmp_path / "test.parquet")
    logged(days(task, 14, 40), Model(task)).write_parquet(tmp_path / "live.parquet")
    logged(days(task, 40, 41), Model(task, noise=2)).write_parquet(tmp_path / "worse.parquet")
    return {path.stem: path for path in tmp_path.iterdir()}


def test_the_commands_take_a_version_from_the_gate_to_an_alert(task, files, command, tmp_path):  # noqa: F811
    def run(*arguments):
        code, shown, complaint = command(*arguments, "--policy", files["policy"])
        assert code in (0, 1), complaint
        return code, shown

    assert run("gate", "--version", 2, "--data", files["test"], "--promote", "--html", tmp_path / "gate.html")[0] == 0
    code, shown = run("rollout", files["live"])
    assert (code, "is now the champion" in shown) == (0, True), shown
    code, shown = run("monitor", files["worse"], "--json")
    assert (code, "performance" in [f["check"] for f in json.loads(shown)["findings"] if f["status"] == "fail"]) == (
        1,
        True,
    )


def test_the_operators_do_so_too(task, files, run_dag):
    def at(day):
        return datetime.combine(START + timedelta(day), datetime.min.time(), UTC)

    run = run_dag("kinds", at(41), **{name: files[name] for name in ("policy", "test", "live", "worse")})

    assert run.states == {"gate": "success", "promote": "success", "rollout": "success", "monitor": "failed"}
    assert run.returned("rollout")["state"] == "promoted"
    assert {"mlgate/churn/champion"} <= set(dict(run.events))
