"""A forecast of the rentals in each hour of the day, on Fanaee-T and Gama's bike data, in time order."""

import json
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
import yaml
from sklearn.metrics import mean_pinball_loss
from xgboost import XGBRegressor

import mlgate
from mlgate import Scored
from mlgate.workflows.starting_policy import starting_policy
from tests.registry_fixtures import add_version
from tests.tasks.models import LEVELS
from tests.test_cli import mlgate as command  # noqa: F401

CALENDAR, WEATHER = ["hr", "workingday", "last_week"], ["temp", "hum", "weathersit"]


@pytest.fixture(scope="module")
def bikes(real_data):
    rows = pl.read_csv(real_data / "bike_hour.csv", try_parse_dates=True).rename({"dteday": "day"})
    week_before = rows.select("hr", pl.col("day") + pl.duration(days=7), last_week="cnt")
    rows = rows.join(week_before, ["hr", "day"], maintain_order="left")
    return rows.select("day", *CALENDAR, *WEATHER, "cnt", horizon=pl.col("day").dt.day() // 15)


def between(rows, first, last):
    return rows.filter(pl.col("day").is_between(date(2012, *first), date(2012, *last), "left"))


@pytest.fixture(scope="module")
def train(bikes):
    return bikes.filter(pl.col("day") < date(2012, 6, 1))


@pytest.fixture(scope="module")
def models(train):
    """The newer one knows the weather. The older one knows only the hour."""

    def fitted(features):
        model = XGBRegressor(objective="reg:quantileerror", quantile_alpha=list(LEVELS), n_estimators=60, n_jobs=1)
        return model.fit(train[features].to_pandas(), train["cnt"])

    return fitted(CALENDAR + WEATHER), fitted(["hr"])


@pytest.fixture(scope="module")
def rules(train):
    written = yaml.safe_load(starting_policy(train, target="cnt", group="hr", quantiles=list(LEVELS), model="churn"))
    return written | {"rollout": [{"check": "beats_champion", "metric": "pinball"}]}


def logged(rows, model, factor=1):
    quantiles = factor * model.predict(rows[list(model.feature_names_in_)].to_pandas())
    return rows.with_columns(map(pl.Series, LEVELS.values(), quantiles.T))


def test_the_gate_gives_scikit_learns_figure_and_a_finding_for_each_horizon(bikes, train, models, rules):
    rows = between(bikes, (6, 1), (6, 29))
    more = [
        {"check": "metric", "metric": {"name": "mase", "season": 7}, "max": 3, "each": "horizon"},
        {"check": "beats_baseline", "metric": "pinball", "baseline": {"season": 7}},
    ]
    said = logged(rows, models[0])
    expected = np.mean([mean_pinball_loss(rows["cnt"], said[name], alpha=level) for level, name in LEVELS.items()])

    report = mlgate.gate(models[0], rules | {"gate": rules["gate"] + more}, rows, models[1], train)

    by_check = {found.check: found for found in report.findings}
    assert report.verdict == "pass", report.reason
    assert by_check["beats_champion"].details["candidate"] == pytest.approx(expected)
    assert [found.scope.each for found in report.findings if found.scope.each] == ["horizon=0", "horizon=1"]


def test_slices_find_the_hours_that_are_hard_to_forecast(bikes, models, rules):
    slices = {"check": "slices", "metric": "pinball", "max_drop": "25%", "columns": ["hr", "weathersit"]}

    report = mlgate.gate(models[0], rules | {"gate": [slices]}, between(bikes, (6, 1), (9, 1)))

    assert report.verdict == "fail"
    assert "hr" in report.findings[0].details["where"]


def test_monitoring_pages_for_a_forecast_that_is_halved_and_not_before(bikes, models, rules):
    reference = logged(between(bikes, (6, 1), (8, 6)), models[0])
    live = [logged(between(bikes, (8, 6), (9, 3)), models[0]), logged(between(bikes, (9, 3), (9, 17)), models[0], 0.5)]

    result = mlgate.backtest(pl.concat(live), rules, reference, every="7d")

    pages = [alert for alert in result.alerts if alert.severity == "block"]
    assert min(alert.window for alert in pages) == result.reports[4].window.key
    assert "performance" in {alert.check for alert in pages}


@pytest.fixture
def files(bikes, models, rules, registry, tmp_path):
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(rules))
    add_version(registry, "churn", models[1], alias="champion")
    add_version(registry, "churn", models[0])
    between(bikes, (6, 1), (6, 29)).write_csv(tmp_path / "test.csv")
    between(bikes, (6, 29), (7, 27)).write_csv(tmp_path / "live.csv")
    logged(between(bikes, (7, 27), (8, 3)), models[0], 0.3).write_csv(tmp_path / "worse.csv")
    return {path.stem: path for path in tmp_path.iterdir() if path.is_file()}


def test_the_commands_take_it_from_the_gate_to_an_alert(files, command):  # noqa: F811
    policy = "--policy", files["policy"]

    gated = command("gate", "--version", 2, "--data", files["test"], "--promote", *policy)
    rolled_out = command("rollout", files["live"], *policy)
    monitored = command("monitor", files["worse"], "--json", *policy)

    assert (gated[0], rolled_out[0], monitored[0]) == (0, 0, 1), (gated, rolled_out)
    assert "pinball" in [
        found["subject"] for found in json.loads(monitored[1])["findings"] if found["status"] == "fail"
    ]


def test_the_operators_do_so_too(files, run_dag):
    run = run_dag("kinds", datetime(2012, 8, 3, tzinfo=UTC), **files)

    assert run.states == {"gate": "success", "promote": "success", "rollout": "success", "monitor": "failed"}
    assert run.returned("rollout")["state"] == "promoted"


def test_a_point_forecast_can_be_the_champion(bikes, models, rules):
    rows = logged(between(bikes, (6, 1), (6, 29)), models[0])
    checks = [{"check": "beats_champion", "metric": each} for each in ("pinball", rules["gate"][3]["metric"])]

    loss, coverage = mlgate.gate(Scored(), rules | {"gate": checks}, rows, Scored(prediction="last_week")).findings

    assert loss.details["champion"] == pytest.approx((rows["cnt"] - rows["last_week"]).abs().mean() / 2)
    assert (coverage.status, "needs its quantiles" in coverage.message) == ("inconclusive", True)
