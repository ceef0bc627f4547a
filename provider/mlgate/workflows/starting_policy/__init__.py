"""A first policy from a sample, loose enough for the next batch of the same data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mlgate.errors import CheckError, DataError, UsageError
from mlgate.policy import load_policy
from mlgate.roles import TaskName
from mlgate.tables.options import ReadOptions
from mlgate.tables.sources import open_table
from mlgate.workflows.starting_policy.data_checks import MAX_LEVELS, data_checks
from mlgate.workflows.starting_policy.graded_checks import graded_gate_checks, graded_monitor_checks
from mlgate.workflows.starting_policy.guessing import (
    Levels,
    guess_id_and_time,
    guess_task,
    hint_on_time,
    settle_positive,
)
from mlgate.workflows.starting_policy.model_checks import gate_checks, main_metric, monitor_checks
from mlgate.workflows.starting_policy.spelling import entry, spell


def starting_policy(
    data: Any,
    *,
    target: str | Sequence[str] = (),
    task: TaskName | None = None,
    group: str | None = None,
    quantiles: Sequence[float] = (),
    score: str | None = None,
    human: str | dict[str, str] | None = None,
    positive: Any = None,
    model: str | None = None,
    retraining: bool = False,
    read: ReadOptions | None = None,
) -> str:
    """Commented YAML for all three stages. With `retraining`, a fresh model that is no worse replaces the champion."""
    if not target and task != "graded":
        raise UsageError("Name the column to predict with --target or, for a judge's grades, give --task graded.")
    table = open_table(data, read)
    if not table.row_count:
        raise DataError(f"{table.source} has no rows to learn a policy from.")
    try:
        targets = list(map(table.require, [target] if isinstance(target, str) else target))
        group = group and table.require(group)
    except CheckError as error:
        raise UsageError(str(error)) from None
    names = [name for name in table.schema if table.kind(name) not in ("list", "struct", "other")]
    levels: Levels = {name: {} for name in targets} | table.frequent(names, MAX_LEVELS + 1)
    if group and not (task or quantiles):
        raise UsageError("With --group, say whether it is a query or a series: --task ranking, or --task regression.")
    task = task or ("regression" if quantiles else guess_task(table, levels, targets))
    positive = settle_positive(levels, targets, task, positive)
    ids, time = guess_id_and_time(table, {name: levels[name] for name in names if name not in (*targets, group)}, group)

    keys = {"model": model, "task": None if task == "classification" else task, "target": _one_or_more(targets)}
    keys |= {"positive": positive, "group": group, "id": _one_or_more(ids), "time": time}
    keys |= {"prediction": {level: f"p{100 * level:g}" for level in sorted(quantiles)} or None}
    keys |= {"score": score, "human": human}
    keys |= {"read": (read and read.model_dump(mode="json", exclude_defaults=True)) or None}
    keys = {key: value for key, value in keys.items() if value is not None}
    roles = load_policy(keys)
    label = roles.sole_target if roles.kind == "classification" else None
    metric = main_metric(roles, list(levels[label].values()) if label else [])
    if task == "graded":
        gate, monitor = graded_gate_checks(table, roles, retraining=retraining), graded_monitor_checks(roles)
    else:
        gate, monitor = gate_checks(roles, metric, retraining=retraining), monitor_checks(roles, metric)
    lines = [
        f"# A starting policy, from a sample of {table.row_count:,} rows. Its limits are loose: tighten them.",
        *([] if model else ["# model: NAME  # The registered model in MLflow."]),
        *(f"{key}: {spell(value)}" for key, value in keys.items()),
        *([] if ids else ["# id: COLUMN  # What names a row. Labels that come in another table are joined on it."]),
        *([] if time else hint_on_time(table)),
        "",
        "data:",
        *data_checks(table, {name: levels[name] for name in names}, ids, label, time),
        *([entry("leakage", severity="warn")] if len(targets) == 1 else []),
        *([entry("no_gaps", severity="warn")] if roles.task == "regression" and group and time else []),
        *([entry("rows_per_class", min=1)] if label else []),
        "",
        "gate:",
        *gate,
        "",
        "monitor:",
        *monitor,
    ]
    return "\n".join(lines) + "\n"


def _one_or_more(names: list[str]) -> Any:
    return names if len(names) > 1 else next(iter(names), None)
