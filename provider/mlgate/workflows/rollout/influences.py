"""A rollout's counts for a metric that reads whole lists, or several numbers a row, where no two rows are alike.

Each row stands for the window's figure plus its own influence on it (Tukey's pseudo-value), and those are averaged by
day and unit. A metric that is a mean, such as NDCG or the pinball loss, comes out exact. Any other, such as a macro F1,
is the mean of the windows' own figures.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TypeGuard

import numpy as np
import polars as pl

from mlgate.checks.base import Needs
from mlgate.checks.performance import BeatsBaseline, BeatsChampion
from mlgate.checks.performance.claims import MetricClaim
from mlgate.checks.pinned import Pinned
from mlgate.checks.scored_rows import ScoredRows
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.models.model import adapt
from mlgate.predictions.task import Task
from mlgate.predictions.units import COUNT, UNIT, Units
from mlgate.roles import OF_SEVERAL, OF_VALUES, Roles
from mlgate.stats.intervals import Linearised, weighted_mean
from mlgate.stats.metric_table import Definition
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Array, Outputs, Truth
from mlgate.workflows.rollout.counting import BUCKETS, DAY, WEIGHT, Counts, as_counts, day_of, dealt, series_as_clusters
from mlgate.workflows.rollout.outputs import ARM, LiveRows, has_values

_NEW, _OLD, _NO_LABEL = "mlgate new", "mlgate old", "mlgate no label"


def goes_by_influence(check: GateCheck, roles: Roles) -> TypeGuard[MetricClaim]:
    return isinstance(check, MetricClaim) and (roles.kind in OF_SEVERAL or check.metric.reads in ("quantiles", "order"))


def count_influences(live: LiveRows, roles: Roles, check: MetricClaim) -> Counts | None:
    """None if the window has no row with all that is needed, or too few to define the metric."""
    is_paired = isinstance(check, BeatsChampion) and not live.is_canary
    read = [*roles.targets, *live.candidate.columns, *(live.champion.columns if is_paired else ())]
    table = live.table.filter(has_values(live.table, read))
    roles = series_as_clusters(table, roles)
    keys = {DAY: day_of(table, roles), UNIT: Units(table, roles).key}
    table = table.with_columns(**{name: key for name, key in keys.items() if key is not None})
    kept = [name for name in (DAY, UNIT, ARM) if name in table.schema]
    needs = [check.needs(), Needs(columns=tuple(kept))]
    trial = Trial(ScoredRows(table, roles, needs, adapt(live.candidate), adapt(live.champion)))
    if not len(trial):
        return None

    said = {_NEW: trial.candidate}
    if isinstance(check, BeatsBaseline):
        said[_rival_of(check, roles)] = check.outputs_in(trial)
    elif is_paired and trial.champion:
        said[_OLD] = trial.champion
    rows, truth = trial.scored.read(kept) if kept else pl.DataFrame(), trial.truth
    arms = [rows[ARM].to_numpy() == arm for arm in (0, 1)] if live.is_canary else [slice(None)]
    totals = {name: _totals(check.metric, truth, outputs, arms) for name, outputs in said.items()}
    if any(np.isnan(each).any() for each in totals.values()):
        return None

    own = pl.Series(np.arange(len(truth)) % BUCKETS, dtype=pl.Int32)
    units = dealt(rows[UNIT]).fill_null(own) if UNIT in kept else own
    rows = rows.with_columns(pl.DataFrame({UNIT: units, WEIGHT: truth.shares, **totals})).filter(pl.col(WEIGHT) > 0)
    weight = pl.col(WEIGHT).sum()
    entries = rows.group_by(*dict.fromkeys([*kept, UNIT])).agg(
        pl.len().alias(COUNT), weight, pl.col(*said).sum() / weight
    )
    names = [*said, _NEW] if isinstance(check, BeatsChampion) and live.is_canary else list(said)
    entries = entries.sort(*dict.fromkeys([*kept, UNIT])).with_columns(**{_NO_LABEL: 0.0})
    return as_counts(entries, [{"prediction": name, "score": None} for name in names], len(trial))


def _totals(metric: Metric, truth: Truth, outputs: Outputs, arms: list[Array] | list[slice]) -> Array:
    """Each row's pseudo-value, times its share. NaN where the metric is not defined."""
    totals = np.zeros(len(truth))
    for rows in arms:
        if (own := truth[rows]).units:
            figure = _figure(metric, own, outputs[rows])
            totals[rows] = figure.value * own.shares + figure.influence * own.shares.sum()
    return totals


def _figure(metric: Metric, truth: Truth, outputs: Outputs) -> Linearised:
    try:
        return metric.linearised(truth, outputs)
    except CheckError:
        if metric.grain != "ranks" or outputs.scores is None:
            raise
        return Linearised(math.nan, np.zeros(len(truth)), 0)  # The window has no positive to rank.


def on_influences(check: MetricClaim, roles: Roles) -> tuple[GateCheck, Roles]:
    """The check and the roles that read such counts, as if they were a regression's predictions."""
    changed: dict[str, object] = {"metric": _MeanOfRows.model_construct(**dict(check.metric))}
    if isinstance(check, BeatsBaseline):
        changed["baseline"] = Pinned(column=_rival_of(check, roles))
    return check.model_copy(update=changed), Roles(task="regression", target=_NO_LABEL, time=roles.time)


def _rival_of(check: BeatsBaseline, roles: Roles) -> str:
    return check.baseline_name(Task.of((), roles.kind, roles.parts))


class _MeanOfRows(Metric):
    """Keeps the metric's names, direction and bounds."""

    @property
    def definition(self) -> Definition:
        plain = {"loss": None, "per_class": False, "option": None, "optional": None}
        return replace(super().definition, reads="values", figure=_mean, tasks=OF_VALUES, **plain)  # type: ignore[arg-type]


def _mean(truth: Truth, outputs: Outputs) -> Linearised:
    return weighted_mean(outputs.predictions, truth.row_weights, truth.counts)
