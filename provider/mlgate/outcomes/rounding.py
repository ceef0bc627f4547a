"""A window's labels and outputs as counts of alike rows, which any engine can compute and any metric can read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import narwhals as nw
import polars as pl

from mlgate.errors import CheckError
from mlgate.profiles.coded_rows import Rows
from mlgate.profiles.reading import Fetched
from mlgate.roles import Roles
from mlgate.stats.metrics import Metric
from mlgate.tables.sampling import as_table
from mlgate.tables.table import Table

MAX_UNROUNDED_ROWS = 20_000
"""Rounding leaves about this many counts, so it would gain nothing on fewer rows."""
MAX_COUNTS = 1_100_000
"""Room for every pair of a label and a prediction among 1,000 classes."""

# Numbers are rounded to so many steps between one power of two and the next.
_FINE = 512
_COARSE = 8
"""Where a label and its error are both counted, since their steps multiply."""
_STEPS_PER_DEVIATION = 250
"""At least, so that scores that lie close together keep their order."""
_READ_ONLY_ERRORS = ("mae", "rmse")


@dataclass(frozen=True)
class Tally:
    """One entry for each set of alike rows."""

    entries: Rows
    counted: pl.DataFrame
    """The same as they came from the engine, with the labels as the table spells them."""

    @property
    def rows(self) -> pl.Series:
        return self.counted["mlgate rows"]


@dataclass(frozen=True)
class Tallier:
    """Every row of `table` has a label, and a weight that is sound. Rows that lack an output are left out."""

    table: Table
    roles: Roles
    classes: tuple[str, ...]
    rounds: bool

    def labels(self, *, having: Sequence[str]) -> Tally:
        """Of the rows that have all these scores."""
        return self._tally(_with_numbers(self.table, having), {})

    def predictions(self) -> Tally:
        name = self.roles.prediction
        return self._tally(self.table.filter(~self.table.is_missing(name)), {name: self.table.column(name)})

    def scores(self, names: Sequence[str]) -> Tally:
        table = _with_numbers(self.table, names)
        return self._tally(table, {name: self._score(table, name) for name in names})

    def errors(self, metric: Metric) -> Tally:
        """For regression. Rows are alike if their errors and labels nearly are, and stand at the means of both."""
        target, prediction = str(self.roles.target), self.roles.prediction
        table = _with_numbers(self.table, [target, prediction])
        labels = table.numbers(target)
        # R2 reads a label by its distance from the mean, which may be tiny beside the label itself.
        centre = self._mean(table, labels) if metric.name == "r2" else 0.0
        numbers = {prediction: table.numbers(prediction) - labels, target: labels - centre}
        if not self.rounds:
            keys = numbers
        elif metric.name in _READ_ONLY_ERRORS:
            keys = {prediction: _rounded(numbers[prediction], _FINE)}
        else:
            keys = {name: _rounded(values, _COARSE) for name, values in numbers.items()}
        means = self._count(table, keys, numbers)
        means = means.with_columns(means[target] + centre)
        return self._read(means.with_columns(means[prediction] + means[target]))

    def _score(self, table: Table, name: str) -> nw.Expr:
        """Rounded by its distance from 0 or 1, where scores crowd, and more finely if all lie close together."""
        score = table.numbers(name)
        if not self.rounds:
            return score
        mean, deviation = table.aggregate({"mean": score.mean(), "deviation": score.std()}).values()
        needed = _STEPS_PER_DEVIATION * min(abs(mean), abs(1 - mean)) / max(deviation, 1e-9) if deviation else 0
        steps = 2 ** math.ceil(math.log2(max(needed, _FINE)))
        nearest = (score > 0.5).cast(nw.Float64)
        return nearest + _rounded(score - nearest, steps)

    def _mean(self, table: Table, values: nw.Expr) -> float:
        """Without the last digits, which vary from run to run."""
        weight = self._weight(table)
        terms = table.with_columns(**{"mlgate total": values * weight, "mlgate weight": weight})
        total, rows = terms.aggregate({name: nw.col(f"mlgate {name}").sum() for name in ("total", "weight")}).values()
        return float(f"{total / rows:.12g}") if rows else 0.0

    def _weight(self, table: Table) -> nw.Expr:
        return table.numbers(self.roles.weight) if self.roles.weight else nw.lit(1.0)

    def _tally(self, table: Table, outputs: dict[str, nw.Expr]) -> Tally:
        target = str(self.roles.target)
        return self._read(self._count(table, {target: table.column(target), **outputs}, {}))

    def _count(self, table: Table, keys: dict[str, nw.Expr], averaged: dict[str, nw.Expr]) -> pl.DataFrame:
        """For each combination of keys: its rows, the sums of their weights and squared weights, and these means."""
        weight = self._weight(table)
        terms = {"mlgate weight": weight, "mlgate squares": weight * weight}
        terms |= {f"mlgate sum {name}": values * weight for name, values in averaged.items()}
        named = {f"mlgate key {index}": key for index, key in enumerate(keys.values())}
        sums = {"mlgate rows": nw.len()} | {name: nw.col(name).sum() for name in terms}
        counted = table.with_columns(**terms).filter(nw.col("mlgate weight") > 0).grouped(named, sums, MAX_COUNTS + 1)
        if len(counted) > MAX_COUNTS:
            raise CheckError(f"The labels and outputs have over {MAX_COUNTS:,} combinations; is one of them an id?")
        counted = counted.rename(dict(zip(named, keys, strict=True)))
        means = [(counted[f"mlgate sum {name}"] / counted["mlgate weight"]).alias(name) for name in averaged]
        # Engines add in whatever order their threads finish, which moves the last digits from run to run.
        return counted.with_columns(each.round_sig_figs(10) for each in (*counted.select(*terms), *means))

    def _read(self, counted: pl.DataFrame) -> Tally:
        weights = counted["mlgate weight"].to_numpy()
        # Kish's effective size, with which unequal weights give the variance that the rows themselves would.
        counts = weights**2 / counted["mlgate squares"].to_numpy()
        roles = self.roles.model_copy(update={"weight": None, "cluster": None, "id": None})
        fetched = Fetched(
            as_table(counted, self.table), counted, weights, roles, self.classes, labelled=True, counts=counts
        )
        return Tally(fetched.coded([]), counted)


def _with_numbers(table: Table, names: Sequence[str]) -> Table:
    """The rows that have a finite number in each of these columns."""
    finite = [table.numbers(name).abs() < math.inf for name in names]
    return table.filter(nw.all_horizontal(*finite, ignore_nulls=False))


def _rounded(values: nw.Expr, steps: int) -> nw.Expr:
    """To the nearest of `steps` values between one power of two and the next. Zero and the sign are kept."""
    step = math.log(2) / steps
    # A database raises on the logarithm of zero.
    size = (((values.abs() + 1e-300).log() / step + 0.5).floor() * step).exp()
    return size * ((values > 0).cast(nw.Float64) - (values < 0).cast(nw.Float64))
