"""The ways in which real models give several outputs, and what is said when they do not fit."""

import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRanker
from sklearn import metrics as sk
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier

import mlgate
from mlgate import Scored
from mlgate.errors import PolicyError
from mlgate.outcomes import realised
from mlgate.workflows.gate import gate as gating
from tests.tasks.models import LEVELS, SHADOWS, TASKS, Model, days, logged

ROLES = {
    "forecast": {"task": "regression", "target": "y", "group": "sku", "time": "day", "prediction": LEVELS},
    "ranking": {"task": "ranking", "target": "y", "group": "query"},
    "multilabel": {"target": ["a", "b"]},
    "multioutput": {"task": "regression", "target": ["a", "b"]},
}


def finding(model, task, metric=None, rows=None, **roles):
    checks = [{"check": "metric", "metric": metric or TASKS[task].metric, "min": 0}]
    rows = days(task, 0, 5) if rows is None else rows
    return mlgate.gate(model, ROLES[task] | roles | {"gate": checks}, rows).findings[0]


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(4, random_state=0),
        MultiOutputClassifier(LogisticRegression()),
        OneVsRestClassifier(LogisticRegression()),
        ClassifierChain(LogisticRegression(), order=[1, 0]),
        RidgeClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_multi_label_models(model):
    rows, train = days("multilabel", 0, 5).to_pandas(), days("multilabel", 5, 7).to_pandas()
    model.fit(train[["x", "noise"]], train[["a", "b"]])
    expected = sk.f1_score(rows[["a", "b"]], model.predict(rows[["x", "noise"]]), average="macro")

    assert finding(model, "multilabel").value == pytest.approx(expected)


def test_labels_in_words_and_a_threshold():
    rows = days("multilabel", 0, 5).with_columns(pl.col("a", "b").replace_strict({0: "skip", 1: "keep"}))
    inputs, truth = rows["x", "noise"].to_pandas(), rows["a", "b"].to_numpy()
    model = MultiOutputClassifier(LogisticRegression()).fit(inputs, truth)
    expected = sk.recall_score(truth[:, 1] == "keep", model.predict_proba(inputs)[1][:, 0] >= 0.2)

    found = finding(model, "multilabel", {"name": "recall", "target": "b"}, rows, positive="keep", threshold=0.2)

    assert found.value == pytest.approx(expected)
    assert "names the `positive`" in finding(model, "multilabel", rows=rows).message


def test_a_regression_of_two_targets_and_a_ranker():
    rows, lists = days("multioutput", 0, 5).to_pandas(), days("ranking", 0, 5).to_pandas()
    line = LinearRegression().fit(rows[["x"]], rows[["a", "b"]])
    ranker = LGBMRanker(n_estimators=5, verbose=-1, n_jobs=1).fit(lists[["x"]], lists["y"], group=[10] * 150)
    ndcg = sk.ndcg_score(lists["y"].to_numpy().reshape(-1, 10), ranker.predict(lists[["x"]]).reshape(-1, 10), k=5)

    assert finding(line, "multioutput", "r2").value == pytest.approx(line.score(rows[["x"]], rows[["a", "b"]]))
    assert finding(ranker, "ranking").value == pytest.approx(ndcg)


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ("forecast", ["p10", "p50", "p90"]),
        ("forecast", [0.1, 0.5, 0.9]),
        ("multilabel", ["a", "b"]),
        ("multilabel", ["score_a", "score_b"]),
        ("multioutput", ["a", "b"]),
    ],
)
def test_named_outputs_go_by_name_in_any_order(task, names):
    def backwards(rows):
        return pd.DataFrame(Model(task).predict(rows), rows.index, names).iloc[::-1, ::-1]

    assert finding(backwards, task).value == pytest.approx(finding(Model(task), task).value)


def test_stored_quantiles_may_be_named_one_by_one():
    rows = logged(days("forecast", 0, 5), Model("forecast")).rename({"p10": "low", "p90": "high"})

    found = finding(Scored(prediction={0.9: "high", 0.5: "p50", 0.1: "low"}), "forecast", rows=rows)

    assert found.value == pytest.approx(finding(Model("forecast"), "forecast").value)


@pytest.mark.parametrize(
    ("task", "model", "said"),
    [
        ("forecast", lambda rows: np.ones((len(rows), 2)), "gives 2 outputs a row, but the policy has 3 quantiles"),
        ("forecast", lambda rows: np.full((len(rows), 3), np.nan), "missing, infinite or not a number in 1,500 rows"),
        ("multioutput", lambda rows: rows["x"], "one output a row, but the policy has 2 targets"),
        (
            "multioutput",
            lambda rows: pd.DataFrame({"a": rows["x"], "c": 0}),
            "are a and c, but the policy needs a and b",
        ),
        ("multilabel", Scored(), "no column 'prediction_a'"),
    ],
)
def test_outputs_that_do_not_fit_are_an_error(task, model, said):
    found = finding(model, task)

    assert (found.status, said in found.message) == ("error", True), found.message


def test_mase_leaves_out_a_few_series_with_no_past_and_refuses_many():
    rows, train = days("forecast", 5, 12, 20), days("forecast", 0, 5, 20)
    policy = ROLES["forecast"] | {"gate": [{"check": "metric", "metric": "mase", "max": 1}]}

    def gate(rows, train):
        return mlgate.gate(Model("forecast"), policy, rows, train=train)

    is_old = pl.col("sku") != "s3"
    with_a_new_one = gate(rows, train.filter(is_old))

    assert with_a_new_one.findings[0].value == pytest.approx(gate(rows.filter(is_old), train).findings[0].value)
    assert "For 7 of 140 test rows" in with_a_new_one.notes[0]
    assert "cannot be scaled" in gate(rows, train.filter(~is_old)).reason
    assert "give it as `train`" in gate(rows, None).reason


def test_a_few_series_are_judged_by_their_days_and_many_by_both():
    def width(rows, **roles):
        low, high = finding(Model("forecast"), "forecast", rows=rows, **roles).interval
        return high - low

    few, many = (days("forecast", 0, 30, size) for size in (2, 20))
    many = many.with_columns(pl.col("y") + 2 * pl.col("sku").is_in(["s1", "s2", "s3", "s4"]))

    assert width(few) == width(few, group=None)
    assert width(many) > 2 * width(many, group=None)


def test_a_sample_of_a_ranking_keeps_its_lists_whole(monkeypatch):
    rows = logged(days("ranking", 0, 70), Model("ranking", noise=1))
    whole, metric = finding(Scored(), "ranking", rows=rows), TASKS["ranking"].metric
    monkeypatch.setattr(realised, "MAX_ROWS_READ", 4_000)
    monkeypatch.setattr(gating, "MAX_BYTES_HELD", 500_000)
    noisy = {"check": "robustness", "change": {"kind": "noise", "column": "x"}, "metric": metric, "max_drop": 1}
    policy = ROLES["ranking"] | {"monitor": [{"check": "performance", "metric": metric}], "gate": [noisy]}

    (monitored,) = mlgate.monitor(rows.lazy(), policy, rows).findings
    (gated,) = mlgate.gate(Model("ranking", noise=1), policy, rows).findings

    assert ("sample of" in monitored.message, "sample of" in gated.message) == (True, True)
    assert [monitored.value, gated.details["before"]] == pytest.approx([whole.value] * 2, abs=0.05)


def test_a_ranking_takes_what_was_not_clicked_as_of_no_use():
    rows, metric = logged(days("ranking", 0, 5), Model("ranking")), TASKS["ranking"].metric
    policy = ROLES["ranking"] | {"id": ["query", "item_id"], "labels": {"missing": "negative"}}
    policy |= {"monitor": [{"check": "performance", "metric": metric}]}

    (found,) = mlgate.monitor(rows.drop("y"), policy, rows, labels=rows.filter(pl.col("y") > 0)).findings

    assert found.value == pytest.approx(finding(Scored(), "ranking", rows=rows).value)


@pytest.mark.parametrize("task", ROLES)
def test_a_database_gives_the_figures_that_a_frame_does(task, tmp_path):
    own, rows = TASKS[task], days(task, 0, 7, 100)
    rows = logged(logged(logged(rows, Model(task)), Model(task), "new"), Model(task, noise=1), "old")
    with sqlite3.connect(tmp_path / "log.db") as database:
        rows.drop(own.targets).to_pandas().to_sql("log", database, index=False)
        rows.select(*own.ids, *own.targets).to_pandas().to_sql("labels", database, index=False)
    database.close()
    policy = ROLES[task] | {"id": own.ids, "time": "day", "monitor": [{"check": "performance", "metric": own.metric}]}
    policy["gate"] = policy["rollout"] = [{"check": "beats_champion", "metric": own.metric}]

    def figures(data, labels):
        gated = mlgate.gate(SHADOWS[0], policy, data, SHADOWS[1], labels=labels)
        rolled = mlgate.rollout(SHADOWS[0], policy, data, SHADOWS[1], labels)
        return [each.findings[0].value for each in (gated, rolled, mlgate.monitor(data, policy, rows, labels=labels))]

    in_database = figures(*(f"sqlite:///{tmp_path}/log.db#{name}" for name in ("log", "labels")))

    assert None not in in_database
    assert in_database == pytest.approx(figures(rows, None))


@pytest.mark.parametrize(
    ("roles", "stage", "check", "said"),
    [
        (ROLES["ranking"], "gate", {"check": "calibration"}, "`calibration` is not for a policy with `task: ranking`"),
        (ROLES["ranking"], "gate", {"metric": "recall"}, "Give it a `k`"),
        (ROLES["ranking"], "monitor", {"check": "concept_drift"}, "See `concept_drift` under `monitor:`"),
        (ROLES["ranking"], "gate", {"check": "fairness", "by": "sex"}, "Fairness on selection_rate is not for"),
        (
            {"target": "y"},
            "gate",
            {"check": "fairness", "by": "sex", "metric": "mae", "max_gap": 1},
            "task: regression",
        ),
        (ROLES["ranking"] | {"group": None}, "gate", {"metric": "ndcg"}, "A ranking needs `group`"),
        ({"target": "y"}, "gate", {"metric": "ndcg"}, "but for one with `task: ranking`"),
        ({"target": "y"}, "gate", {"metric": "rmse"}, "but for one with `task: regression`"),
        ({"target": "y"}, "gate", {"metric": "f1_micro"}, "for a policy with several targets"),
        ({"target": "y", "prediction": LEVELS}, "gate", {"metric": "pinball"}, "need `task: regression`"),
        ({"target": "y", "task": "regression"}, "gate", {"metric": "pinball"}, "with quantiles in `prediction`"),
        (ROLES["forecast"], "gate", {"metric": {"name": "coverage", "between": [0.05, 0.9]}}, "the quantile 0.05"),
        (ROLES["forecast"] | {"prediction": {0.9: "p90"}}, "gate", {"metric": "mae"}, "the quantile 0.5"),
        (ROLES["forecast"] | {"prediction": {90: "p90"}}, "gate", {"metric": "mae"}, "between 0 and 1"),
        (ROLES["forecast"] | {"time": None}, "gate", {"metric": "mase"}, "needs the policy's `time`"),
        (ROLES["forecast"], "rollout", {"metric": "mase"}, "only the gate has"),
        (ROLES["multilabel"], "gate", {"metric": {"name": "f1", "target": "c"}}, "no target 'c'"),
        (ROLES["multilabel"], "data", {"check": "leakage"}, "several labels"),
        ({"target": ["a", "a"]}, "gate", {"metric": "f1"}, "none twice"),
    ],
)
def test_what_does_not_fit_the_task_is_refused_when_the_policy_loads(roles, stage, check, said):
    with pytest.raises(PolicyError, match=said):
        mlgate.load_policy(roles | {stage: [{"check": "beats_champion"} | check]})


def test_shared_rules_need_not_name_the_task(tmp_path):
    (tmp_path / "shared.yaml").write_text("gate: [{check: beats_champion, metric: pinball}]")

    policy = mlgate.load_policy(ROLES["forecast"] | {"extends": tmp_path / "shared.yaml"})

    assert mlgate.load_policy(policy.model_dump(mode="json", exclude_defaults=True)).quantiles == LEVELS


def test_a_loss_in_a_forecasts_middle_gets_a_cause_though_its_id_holds_the_time():
    policy = ROLES["forecast"] | {"id": ["sku", "day"], "monitor": [{"check": "performance", "metric": "mae"}]}
    reference, worse = logged(days("forecast", 0, 14), Model("forecast")), days("forecast", 14, 21)

    (found,) = mlgate.monitor(
        logged(worse.with_columns(pl.col("y") + 5), Model("forecast")), policy, reference
    ).findings

    assert (found.status, found.details["cause"]) == ("fail", "concept")


def test_a_forecast_is_explained_by_its_middle_quantile():
    rows = days("forecast", 0, 3, 100)

    explained = mlgate.explain(Model("forecast"), ROLES["forecast"], rows, rows=[1])

    assert explained.cases[0].prediction == pytest.approx(20 + 3 * rows["x"][1])


def test_a_message_counts_queries_and_series():
    assert "on 150 queries" in finding(Model("ranking"), "ranking").message
    assert "on 300 series)" in finding(Model("forecast"), "forecast", time=None).message


def test_altered_rows_do_not_move_the_top_share_of_several_targets():
    x = np.arange(100) / 100
    rows = pd.DataFrame({"x": x, "a": x >= 0.5, "b": x >= 0.5})
    halved = {"check": "robustness", "change": {"kind": "scale", "column": "x", "factor": 0.5}}
    policy = {"target": ["a", "b"], "threshold": {"top": 0.5}, "gate": [halved | {"metric": "recall", "max_drop": 0.1}]}

    (found,) = mlgate.gate(lambda rows: np.column_stack([rows.x, rows.x]), policy, rows).findings

    assert (found.details["before"], found.details["after"]) == (1, 0)
