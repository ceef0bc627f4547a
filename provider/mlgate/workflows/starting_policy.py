"""A first policy from a sample, loose enough for the next batch of the same data."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Collection, Iterator
from typing import Any

import narwhals as nw
import numpy as np

from mlgate.errors import CheckError, DataError, UsageError
from mlgate.identifiers import pseudonym
from mlgate.phrases import listed
from mlgate.predictions.units import read_numbers
from mlgate.profiles.times import with_times
from mlgate.tables.options import ReadOptions
from mlgate.tables.sources import open_table
from mlgate.tables.table import Table
from mlgate.tables.times import posix_unit
from mlgate.tables.values import adapt

_MAX_LEVELS = 20
"""A longer list of values is more than anyone would review."""
_ROWS_PER_LEVEL = 5
"""A rarer value suggests that the sample has missed others, and may be private."""
_ROWS_PER_CLASS = 100
_MARGINS = {
    "brier": "-5%",
    "rmse": "-2.5%",
    "roc_auc": -0.03,
    "accuracy": -0.05,
    "balanced_accuracy": -0.05,
    "mcc": -0.05,
}
"""The loss against the champion that is put down to luck. That of RMSE is the Brier score's 5% of squared error."""
_ID_NAME = re.compile(r"(?i:^id|[_ -]id|uuid)$|[a-z]I[Dd]$")
_EVENT_NAME = re.compile(
    r"(?i)((event|created?|scored?|predict(ed|ion)|logged|request(ed)?|transaction)[_ -]?)?"
    r"(at|on|ts|ds|dt|day|date|time|datetime|timestamp)"
)
_ROWS_PER_ID = 100
"""What is shared by more rows than this, such as a store's id, is a category."""


def starting_policy(
    data: Any,
    *,
    target: str,
    positive: Any = None,
    model: str | None = None,
    retraining: bool = False,
    read: ReadOptions | None = None,
) -> str:
    """Commented YAML for all three stages. With `retraining`, a fresh model that is no worse replaces the champion."""
    table = open_table(data, read)
    if not table.row_count:
        raise DataError(f"{table.source} has no rows to learn a policy from.")
    try:
        target = table.require(target)
    except CheckError as error:
        raise UsageError(str(error)) from None
    names = [name for name in table.schema if table.kind(name) not in ("list", "struct", "other")]
    levels = table.frequent(names, _MAX_LEVELS + 1)
    classes = list(levels.get(target, ()))
    if len(classes) < 2:
        raise DataError(f"{target} needs at least two different values.")
    regression = table.kind(target) in ("int", "float") and (
        len(classes) > _MAX_LEVELS or any(label % 1 for label in classes)
    )
    binary = len(classes) == 2 and not regression
    if positive is not None:
        fits = [label for label in classes if str(label).casefold() == str(positive).casefold() or label == positive]
        if not binary or not fits:
            raise UsageError(f"The positive class must be one of exactly two values of {target}.")
        positive = fits[0]
    elif binary and set(classes) != {0, 1}:
        either = listed(sorted(classes), joiner="or")
        raise UsageError(f"Say with --positive which value of {target} is the positive class: {either}.")
    ids = [name for name in names if name != target and _ID_NAME.search(name)]
    keys = [name for name in ids if set(levels[name].values()) == {1}]
    ids = keys or [name for name in ids if _names_individuals(table, name, levels[name])]
    time = _time_column(table, {name: levels[name] for name in names if name not in (target, *ids)})

    # An average over classes is as noisy as its rarest class, and would hold back every good model.
    of_many = "balanced_accuracy" if min(levels[target].values()) >= _ROWS_PER_CLASS else "mcc"
    metric = "rmse" if regression else "roc_auc" if binary else of_many
    reading = read.model_dump(mode="json", exclude_defaults=True) if read else {}
    roles = {"model": model, "task": "regression" if regression else None, "target": target, "positive": positive}
    roles |= {"id": ids[0] if ids else None, "time": time, "read": reading or None}
    lines = [
        f"# A starting policy, from a sample of {table.row_count:,} rows. Its limits are loose: tighten them.",
        *([] if model else ["# model: NAME  # The registered model in MLflow."]),
        *(f"{key}: {_spell(value)}" for key, value in roles.items() if value is not None),
        *([] if time else _hint_on_time(table)),
        "",
        "data:",
        *_data_checks(table, levels, ids[:1], None if regression else target),
        _entry("leakage", severity="warn"),
        *([] if regression else [_entry("rows_per_class", min=1)]),
        "",
        "gate:",
        *_gate_checks(metric, retraining=retraining),
        "",
        "monitor:",
        _entry("volume", severity="warn"),
        _entry("feature_drift", severity="warn"),
        "  # The rest need the model's logged outputs, and all but the first need labels.",
        _entry("prediction_drift", severity="warn"),
        *_outcome_checks(metric),
    ]
    return "\n".join(lines) + "\n"


def _names_individuals(table: Table, name: str, commonest: Collection[Any]) -> bool:
    """Such as customers, each of whom has a few rows."""
    if len(commonest) <= _MAX_LEVELS:
        return False
    repeats = table.repeats([name])
    return repeats.rows <= _ROWS_PER_ID * (repeats.rows - repeats.shared + repeats.sets)


def _time_column(table: Table, levels: dict[str, dict[Any, int]]) -> str | None:
    """Every row has a time of its own happening, which its order or its name tells from a birthday or a due date."""
    ranks = {}
    for name, values in levels.items():
        may_be = table.kind(name) in ("date", "datetime") or (values and _holds_times(table, name, values))
        if may_be and (dated := with_times(table, name)):
            seconds = read_numbers(dated, name)
            steps = np.sign(np.diff(seconds))
            is_ordered = steps.any() and abs(steps.sum()) >= 0.9 * np.abs(steps).sum()
            is_named = bool(_EVENT_NAME.fullmatch(name))
            # Numbers that rise may as well be serial numbers.
            if not np.isnan(seconds).any() and (is_named or (is_ordered and table.kind(name) not in ("int", "float"))):
                ranks[name] = bool(is_ordered), is_named, np.count_nonzero(steps)
    return max(ranks, key=ranks.__getitem__, default=None)


def _hint_on_time(table: Table) -> Iterator[str]:
    if name := next((name for name in table.schema if table.kind(name) in ("date", "datetime")), None):
        yield f"# time: {_spell(name)}  # If this is when a row was scored. Without it, a day's luck counts as proof."


def _data_checks(table: Table, levels: dict[str, dict[Any, int]], keys: list[str], label: str | None) -> Iterator[str]:
    rows = table.row_count
    numeric = [name for name in levels if table.kind(name) in ("int", "float") and name not in keys]
    wanted: dict[tuple[str, str], nw.Expr] = {(name, "count"): table.column(name).count() for name in levels}
    for name in numeric:
        finite = nw.when(table.numbers(name).is_finite()).then(table.numbers(name))
        wanted |= {(name, "min"): finite.min(), (name, "max"): finite.max(), (name, "finite"): finite.count()}
    seen = table.aggregate(wanted)

    yield _entry("row_count", min=max(rows // 10, 1))
    yield "  - check: schema\n    columns:"
    for name in table.schema:
        is_known = levels.get(name) and (table.kind(name) != "int" or len(levels[name]) > 1)
        yield f"      {_spell(name)}: {table.kind(name) if is_known else 'any'}"
    if keys and set(levels[keys[0]].values()) == {1}:
        yield _entry("unique", columns=keys)
    # A sample of n rows with no fault still allows a rate of a few in n.
    slack = min(max(10 / rows, 0.02), 0.5)
    by_share: dict[float, list[str]] = {}
    for name in levels:
        filled = seen[name, "count"] / rows
        by_share.setdefault(math.floor(100 * (filled - slack - (1 - filled) / 2) + 1e-9) / 100, []).append(name)
    for share in sorted((share for share in by_share if share > 0), reverse=True):
        yield _entry("not_null", columns=by_share[share], mostly=share)

    mostly = round(1 - slack, 2)
    yield "  # New values and outliers only warn, until you know the true limits."
    for name, counts in levels.items():
        if (name != label and _holds_times(table, name, counts)) or any(pseudonym(each) != each for each in counts):
            continue
        is_category = table.kind(name) == "text" and counts and min(counts.values()) >= _ROWS_PER_LEVEL
        if len(counts) <= _MAX_LEVELS and (is_category or (name == label and name in numeric)):
            yield _entry("in_set", column=name, values=sorted(counts), mostly=mostly, severity="warn")
        elif name in numeric and seen[name, "finite"] == seen[name, "count"] and len(counts) > 1:
            low, high = seen[name, "min"], seen[name, "max"]
            reach = high - low
            bounds = {"min": 0 if low >= 0 else _rounded(low - reach, reach), "max": _rounded(high + reach, reach)}
            yield _entry("range", column=name, **bounds, mostly=mostly, severity="warn")


def _holds_times(table: Table, name: str, values: Collection[Any]) -> bool:
    """As ISO text or POSIX numbers. The next batch will have later ones."""
    if table.kind(name) == "text":
        return all("-" in value and adapt(value, nw.Date()) for value in values)
    return table.kind(name) in ("int", "float") and bool(values and posix_unit(min(values), max(values)))


def _gate_checks(metric: str, *, retraining: bool) -> Iterator[str]:
    yield _entry("valid_output")
    if retraining:
        yield "  # The fresher model is the likelier to be right, so it goes in unless it measures worse by a margin."
        yield _entry("beats_baseline", metric=metric, require="estimate")
        yield _no_worse(metric)
    else:
        yield _entry("beats_baseline", metric=metric)
        yield _entry("beats_champion", metric=metric)
    if metric == "roc_auc":
        yield "  # A model can rank well and still flag everybody, so its scores and its decisions must hold up too."
        yield from map(_no_worse, ("brier", "accuracy", "balanced_accuracy"))
        # A single week can be nearly all of one class, and then no sound model is near the best constant.
        lenient = {"severity": "warn"} if retraining else {}
        yield _entry("beats_baseline", metric="accuracy", by="-50%", require="estimate", **lenient)
    if retraining:
        yield "  # Pin a version that you trust, so that small losses cannot add up from week to week:"
        pinned = {"metric": metric, "baseline": {"version": 1}, "by": _MARGINS[metric], "require": "estimate"}
        yield f"  # - {_spell({'check': 'beats_baseline', **pinned})}"
    yield "  # Which columns are sensitive, such as sex, age or origin? Name them here; only you can know."
    compared = {"roc_auc": "selection_rate", "rmse": "rmse"}.get(metric, "accuracy")
    yield f"  # - {{check: fairness, by: [COLUMN], metric: {compared}, min_ratio: 0.8}}"
    yield "  # - {check: invariance, change: {kind: swap, column: COLUMN}, max_share: 0.01}"


def _no_worse(metric: str) -> str:
    return _entry("beats_champion", metric=metric, by=_MARGINS[metric], require="estimate")


def _outcome_checks(metric: str) -> Iterator[str]:
    if metric == "roc_auc":
        yield _entry("performance", metric=metric, max_drop=0.05, min=0.5)
        yield "  # A new base rate leaves the ranking as it was. This needs scores that are probabilities."
        yield _entry("performance", metric="brier", max_drop="25%")
        yield "  # Sound scores can still be turned into useless decisions."
        yield _entry("performance", metric="balanced_accuracy", max_drop=0.05, false_alarms=0.001)
    elif metric == "rmse":
        yield _entry("performance", metric=metric, max_drop="10%")
    else:
        yield _entry("performance", metric=metric, max_drop=0.05)
        yield _entry("performance", metric="accuracy", max_drop=0.1)
    yield _entry("concept_drift")


def _rounded(bound: float, reach: float) -> float:
    digits = 1 - math.floor(math.log10(reach)) if reach else 15
    rounded = round(bound, digits)
    return int(rounded) if rounded.is_integer() else rounded


def _entry(check: str, **options: Any) -> str:
    return f"  - {_spell({'check': check, **options})}"


def _spell(value: Any) -> str:
    """As YAML on one line. Text is bare only where it cannot be taken for anything else."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z_]([A-Za-z0-9_ -]*[A-Za-z0-9_])?", value):
        return json.dumps(value) if value.lower() in ("true", "false", "null", "yes", "no", "on", "off") else value
    return json.dumps(value, default=str, ensure_ascii=not str(value).isprintable())
