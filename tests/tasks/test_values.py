"""Each task's metrics through the gate, against scikit-learn, trec_eval and utilsforecast."""

from datetime import date, timedelta
from itertools import permutations, product

import ir_measures
import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from utilsforecast import losses

import mlgate
from mlgate import Scored
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs, Truth

SEEDS = range(6)


def measured(rows, roles, metrics, **more):
    checks = [{"check": "metric", "metric": metric, "min": -1e9} for metric in metrics]
    report = mlgate.gate(Scored(), {**roles, "gate": checks}, rows, **more)
    assert [found.message for found in report.findings if found.status == "error"] == []
    return [found.value for found in report.findings if found.check == "metric"]


def weights_for(rng, size):
    return rng.choice([0, 0.5, 1, 3], size, p=[0.1, 0.3, 0.3, 0.3])


def lists(seed, *, ties, longest=9):
    """Shuffled rows of queries of any length, some with nothing relevant."""
    rng = np.random.default_rng(seed)
    query = np.repeat(np.arange(12), rng.integers(1, longest, 12))
    relevance = rng.choice(4, len(query), p=[0.55, 0.25, 0.1, 0.1]) * (query % 5 > 0)
    score = rng.integers(0, 3, len(query)) if ties else rng.permutation(len(query))
    rows = {"query": [f"q{each}" for each in query], "relevance": relevance, "score": score * 1.0}
    return pl.DataFrame(rows | {"w": weights_for(rng, 12)[query]}).sample(fraction=1, shuffle=True, seed=seed)


RANKING = {"task": "ranking", "target": "relevance", "group": "query"}
TREC = {"ndcg": ir_measures.nDCG, "map": ir_measures.AP, "recall": ir_measures.R, "mrr": ir_measures.RR}


def by_trec_eval(measure, relevance, orders):
    """The mean over these orders of one list."""
    labels = {str(item): int(label) for item, label in enumerate(relevance)}
    run = {str(n): {str(item): -float(place) for place, item in enumerate(order)} for n, order in enumerate(orders)}
    return ir_measures.calc_aggregate([measure], dict.fromkeys(run, labels), run)[measure]


def orders_of(scores):
    ties = [np.flatnonzero(scores == score) for score in np.unique(scores)[::-1]]
    return [np.concatenate(parts) for parts in product(*map(permutations, ties))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("ties", [False, True])
def test_ranking_metrics_are_trec_evals_over_every_order_of_the_ties(seed, ties):
    rows, k = lists(seed, ties=ties, longest=7), 1 + seed
    queries = rows.partition_by("query")
    wanted = [({"name": name, "k": k}, measure @ k) for name, measure in TREC.items()]
    wanted += [(name, measure) for name, measure in TREC.items() if name != "recall"]

    expected = [
        np.average(
            [by_trec_eval(measure, each["relevance"], orders_of(each["score"].to_numpy())) for each in queries],
            weights=[each["w"][0] for each in queries],
        )
        for _, measure in wanted
    ]

    assert measured(rows, RANKING | {"weight": "w"}, [metric for metric, _ in wanted]) == pytest.approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_ndcg_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    relevance, scores = rng.integers(0, 3, (40, 8)) * rng.integers(0, 2, (40, 1)) / 2, rng.integers(0, 5, (40, 8))
    rows = pl.DataFrame({"query": np.repeat(np.arange(40), 8), "relevance": relevance.ravel(), "score": scores.ravel()})

    assert measured(rows, RANKING, [{"name": "ndcg", "k": 3}, "ndcg"]) == pytest.approx(
        [sk.ndcg_score(relevance, scores, k=3), sk.ndcg_score(relevance, scores)]
    )


def series(seed, steps):
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame({"sku": list("abcdefg")}).join(pl.DataFrame({"day": steps}), how="cross")
    sales = rng.poisson(np.repeat(rng.uniform(2, 30, 7), len(steps))).astype(float)
    middle = np.round(sales + rng.normal(0, 3, len(rows)))
    return rows.with_columns(sales=sales, p10=middle - 3, p50=middle, p90=middle + 4, w=weights_for(rng, len(rows)))


FORECAST = {"task": "regression", "target": "sales", "group": "sku", "time": "day", "id": ["sku", "day"]}
FORECAST |= {"prediction": {0.1: "p10", 0.5: "p50", 0.9: "p90"}}
DAYS = [date(2026, 1, 1) + timedelta(days) for days in range(40)]
MONTHS = [date(2020 + month // 12, 1 + month % 12, 1) for month in range(40)]
NIXTLA = {"id_col": "sku", "target_col": "sales"}


@pytest.mark.parametrize("seed", SEEDS)
def test_pinball_loss_is_scikit_learns_and_coverage_is_utilsforecasts(seed):
    rows = series(seed, DAYS)
    by_level = [
        sk.mean_pinball_loss(rows["sales"], rows[name], alpha=level, sample_weight=rows["w"])
        for level, name in FORECAST["prediction"].items()
    ]
    covered = losses.coverage(rows.rename({"p10": "m-lo-80", "p90": "m-hi-80"}), ["m"], 80, **NIXTLA)["m"].mean()

    weighted = measured(rows, FORECAST | {"weight": "w"}, ["pinball", {"name": "pinball", "quantile": 0.9}])

    assert weighted == pytest.approx([np.mean(by_level), by_level[2]])
    assert measured(rows, FORECAST, [{"name": "coverage", "between": [0.1, 0.9]}]) == pytest.approx([covered])


@pytest.mark.parametrize(("seed", "steps", "season"), [(0, DAYS, 7), (1, DAYS, 1), (2, MONTHS, 12), (3, range(40), 4)])
def test_mase_is_utilsforecasts(seed, steps, season):
    rows = series(seed, list(steps))
    train, test = rows.filter(pl.col("day") < steps[30]), rows.filter(pl.col("day") >= steps[30])
    expected = losses.mase(test, ["p50"], season, train, time_col="day", **NIXTLA)["p50"].mean()
    shuffled = train.sample(fraction=1, shuffle=True, seed=seed)

    assert measured(test, FORECAST, [{"name": "mase", "season": season}], train=shuffled) == pytest.approx([expected])


def test_a_missing_day_does_not_shift_the_season():
    days = [day for day in DAYS[:21] if day != DAYS[9]]
    train = pl.DataFrame({"day": days, "sales": [100.0 * day.weekday() + (day - DAYS[0]).days for day in days]})
    test = pl.DataFrame({"day": DAYS[21:35], "sales": [100.0 * day.weekday() + 30 for day in DAYS[21:35]]})
    test = test.with_columns(prediction=pl.col("sales") + 14)
    roles = {"task": "regression", "target": "sales", "time": "day"}
    naive = {"check": "beats_baseline", "metric": "mae", "baseline": {"season": 7}}

    (found,) = mlgate.gate(Scored(), roles | {"gate": [naive]}, test, train=train).findings

    assert measured(test, roles, [{"name": "mase", "season": 7}], train=train) == pytest.approx([14 / 7])
    assert found.details["baseline"] == pytest.approx(30 - np.mean(range(14, 21)))


def test_a_new_series_does_not_let_a_worse_model_beat_the_seasonal_baseline():
    rows = pl.DataFrame([{"sku": sku, "day": day, "sales": 100.0 + sku} for sku in range(11) for day in DAYS[:28]])
    train, test = rows.filter(pl.col("day") < DAYS[21], pl.col("sku") < 10), rows.filter(pl.col("day") >= DAYS[21])
    naive = {"check": "beats_baseline", "metric": "mae", "baseline": {"season": 7}}
    policy = {"task": "regression", "target": "sales", "group": "sku", "time": "day", "gate": [naive]}

    (found,) = mlgate.gate(Scored(), policy, test.with_columns(prediction=pl.col("sales") + 2), train=train).findings

    assert (found.status, found.details["baseline"]) == ("fail", pytest.approx((110 - 104.5) / 11))


def several(seed, *, labels):
    rng = np.random.default_rng(seed)
    truth = rng.random((150, 3)) < [0.5, 0.2, 0.1] if labels else rng.normal(5, [1, 2, 3], (150, 3))
    said = (
        np.round(truth * 0.3 + rng.uniform(0.01, 0.69, truth.shape), 1).clip(0.05, 0.95)
        if labels
        else truth + rng.normal(size=truth.shape)
    )
    names = [f"{'score' if labels else 'prediction'}_{name}" for name in "abc"]
    weights = weights_for(rng, 150)
    rows = pl.DataFrame(dict(zip("abc", truth.T, strict=True)) | dict(zip(names, said.T, strict=True)) | {"w": weights})
    return rows, truth, said, weights


@pytest.mark.parametrize("seed", SEEDS)
def test_multi_label_metrics_are_scikit_learns(seed):
    rows, truth, scores, weights = several(seed, labels=True)
    flagged, weighted = scores >= 0.5, {"sample_weight": weights}
    functions = {"f1": sk.f1_score, "precision": sk.precision_score, "recall": sk.recall_score}
    ranks = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
    expected = {
        "accuracy": sk.accuracy_score(truth, flagged, **weighted),
        "accuracy_micro": 1 - sk.hamming_loss(truth, flagged, **weighted),
        "f1": sk.f1_score(truth, flagged, average="macro", **weighted),
    } | {
        f"{name}_{average}": function(truth, scores if name in ranks else flagged, average=average, **weighted)
        for name, function in (functions | ranks).items()
        for average in ("micro", "macro", "weighted")
    }
    of_one = sk.log_loss(truth[:, 1], scores[:, 1], **weighted)

    values = measured(rows, {"target": list("abc"), "weight": "w"}, [*expected, {"name": "log_loss", "target": "b"}])

    assert values == pytest.approx([*expected.values(), of_one])


@pytest.mark.parametrize("seed", SEEDS)
def test_multi_output_metrics_are_scikit_learns(seed):
    rows, truth, said, weights = several(seed, labels=False)
    functions = {"mae": sk.mean_absolute_error, "rmse": sk.root_mean_squared_error, "r2": sk.r2_score}
    expected = [function(truth, said, sample_weight=weights) for function in functions.values()]
    micro = sk.mean_squared_error(truth, said, sample_weight=weights) ** 0.5
    of_one = sk.r2_score(truth[:, 2], said[:, 2], sample_weight=weights)
    roles = {"task": "regression", "target": list("abc"), "weight": "w"}

    values = measured(rows, roles, [*functions, "rmse_micro", {"name": "r2", "target": "c"}])

    assert values == pytest.approx([*expected, micro, of_one])


def test_a_label_that_no_row_has_is_left_out_of_an_average():
    rows, truth, scores, _ = several(0, labels=True)

    values = measured(rows.with_columns(c=False, score_c=0.1), {"target": list("abc")}, ["roc_auc", "f1"])

    assert values == pytest.approx(
        [
            sk.roc_auc_score(truth[:, :2], scores[:, :2]),
            sk.f1_score(truth[:, :2], scores[:, :2] >= 0.5, average="macro"),
        ]
    )


@pytest.mark.parametrize("name", ["f1_macro", "f1_micro", "recall_weighted", "brier"])
def test_a_rows_influence_is_what_its_weight_does_to_the_figure(name):
    _, labels, scores, _ = several(1, labels=True)
    metric, outputs = Metric.model_validate(name), Outputs((scores >= 0.5) * 1.0, scores)

    def at(weights):
        return metric.linearised(Truth(labels * 1.0, (), weights, task="multilabel", parts=tuple("abc")), outputs)

    slopes = [(at(1 + 1e-6 * row).value - at(np.ones(150)).value) / 1e-6 for row in np.eye(150)[:10]]

    assert at(np.ones(150)).influence[:10] == pytest.approx(slopes, abs=1e-7)
