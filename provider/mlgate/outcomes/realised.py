"""A metric on all of a window's labelled rows, computed where the rows are."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Protocol

import narwhals as nw
import numpy as np

from mlgate.errors import CheckError
from mlgate.measurements import Estimate
from mlgate.outcomes.rounding import MAX_UNROUNDED_ROWS, Tallier
from mlgate.predictions.predictions import Predictions, Usable, logged
from mlgate.predictions.tally import Tally
from mlgate.predictions.task import Binary
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Truth
from mlgate.tables.sampling import sample_size

MAX_ROWS_READ = 5_000_000
"""A few columns of so many leave room on a 2 GB worker."""


class Estimator(Protocol):
    def __call__(self, confidence: float, *, in_time: bool = True, skewed: bool = False) -> Estimate:
        """The metric with its interval. Only `in_time` are the rows of a day or a series taken to err together."""


@dataclass(frozen=True)
class Realised:
    rows: int
    """How many the value rests on."""
    labels: Truth
    at: Estimator
    remark: str = ""
    """What was taken from a sample, if anything."""


def realise(metric: Metric, rows: Predictions) -> Realised:
    """From counts. Only a user's function, and the interval where rows come in clusters, need a sample of rows.

    Series, queries, grades and several numbers a row are not counted, so there the labels and outputs are read.
    """
    if few := as_arrays(rows):
        return Realised(len(few.truth), few.truth, _estimator(metric, few))
    if (rows.roles.group or rows.task.parts or metric.reads == "grades") and not metric.is_custom:
        read = rows.sample(filter(None, [rows.roles.time]), MAX_ROWS_READ, labelled=True).usable()
        remark = f"This is from a sample of {MAX_ROWS_READ:,} rows." if rows.table.row_count > MAX_ROWS_READ else ""
        return Realised(len(read.truth), read.truth, _estimator(metric, read), remark)
    if not (metric.is_custom or rows.roles.cluster or rows.units.size > 1):
        return _from_counts(metric, rows)

    size = sample_size(len(rows.task.classes))
    # A stratified sample has weights, which a user's function may not take.
    sample = rows.sample(filter(None, [rows.roles.time]), size, labelled=True, stratify=not metric.is_custom).usable()
    sampled = Realised(len(sample.truth), sample.truth, _estimator(metric, sample))
    if rows.table.row_count <= size:
        return sampled
    if metric.is_custom:
        return replace(sampled, remark=f"Your own metric needs rows, so this is from a sample of {size:,}.")

    counted = _from_counts(metric, rows)

    def at(confidence: float, *, in_time: bool = True, skewed: bool = False) -> Estimate:
        value, spread = counted.at(confidence).value, sampled.at(confidence, in_time=in_time, skewed=skewed)
        return _around(value, spread.value - spread.low, spread.high - spread.value, metric, counted.rows)

    return Realised(
        counted.rows, sample.truth, at, f"Rows share clusters, so the interval is from a sample of {size:,}."
    )


def as_arrays(rows: Predictions) -> Usable | None:
    """A few rows that count alike and lack no output serve every metric as they are. Counts would be no fewer."""
    table = rows.table
    if not table.is_small or rows.roles.weight:
        return None

    def read() -> Usable | None:
        with suppress(CheckError):  # Only a metric that reads the faulty column should tell of it.
            kept, _, outputs = usable = rows.usable()
            # A column that is blank in every row passes for one that was never logged.
            has_scores = outputs is not None and (outputs.scores is not None or not rows.score_columns)
            predicted = filter(table.find, rows.roles.prediction_columns)
            if kept.all() and has_scores and all(table.having(name) is table for name in predicted):
                return usable
        return None

    return table.once("as arrays", read, given=(rows.task, rows.roles))


def _from_counts(metric: Metric, rows: Predictions) -> Realised:
    tallier, scores = Tallier(rows, rounds=rows.table.row_count > MAX_UNROUNDED_ROWS), rows.score_columns
    if not rows.task.has_classes:
        tally = tallier.errors(metric)
    elif metric.reads != "scores" or not scores:
        tally = tallier.predictions()
    elif len(scores) == 1 or not tallier.rounds:
        tally = tallier.scores(scores)
    else:
        return _ClassByClass(tallier, scores).realise(metric)
    return _realised(tally, _estimator(metric, tally.usable))


def _estimator(metric: Metric, rows: Usable) -> Estimator:
    truth = cache(partial(_truth, rows))
    figure = cache(lambda: metric.linearised(rows.truth, logged(rows.outputs)))

    def at(confidence: float, *, in_time: bool = True, skewed: bool = False) -> Estimate:
        if metric.is_custom:
            return metric.estimate(truth(in_time), logged(rows.outputs), confidence)
        return metric.interval(figure(), truth(in_time), confidence, skewed=skewed)

    return at


def _truth(rows: Usable, in_time: bool) -> Truth:
    return rows.truth if in_time else replace(rows.truth, blocks=None, series_are_given=True)


def _realised(tally: Tally, at: Estimator) -> Realised:
    return Realised(int(tally["rows"].sum()), replace(tally.usable.truth, counts=tally["rows"]), at)


def _around(value: float, down: float, up: float, metric: Metric, rows: int) -> Estimate:
    least, most = metric.definition.bounds
    return Estimate(value, max(value - down, least), min(value + up, most), rows)


class _ClassByClass:
    """No two rows are alike in many scores at once, so each class is counted against the rest, on its own."""

    def __init__(self, tallier: Tallier, scores: list[str]) -> None:
        self._tallier, self._scores, self._labels = tallier, scores, tallier.labels(having=scores)

    def realise(self, metric: Metric) -> Realised:
        truth, plain = self._labels.usable.truth, metric.model_copy(update={"of_class": None, "average": None})
        codes = np.unique(truth.values).tolist()
        if metric.name == "log_loss":
            # It reads only the score of a row's own class, as it would of a positive among two.
            own = nw.coalesce(*(nw.when(self._has(code)).then(self._score(code)) for code in codes))
            return _realised(self._labels, _estimator(plain, self._as_two_classes(~own.is_null(), own)))

        totals = np.bincount(truth.values, truth.weights, len(truth.classes))
        if metric.name == "brier":  # It is the sum of those of each class.
            shares = dict.fromkeys(range(len(truth.classes)), 1.0)
        elif metric.of_class is not None:
            shares = {truth.code(metric.of_class): 1.0}
            if not shares.keys() <= set(codes):
                raise CheckError(f"No row has the class {metric.of_class!r}.")
        else:
            shares = {c: totals[c] / totals.sum() if metric.average == "weighted" else 1 / len(codes) for c in codes}
        parts = [(share, self._as_two_classes(self._has(code), self._score(code))) for code, share in shares.items()]
        return _realised(self._labels, partial(_added_up, plain, parts))

    def _has(self, code: int) -> nw.Expr:
        target = self._tallier.rows.target
        spellings = self._labels.counted[target].filter(self._labels.usable.truth.values == code)
        return self._tallier.rows.table.is_in(target, spellings.to_list())

    def _score(self, code: int) -> nw.Expr:
        """The model gives no chance to a class that the reference lacks."""
        return self._tallier.rows.table.numbers(self._scores[code]) if code < len(self._scores) else nw.lit(0.0)

    def _as_two_classes(self, is_positive: nw.Expr, score: nw.Expr) -> Usable:
        rows = self._tallier.rows
        table = rows.table.with_columns(**{rows.table.require(rows.target): is_positive, rows.roles.score: score})
        tallier = replace(self._tallier, rows=Predictions(table, rows.roles, Binary((0, 1))))
        return tallier.scores([rows.roles.score]).usable


def _added_up(
    metric: Metric, parts: list[tuple[float, Usable]], confidence: float, *, in_time: bool = True, skewed: bool = False
) -> Estimate:
    """A weighted sum of the metric for each class against the rest, with an interval that errs on the wide side.

    A row is a positive of one class only, so the errors that positives cause add in squares. It is a negative of all
    the others, and counts do not show how those errors go together, so they are taken to add in full.
    """
    value, squares, in_full = 0.0, np.zeros(2), np.zeros(2)
    for share, rows in parts:
        truth, outputs = _truth(rows, in_time), logged(rows.outputs)
        part = metric.estimate(truth, outputs, confidence, skewed=skewed)
        variances = metric.linearised(truth, outputs).influence ** 2 / truth.counts
        by_negatives = variances[truth.values == 0].sum() / (variances.sum() or 1)
        reach = share * np.array([part.value - part.low, part.high - part.value])
        value += share * part.value
        if truth.blocks is not None:
            by_negatives = 1  # A day's luck is shared by all its classes.
        squares += reach**2 * max(1 - by_negatives, 0)
        in_full += reach * math.sqrt(by_negatives)
    down, up = np.sqrt(squares) + in_full
    return _around(value, down, up, metric, 0)
