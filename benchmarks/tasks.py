"""Forecasts, rankings, several targets and grades: how sound the gate's verdicts are, and what a million rows cost.

python -m benchmarks.tasks decisions [TRIALS]
python -m benchmarks.tasks speed
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, ndtri
from sklearn import metrics as sk

import mlgate
from benchmarks.gate_speed import fastest
from mlgate import Scored

LEVELS = {0.1: "p10", 0.5: "p50", 0.9: "p90"}
MODELS = ("new", "old")
TARGETS = list("abc")


def forecasts(rng, series, days, shared=0.0):
    """Each model is off by `shared` of its own in each series and on each day, as are the sales themselves."""

    def luck():
        return (
            shared * (rng.normal(size=(series, 1)) + rng.normal(size=days)) + rng.normal(size=(series, days))
        ).ravel()

    sku, day = np.indices((series, days)).reshape(2, -1)
    rows = {"sku": sku, "day": np.datetime64("2026-01-01") + day, "y": 20 + luck()}
    for model in MODELS:
        middle = 20 + 0.5 * luck()
        rows |= {f"{model}_{name}": middle + ndtri(level) for level, name in LEVELS.items()}
    return pl.DataFrame(rows)


def lists(rng, queries, length=None):
    query = np.repeat(np.arange(queries), length or rng.integers(2, 30, queries))
    merit = rng.normal(size=len(query)) + rng.normal(0, 0.5, queries)[query]
    scores = {model: merit + rng.normal(size=len(query)) for model in MODELS}
    return pl.DataFrame({"query": query, "y": np.digitize(merit, [0.8, 1.6])} | scores)


def labels(rng, size):
    odds = rng.normal(size=(size, 1)) + rng.normal([0, -1, -2.5], 1, (size, 3))
    rows = dict(zip(TARGETS, (rng.random(odds.shape) < expit(1.5 * odds)).T, strict=True))
    return _with_outputs(rows, lambda: expit(odds + rng.normal(0, 0.5, (size, 1)) + rng.normal(0, 0.5, odds.shape)))


def values(rng, size):
    signal = rng.normal(size=(size, 3)) * [1, 2, 5]
    rows = dict(zip(TARGETS, (signal + rng.normal(size=(size, 1))).T, strict=True))
    return _with_outputs(rows, lambda: signal + rng.normal(0, 0.5, (size, 1)) + rng.normal(0, 0.5, signal.shape))


def grades(rng, size, checked=None, cuts=(-2, -1.3, -0.6, 0.3), apart=False):
    """From 1 to 5, unless cut otherwise. If people grade `checked` rows too, the judge favours the new model."""
    rows, ease = {}, rng.normal(0, 0.7, size)
    for place, (model, favour) in enumerate(zip(MODELS, (0.3 * bool(checked), 0), strict=True)):
        merit = ease + rng.normal(0, 0.7, size)
        rows[model] = 1.0 + np.digitize(merit + rng.normal(favour, 0.4, size), cuts)
        if checked:
            is_checked = np.arange(size) // checked == place * apart
            rows[f"{model}_human"] = np.where(is_checked, 1.0 + np.digitize(merit, cuts), np.nan)
    return pl.DataFrame(rows, nan_to_null=True).with_row_index("id")


def _with_outputs(rows, outputs):
    named = ((f"{model}_{name}", each) for model in MODELS for name, each in zip(TARGETS, outputs().T, strict=True))
    return pl.DataFrame(rows | dict(named)).with_row_index("id")


FORECAST = {"task": "regression", "target": "y", "id": ["sku", "day"], "prediction": LEVELS}
SERIES = FORECAST | {"group": "sku", "time": "day"}
RANKING = {"task": "ranking", "target": "y", "group": "query"}
LABELS, VALUES = {"target": TARGETS, "id": "id"}, {"task": "regression", "target": TARGETS, "id": "id"}
GRADED = {"task": "graded", "id": "id", "human": {model: f"{model}_human" for model in MODELS}}
OF_FORECASTS = ["pinball", {"name": "coverage", "between": [0.1, 0.9]}]
OF_LISTS = [{"name": "ndcg", "k": 10}, "mrr", "map", {"name": "recall", "k": 5}]


@dataclass
class Scenario:
    roles: dict
    metrics: list
    draw: Callable
    """The test rows of two equal models."""
    population: Callable
    """So many that their figures are the true ones."""
    given: dict = field(default_factory=dict)


def _with_mase(series, days, shared):
    """Every series has the same scale in the training rows, which the intervals take as known."""
    past = pl.DataFrame({"day": np.datetime64("2025-12-30") + np.arange(2), "y": [19.0, 21.0]})
    return Scenario(
        SERIES,
        [*OF_FORECASTS, "mase"],
        lambda rng: forecasts(rng, series, days, shared),
        lambda rng: pl.concat(forecasts(rng, 40, 40, shared) for _ in range(1_500)),
        {"train": past.join(pl.DataFrame({"sku": np.arange(max(series, 40))}), how="cross")},
    )


def _graded(checked, **options):
    return Scenario(
        GRADED if checked else GRADED | {"human": None},
        ["mean_grade"],
        lambda rng: grades(rng, 2_000, checked, **options),
        lambda rng: grades(rng, 2_000_000, checked and 2_000_000, **options | {"apart": False}),
    )


SCENARIOS = {
    "2,000 grades from 1 to 5, by a fair judge": _graded(None),
    "2,000 by a judge that favours the candidate, 200 by people too": _graded(200),
    "the same, on other rows for each model": _graded(200, apart=True),
    "the same, with 30 by people": _graded(30),
    "2,000 of pass or fail, 70% pass, 200 by people too": _graded(200, cuts=[-0.52]),
    "the same, 93% pass": _graded(200, cuts=[-1.5]),
    "forecast, 1,000 independent rows": Scenario(
        FORECAST | {"id": None},
        OF_FORECASTS,
        lambda rng: forecasts(rng, 1_000, 1).drop("day"),
        lambda rng: forecasts(rng, 2_000_000, 1).drop("day"),
    ),
    "forecast, 50 series by 28 days, independent": _with_mase(50, 28, 0.0),
    "forecast, 50 series by 28 days, both sharing errors": _with_mase(50, 28, 0.5),
    "forecast, 12 series by 14 days, both sharing errors": _with_mase(12, 14, 0.5),
    "ranking, 200 queries": Scenario(RANKING, OF_LISTS, lambda rng: lists(rng, 200), lambda rng: lists(rng, 300_000)),
    "three labels, 1,000 rows": Scenario(
        LABELS,
        ["f1_micro", "f1_macro", "roc_auc", {"name": "recall", "target": "c"}, "accuracy"],
        lambda rng: labels(rng, 1_000),
        lambda rng: labels(rng, 2_000_000),
    ),
    "three outputs, 1,000 rows": Scenario(
        VALUES, ["rmse", "mae_micro", "r2"], lambda rng: values(rng, 1_000), lambda rng: values(rng, 2_000_000)
    ),
}


def gate(rows, roles, checks, **given):
    report = mlgate.gate(Scored(score="new"), roles | {"gate": checks}, rows, Scored(score="old"), **given)
    assert all(found.status != "error" for found in report.findings), report.reason
    return report.findings[: len(checks)]


def decisions(trials=2_000):
    print("| Rows | Metric | Interval holds | Gain's holds | Equal model promoted |\n|---|---|---|---|---|")
    for name, each in SCENARIOS.items():
        rng = np.random.default_rng(0)
        own = [{"check": "metric", "metric": metric, "min": -1} for metric in each.metrics]
        gains = [{"check": "beats_champion", "metric": metric} for metric in each.metrics]
        true = [found.value for found in gate(each.population(rng), each.roles, own, **each.given)]
        outcomes = []
        for _ in range(trials):
            findings = gate(each.draw(rng), each.roles, own + gains, **each.given)
            wanted = zip(findings, [*true, *[0] * len(gains)], strict=True)
            held = [found.interval[0] <= value <= found.interval[1] for found, value in wanted]
            outcomes.append([*held, *(found.status == "pass" for found in findings[len(own) :])])
        for found, shares in zip(findings, np.mean(outcomes, axis=0).reshape(3, -1).T, strict=False):
            print(f"| {name} | {found.subject} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


def _columns(rows, model, names):
    return rows.select(f"{model}_{name}" for name in names).to_numpy()


def plain_pinball(rows, model):
    return np.mean([sk.mean_pinball_loss(rows["y"], rows[f"{model}_{name}"], alpha=q) for q, name in LEVELS.items()])


def plain_ndcg(rows, model):
    """The lists are of one length and in order, as scikit-learn needs them, and it is told to ignore ties."""
    return sk.ndcg_score(*(rows[name].to_numpy().reshape(-1, 20) for name in ("y", model)), k=10, ignore_ties=True)


def plain_f1(rows, model):
    return sk.f1_score(rows[TARGETS].to_numpy(), _columns(rows, model, TARGETS) >= 0.5, average="macro")


def plain_rmse(rows, model):
    return sk.root_mean_squared_error(rows[TARGETS].to_numpy(), _columns(rows, model, TARGETS))


def plain_grade(rows, model):
    """PPI++ as its paper writes it, with no interval."""
    judge, human = rows[model].to_numpy(), rows[f"{model}_human"].to_numpy()
    seen = ~np.isnan(human)
    weight = np.cov(judge[seen], human[seen], ddof=0)[0, 1] / judge.var() * (1 - seen.mean())
    return weight * judge[~seen].mean() + np.mean(human[seen] - weight * judge[seen])


MILLIONS = {
    "grades": (GRADED, "mean_grade", lambda rng: grades(rng, 1_000_000, 2_000), plain_grade),
    "forecast": (SERIES, "pinball", lambda rng: forecasts(rng, 10_000, 100), plain_pinball),
    "ranking": (RANKING, OF_LISTS[0], lambda rng: lists(rng, 50_000, 20), plain_ndcg),
    "three labels": (LABELS, "f1_macro", lambda rng: labels(rng, 1_000_000), plain_f1),
    "three outputs": (VALUES, "rmse", lambda rng: values(rng, 1_000_000), plain_rmse),
}


def speed():
    print("| A million rows | `beats_champion` | Reading them, and scikit-learn's figure for each model | Ratio |")
    print("|---|---|---|---|")
    for name, (roles, metric, draw, plain) in MILLIONS.items():
        with tempfile.TemporaryDirectory() as folder:
            draw(np.random.default_rng(0)).write_parquet(path := Path(folder, "rows.parquet"))

            def plainly(path=path, plain=plain):
                rows = pl.read_parquet(path)
                return [plain(rows, model) for model in MODELS]

            checks = [{"check": "beats_champion", "metric": metric}]
            (ours, (found,)), (theirs, figures) = fastest(lambda: gate(path, roles, checks), 5), fastest(plainly, 5)  # noqa: B023
        assert np.allclose([found.details["candidate"], found.details["champion"]], figures)
        print(f"| {name} | {ours:.3f} s | {theirs:.3f} s | {ours / theirs:.1f}x |", flush=True)


if __name__ == "__main__":
    {"decisions": decisions, "speed": speed}[sys.argv[1]](*map(int, sys.argv[2:]))
