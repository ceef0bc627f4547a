"""The gate's and monitoring's checks for each task."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mlgate.roles import ROW_BY_ROW, Roles, TaskKind
from mlgate.workflows.starting_policy.spelling import entry, spell

_ROWS_PER_CLASS = 100
_MARGINS = {
    "brier": "-5%",
    "rmse": "-2.5%",
    "pinball": "-2.5%",
    "ndcg": "-2.5%",
    "r2": -0.02,
    "roc_auc": -0.03,
    "accuracy": -0.05,
    "balanced_accuracy": -0.05,
    "mcc": -0.05,
}
"""The loss against the champion that is put down to luck. That of RMSE is the Brier score's 5% of squared error."""
_METRICS: dict[TaskKind, str] = {
    "regression": "rmse",
    "forecast": "pinball",
    "ranking": "ndcg",
    "multilabel": "roc_auc",
    "multioutput": "r2",  # Targets in different units weigh alike in it.
}
_MAX_TARGETS = 10
"""More checks than this, one for each, would bury the rest."""


def main_metric(roles: Roles, class_sizes: list[int]) -> str:
    if roles.kind != "classification" or len(class_sizes) == 2:
        return _METRICS.get(roles.kind, "roc_auc")
    # An average over classes is as noisy as its rarest class, and would hold back every good model.
    return "balanced_accuracy" if min(class_sizes) >= _ROWS_PER_CLASS else "mcc"


def gate_checks(roles: Roles, name: str, *, retraining: bool) -> Iterator[str]:
    metric = _with_options(name)
    yield entry("valid_output")
    if retraining:
        yield "  # The fresher model is the likelier to be right, so it goes in unless it measures worse by a margin."
        yield entry("beats_baseline", metric=metric, require="estimate")
        yield _no_worse(name)
    else:
        yield entry("beats_baseline", metric=metric)
        yield entry("beats_champion", metric=metric)
    if name == "roc_auc":
        yield "  # A model can rank well and still flag everybody, so its scores and its decisions must hold up too."
        yield from map(_no_worse, ("brier", "accuracy", "balanced_accuracy"))
        # A single week can be nearly all of one class, and then no sound model is near the best constant.
        lenient = {"with_champion": "warn"} if retraining else {}
        yield entry("beats_baseline", metric="accuracy", by="-50%", require="estimate", **lenient)
    if coverage := _coverage(roles):
        least = round(0.85 * (roles.parts[-1] - roles.parts[0]), 2)
        yield entry("metric", metric=coverage, min=least, severity="warn")
    if roles.task == "regression" and roles.group and roles.time:
        yield "  # With `train`, hold it to repeating each series' last season, here of 7 steps:"
        yield f"  # - {spell({'check': 'beats_baseline', 'metric': metric, 'baseline': {'season': 7}})}"
    if retraining:
        yield "  # Pin a version that you trust, so that small losses cannot add up from week to week:"
        pinned = {"metric": metric, "baseline": {"version": 1}, "by": _MARGINS[name], "require": "estimate"}
        yield f"  # - {spell({'check': 'beats_baseline', **pinned})}"
    if roles.kind in ROW_BY_ROW:
        yield "  # Which columns are sensitive, such as sex, age or origin? Name them here; only you can know."
        compared = "rmse" if roles.task == "regression" else "selection_rate" if name == "roc_auc" else "accuracy"
        yield f"  # - {{check: fairness, by: [COLUMN], metric: {compared}, min_ratio: 0.8}}"
        yield "  # - {check: invariance, change: {kind: swap, column: COLUMN}, max_share: 0.01}"


def monitor_checks(roles: Roles, name: str) -> Iterator[str]:
    yield entry("volume", severity="warn")
    yield entry("feature_drift", severity="warn")
    yield "  # The rest need the model's logged outputs, and all but the first need labels."
    yield entry("prediction_drift", severity="warn")
    if name == "roc_auc":
        yield entry("performance", metric=name, max_drop=0.05, min=0.5)
        yield "  # A new base rate leaves the ranking as it was. This needs scores that are probabilities."
        yield entry("performance", metric="brier", max_drop="25%")
        yield "  # Sound scores can still be turned into useless decisions."
        yield entry("performance", metric="balanced_accuracy", max_drop=0.05, false_alarms=0.001)
    elif roles.kind == "classification":
        yield entry("performance", metric=name, max_drop=0.05)
        yield entry("performance", metric="accuracy", max_drop=0.1)
    elif roles.kind == "multioutput" and len(roles.targets) <= _MAX_TARGETS:
        yield from (
            entry("performance", metric={"name": "rmse", "target": each}, max_drop="10%") for each in roles.parts
        )
    else:
        yield entry("performance", metric=_with_options(name), max_drop="5%" if name == "ndcg" else "10%")
    if coverage := _coverage(roles):
        yield entry("performance", metric=coverage, max_drop=0.15)
    if roles.kind in ROW_BY_ROW:
        yield entry("concept_drift")


def _no_worse(name: str) -> str:
    return entry("beats_champion", metric=_with_options(name), by=_MARGINS[name], require="estimate")


def _with_options(name: str) -> str | dict[str, Any]:
    return {"name": name, "k": 10} if name == "ndcg" else name


def _coverage(roles: Roles) -> dict[str, Any] | None:
    return {"name": "coverage", "between": [roles.parts[0], roles.parts[-1]]} if len(roles.quantiles) > 1 else None
