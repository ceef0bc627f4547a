"""Whether a canary's two arms got the same kind of rows, as they do if rows are assigned at random.

Each input gives a few bounded terms: whether it is missing, its size and spread, or its commonest levels. Their sums
in the candidate's arm are held against chance within each day, by Cochran, Mantel and Haenszel's test.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import narwhals as nw
import numpy as np

from mlgate.measurements import State
from mlgate.predictions.units import Units
from mlgate.roles import Roles
from mlgate.stats.intervals import normal_quantile
from mlgate.stats.pooling import batch_key
from mlgate.tables.table import Table
from mlgate.workflows.rollout.counting import day_of
from mlgate.workflows.rollout.outputs import ARM, LiveRows

MIN_GAP = 0.1
"""In standard deviations. Trials of medicines call arms balanced below it."""
_FALSE_ALARMS = 1e-4
"""At one look, since a rollout may have a hundred."""
_LEVELS, _MAX_DEVIATIONS = 8, 3
_TERMS_PER_QUERY = 250
"""Each takes three columns, and a database allows about a thousand."""


@dataclass(frozen=True, kw_only=True)
class Balance(State):
    balance: dict[str, dict[str, list[float]]]
    """By input and term: the candidate's excess over chance, its variance, and the rows that they rest on."""


def balance_of(live: LiveRows, roles: Roles) -> Balance:
    table = live.table
    taken = {ARM, *filter(None, map(table.find, (*roles.columns_with_a_role, *live.candidate.columns)))}
    inputs = roles.features or [name for name in table.schema if name not in taken]
    terms = list(_terms(table, [name for name in inputs if table.find(name)]))
    # Whole clusters are assigned, so their rows vary together.
    day, alike = day_of(table, roles), Units(table, roles).size
    balance: dict[str, dict[str, list[float]]] = {}
    for start in range(0, len(terms), _TERMS_PER_QUERY):
        names, values = zip(*terms[start : start + _TERMS_PER_QUERY], strict=True)
        for (name, term), (excess, variance, rows) in zip(names, _against_chance(table, values, day), strict=True):
            if variance > 1e-9:
                balance.setdefault(name, {})[term] = np.round([excess, variance * alike, rows / alike], 4).tolist()
    return Balance(balance=balance)


def _against_chance(table: Table, terms: Sequence[nw.Expr], day: nw.Expr | None) -> Iterator[tuple[float, ...]]:
    arm, names = nw.col(ARM).cast(nw.Float64), [f"mlgate term {index}" for index in range(len(terms))]
    table = table.with_columns(
        **{name: each.cast(nw.Float64).fill_null(0) for name, each in zip(names, terms, strict=True)}
    )
    products = {f"{name} squared": nw.col(name) ** 2 for name in names} | {
        f"{name} in arm": nw.col(name) * arm for name in names
    }
    sums = {"mlgate rows": nw.len()} | {name: nw.col(name).sum() for name in (ARM, *names, *products)}
    by_day = table.with_columns(**products).grouped({"mlgate key": arm * 0 if day is None else day}, sums)
    rows, served, *others = by_day.drop("mlgate key").to_numpy().astype(float).T
    totals, squares, in_arm = np.reshape(others, (3, len(terms), len(rows)))
    worth = served * (rows - served) / rows
    excess = (in_arm - totals * served / rows).sum(axis=1)
    variance = (worth * (squares - totals**2 / rows) / np.maximum(rows - 1, 1)).sum(axis=1)
    return zip(excess, variance, repeat(worth.sum()))


def _terms(table: Table, inputs: Sequence[str]) -> Iterator[tuple[tuple[str, str], nw.Expr]]:
    numbers = {name: table.numbers(name) for name in inputs if table.kind(name) in ("int", "float")}
    means = {(name, "mean"): values.mean() for name, values in numbers.items()}
    spread = table.aggregate(means | {(name, "deviation"): values.std() for name, values in numbers.items()})
    texts = [name for name in inputs if table.kind(name) in ("text", "bool")]
    for name in (*numbers, *texts):
        yield (name, "missing"), table.is_missing(name)
    for name, values in numbers.items():
        if (deviation := spread[name, "deviation"]) and math.isfinite(deviation):
            size = ((values - spread[name, "mean"]) / deviation).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
            yield (name, "size"), size
            yield (name, "spread"), size.abs()
    for name, levels in table.frequent(texts, _LEVELS).items() if texts else ():
        for level in levels:
            yield (name, batch_key(str(level).encode())), table.column(name) == level


def uneven_inputs(windows: Sequence[Balance]) -> list[str]:
    """Those in which the arms differ beyond chance and by enough to matter, the widest gap first."""
    sums: dict[tuple[str, str], list[float]] = {}
    for window in windows:
        for name, terms in window.balance.items():
            for term, figures in terms.items():
                sums[name, term] = np.add(sums.get((name, term), 0), figures).tolist()
    least = normal_quantile(1 - _FALSE_ALARMS / max(len(sums), 1))
    gaps: dict[str, float] = {}
    for (name, _), (excess, variance, rows) in sums.items():
        # The correction for continuity keeps one row of a rare level from counting as proof.
        beyond_chance = (abs(excess) - 1) / math.sqrt(variance) if variance else 0
        if beyond_chance > least and (gap := beyond_chance / math.sqrt(rows)) > MIN_GAP:
            gaps[name] = max(gap, gaps.get(name, 0))
    return sorted(gaps, key=lambda name: -gaps[name])
