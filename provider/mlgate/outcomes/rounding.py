"""Scores and errors rounded so that rows are alike, which keeps a tally short and a metric all but exact."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import narwhals as nw

from mlgate.phrases import significant
from mlgate.predictions.predictions import Predictions
from mlgate.predictions.tally import Tally
from mlgate.stats.metrics import Metric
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


@dataclass(frozen=True)
class Tallier:
    """Every row has a label. Those that lack an output are left out."""

    rows: Predictions
    rounds: bool

    def labels(self, *, having: Sequence[str]) -> Tally:
        """Of the rows that have all these scores."""
        return _with_labels(self.rows.having(having), {})

    def predictions(self) -> Tally:
        name = self.rows.roles.prediction
        return _with_labels(self.rows.having([name]), {name: self.rows.table.column(name)})

    def scores(self, names: Sequence[str]) -> Tally:
        rows = self.rows.having(names)
        return _with_labels(rows, {name: self._score(rows.table, name) for name in names})

    def errors(self, metric: Metric) -> Tally:
        """For regression. Rows are alike if their errors and labels nearly are, and stand at the means of both."""
        target, prediction = self.rows.target, self.rows.roles.prediction
        rows = self.rows.having([target, prediction])
        labels = rows.table.numbers(target)
        # R2 reads a label by its distance from the mean, which may be tiny beside the label itself.
        centre = _mean(rows, labels) if metric.name == "r2" else 0.0
        numbers = {prediction: rows.table.numbers(prediction) - labels, target: labels - centre}
        if not self.rounds:
            keys = numbers
        elif metric.grain == "errors":
            keys = {prediction: rounded(numbers[prediction], _FINE)}
        else:
            keys = {name: rounded(values, _COARSE) for name, values in numbers.items()}
        tally = Tally.of(
            rows, keys, {"error": numbers[prediction], "label": numbers[target]}, by_block=True, most=MAX_COUNTS
        )
        label, error = (tally.counted[f"mlgate {name}"] / tally.counted["mlgate weight"] for name in ("label", "error"))
        means = {target: label + centre, prediction: label + centre + error}
        return replace(tally, counted=tally.counted.with_columns(**means))

    def _score(self, table: Table, name: str) -> nw.Expr:
        """Rounded by its distance from 0 or 1, where scores crowd, and more finely if all lie close together."""
        score = table.numbers(name)
        if not self.rounds:
            return score
        mean, deviation = table.aggregate({"mean": score.mean(), "deviation": score.std()}).values()
        needed = _STEPS_PER_DEVIATION * min(abs(mean), abs(1 - mean)) / max(deviation, 1e-9) if deviation else 0
        steps = 2 ** math.ceil(math.log2(max(needed, _FINE)))
        nearest = (score > 0.5).cast(nw.Float64)
        return nearest + rounded(score - nearest, steps)


def _with_labels(rows: Predictions, outputs: dict[str, nw.Expr]) -> Tally:
    return Tally.of(rows, {rows.target: rows.table.column(rows.target), **outputs}, by_block=True, most=MAX_COUNTS)


def _mean(rows: Predictions, values: nw.Expr) -> float:
    """Without the last digits, which vary from run to run."""
    terms = rows.table.with_columns(**{"mlgate total": values * rows.units.weight, "mlgate weight": rows.units.weight})
    total, weight = terms.aggregate({name: nw.col(f"mlgate {name}").sum() for name in ("total", "weight")}).values()
    return significant(total / weight, 12) if weight else 0.0


def rounded(values: nw.Expr, steps: int) -> nw.Expr:
    """To the nearest of `steps` values between one power of two and the next. Zero and the sign are kept."""
    step = math.log(2) / steps
    # A database raises on the logarithm of zero.
    size = (((values.abs() + 1e-300).log() / step + 0.5).floor() * step).exp()
    return size * ((values > 0).cast(nw.Float64) - (values < 0).cast(nw.Float64))
