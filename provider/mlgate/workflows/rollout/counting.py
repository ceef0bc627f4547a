"""One window's live rows as counts, by one grouped query in their own engine.

Rows are alike if their outputs lie in one step of a grid, and stand at their means. So a metric is all but exact, and
two models that differ by less than a step are still told apart.
"""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import Any

import narwhals as nw
import polars as pl

from mlgate.checks.base import Counted
from mlgate.errors import CheckError
from mlgate.measurements import State
from mlgate.models import Scored
from mlgate.outcomes.rounding import rounded
from mlgate.predictions.blocks import local_seconds
from mlgate.predictions.human import human_grades
from mlgate.predictions.predictions import Predictions
from mlgate.predictions.tally import Tally
from mlgate.predictions.task import Regression
from mlgate.predictions.units import COUNT, UNIT
from mlgate.roles import Roles
from mlgate.stats.intervals import MIN_CLUSTERS
from mlgate.stats.pooling import batch_key
from mlgate.tables.table import Table
from mlgate.workflows.rollout.outputs import ARM, BY_PEOPLE, LiveRows, has_values
from mlgate.workflows.rollout.rare_groups import under_tags

DAY, WEIGHT = "mlgate day", "mlgate total weight"
MAX_COUNTS = 500_000
BUCKETS = 32
"""Clusters are dealt into so many, the same way in each window, which allows for those that come back."""

_FEW_ROWS = 2_000
_STEPS, _STEPS_FOR_FEW = 8, 256
"""In one standard deviation, at least."""
_MAX_LOG_ODDS_STEP = 0.25
_TELLING_ROWS = 100
_TINY = 1e-15


@dataclass(frozen=True, kw_only=True)
class Counts(State):
    counts: dict[str, list[Any]]
    """By column. Where a regression has labels, each output is kept as its error."""
    outputs: list[dict[str, Any]]
    """The columns of the candidate, and of its rival if it has one."""


def day_of(table: Table, roles: Roles) -> nw.Expr | None:
    """A time that is no date names its own periods. Without one, each window is a unit."""
    if roles.time is None:
        return None
    seconds = local_seconds(table, roles.time)
    return table.text(roles.time) if seconds is None else (seconds / 86_400).floor()


def count(live: LiveRows, roles: Roles, wanted: Counted, *, labelled: bool) -> Counts | None:
    """Rows that lack a label or an output that is needed are left out. None if that is all of them."""
    rival = live.champion if wanted.rival == "champion" else wanted.rival
    models = [_read_of(each, wanted, roles) for each in (live.candidate, rival) if each]
    target = roles.sole_target if labelled and roles.targets else None
    table = live.table.filter(
        has_values(live.table, [*filter(None, [target]), *(n for m in models for n in m.columns)])
    )
    grid = _Grid(table, roles, wanted, target)
    grid.measure(models)
    if table.row_count == 0:
        return None

    keys = dict(grid.keys(models))
    for judge in (each.columns[0] for each in models) if roles.human else ():
        name = BY_PEOPLE(judge)
        keys[name] = nw.col(name) if name in table.schema else human_grades(table, roles, judge)
    keys |= {DAY: day} if (day := day_of(table, roles)) is not None else {}
    keys |= {ARM: nw.col(ARM)} if live.is_canary else {}
    rows = Predictions(table, series_as_clusters(table, roles), Regression())
    tally = Tally.of(rows, keys, grid.means, by_unit=True, most=MAX_COUNTS * BUCKETS)
    counts = _merged(tally, list(keys), list(grid.means))
    if len(counts) > MAX_COUNTS:
        raise CheckError(
            f"The window has over {MAX_COUNTS:,} combinations of labels and outputs. With many classes, use a metric"
            " of labels; with an attribute of many values, give it `bands`."
        )
    kept = counts.drop(name for name in counts.columns if name.startswith("mlgate step"))
    kept = reduce(under_tags, (name for name, edges in wanted.groups.items() if not edges), kept)
    outputs = [{"prediction": each.prediction, "score": each.score} for each in models]
    return as_counts(kept.drop(() if roles.weight else WEIGHT), outputs, table.row_count)


def as_counts(entries: pl.DataFrame, outputs: list[dict[str, Any]], rows: int) -> Counts:
    entries = entries.with_columns(pl.selectors.float().round_sig_figs(9), pl.selectors.temporal().cast(pl.String))
    columns = entries.to_dict(as_series=False)
    batch = batch_key(json.dumps(columns, default=str).encode()) if rows >= _TELLING_ROWS else None
    return Counts(counts=columns, outputs=outputs, batch=batch)


def series_as_clusters(table: Table, roles: Roles) -> Roles:
    """Where a forecast has enough of them, as in the gate."""
    name = None if roles.cluster else roles.group
    has_enough = name and len(table.frequent([name], MIN_CLUSTERS)[name]) == MIN_CLUSTERS
    return roles.model_copy(update={"cluster": name}) if has_enough else roles


def dealt(units: pl.Series) -> pl.Series:
    """Each unit's bucket."""
    units = units.cast(pl.String)
    buckets = {unit: zlib.crc32(unit.encode()) % BUCKETS for unit in units.drop_nulls().unique()}
    return units.replace_strict(buckets, default=None, return_dtype=pl.Int32)


def _read_of(model: Scored, wanted: Counted, roles: Roles) -> Scored:
    """Only the columns that the check reads, since each one more multiplies the counts."""
    has_own_cut = isinstance(model.score, str) and isinstance(roles.threshold, float) and roles.threshold != 0.5
    if model.score and not roles.quantiles and (wanted.reads in ("scores", "ranks") or has_own_cut):
        return Scored(score=model.score)
    return Scored(prediction=model.prediction) if model.prediction else Scored(score=model.score)


def _merged(tally: Tally, keys: list[str], means: list[str]) -> pl.DataFrame:
    counted = tally.counted
    if UNIT in counted.columns:
        counted = counted.with_columns(dealt(counted[UNIT]))
        keys = [*keys, UNIT]
    weight = pl.col("mlgate weight").sum()
    averaged = ((pl.col(f"mlgate {name}").sum() / weight).alias(name) for name in means)
    sums = pl.col("mlgate rows").sum().alias(COUNT), weight.alias(WEIGHT)
    return counted.group_by(keys, maintain_order=True).agg(*sums, *averaged)


@dataclass
class _Grid:
    """What keeps rows apart, and which columns are then averaged."""

    table: Table
    roles: Roles
    wanted: Counted
    target: str | None
    means: dict[str, nw.Expr] = field(default_factory=dict)
    _spread: dict[tuple[str, str], Any] = field(default_factory=dict)

    @property
    def _is_regression(self) -> bool:
        return self.roles.task != "classification"

    def measure(self, models: list[Scored]) -> None:
        """One scan, for the size of the steps."""
        numbers = {name: self._number(name) for model in models for name in self._numeric(model)}
        numbers |= {self.target: self.table.numbers(self.target)} if self.target and self._is_regression else {}
        self.means = numbers
        figures = {
            (name, figure): expression
            for name, values in numbers.items()
            for figure, expression in {
                "least": values.min(), "most": values.max(), "plain": values.std(), "log odds": _log_odds(values).std()
            }.items()
        }  # fmt: skip
        self._spread = self.table.aggregate(figures)
        for name in numbers:
            if not all(math.isfinite(self._spread[name, end] or 0) for end in ("least", "most")):
                raise CheckError(f"{name} is infinite in some rows.")
            if self.table.row_count and self._spread[name, "least"] is None:
                raise CheckError(f"{name} holds no numbers.")

    def keys(self, models: list[Scored]) -> Iterator[tuple[str, nw.Expr]]:
        steps: list[nw.Expr] = []
        if self.target and not self._is_regression:
            yield self.target, self.table.column(self.target)
        elif self.target and self.wanted.reads == "values":
            label = self.table.numbers(self.target)
            steps += [(label / self._step(self.target, "plain")).floor(), rounded(label, 2)]
        for model in {each.columns: each for each in models}.values():
            yield from self._keys_of(model, steps)
        for name, edges in self.wanted.groups.items():
            yield name, _within_band(self.table.numbers(name), edges) if edges else self.table.column(name)
        yield from ((f"mlgate step {index}", step) for index, step in enumerate(steps))

    def _keys_of(self, model: Scored, steps: list[nw.Expr]) -> Iterator[tuple[str, nw.Expr]]:
        if isinstance(model.prediction, str) and not self._is_regression:
            yield model.prediction, self.table.column(model.prediction)
        elif self.wanted.reads == "labels" and not self._is_regression:
            scores = list(map(self.table.numbers, model.columns))
            cut = self.roles.threshold if len(scores) == 1 else nw.max_horizontal(*scores)
            steps += [score >= cut for score in scores]
        else:
            for name in self._numeric(model):
                values = self._number(name)
                are_chances = (
                    not self._is_regression and 0 <= self._spread[name, "least"] <= self._spread[name, "most"] <= 1
                )
                step = self._step(name, "log odds" if are_chances else "plain")
                place = ((_log_odds(values) if are_chances else values) / step).floor()
                if self.wanted.reads == "ranks":
                    # Means would put a step's positives above its negatives, where a tie is right.
                    del self.means[name]
                    middle = (place + 0.5) * step
                    yield name, 1 / (1 + (middle * -1).exp()) if are_chances else middle
                else:
                    steps += [place, *(side for cut in self.wanted.cuts for side in (values < cut, values > cut))]

    def _numeric(self, model: Scored) -> tuple[str, ...]:
        return model.columns if self._is_regression or not model.prediction else ()

    def _number(self, name: str) -> nw.Expr:
        values = self.table.numbers(name)
        return values - self.table.numbers(self.target) if self.target and self._is_regression else values

    def _step(self, name: str, scale: str) -> float:
        """A power of two, so that the grids of all windows line up."""
        steps = _STEPS_FOR_FEW if self.table.row_count <= _FEW_ROWS else _STEPS
        step = 2.0 ** math.floor(math.log2(max(self._spread[name, scale] or 0, 1e-6) / steps))
        return min(step, _MAX_LOG_ODDS_STEP) if scale == "log odds" else step


def _within_band(values: nw.Expr, edges: Sequence[float]) -> nw.Expr:
    """One number for each band. The mean of a count of one row would be that row's own age or income."""
    ends = [edges[0] - abs(edges[0]) - 2, *edges, edges[-1] + abs(edges[-1]) + 2]
    first, *middles = ((low + high) / 2 for low, high in pairwise(ends))
    above = [nw.when(values >= edge).then(middle) for edge, middle in zip(edges, middles, strict=True)]
    return nw.coalesce(*reversed(above), nw.when(values < edges[0]).then(first)).cast(nw.Float64)


def _log_odds(chances: nw.Expr) -> nw.Expr:
    # A database raises on the logarithm of anything that is not above zero.
    return (chances.abs() + _TINY).log() - ((1 - chances).abs() + _TINY).log()
