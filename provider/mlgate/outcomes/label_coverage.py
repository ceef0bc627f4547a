"""Whether the rows that have labels stand for the whole window, or only some labels have come."""

from __future__ import annotations

import math

import narwhals as nw
import numpy as np

from mlgate.phrases import figure, percent
from mlgate.predictions.predictions import Predictions
from mlgate.predictions.task import Binary
from mlgate.profiles.coded_rows import CodedRows
from mlgate.stats.rows import Truth
from mlgate.stats.variation import Reading, Usual, rarity

_MIN_GAP = 0.2
"""In standard deviations of the output. A smaller tilt hardly moves a metric."""
_MIN_Z = 4
_NO_CHANCE = 1e-8
_MAX_CLASSES = 20
"""Each costs the query a few more sums."""
_ADVICE = "See which rows get labels; if the others come later, set `labels: {mature_after: ...}`."


def uneven_labels(window: Predictions, reference: CodedRows) -> str | None:
    """Sentences on which rows have labels, if their outputs are unlike the rest's and the reference's.

    That shows labels that come only for flagged rows, and also positives that come first, since those score higher.
    Under a weak model they hardly do, and the sign is that the labels so far are all of one class.
    A reference whose labels were picked in the same way is a fair comparison, and nothing is said.
    """
    outputs = _outputs(window, reference)
    if not outputs or window.labelled.table.row_count == window.table.row_count:
        return None
    table, is_labelled = window.table, nw.all_horizontal(*map(window.has, window.roles.targets), ignore_nulls=False)
    wanted: dict[tuple[str, str], nw.Expr] = {}
    for name in outputs:
        every = nw.when(window.has(name)).then(table.numbers(name))
        labelled = nw.when(is_labelled).then(every)
        sums = dict(
            rows=every.count(), mean=every.mean(), spread=every.std(), some=labelled.count(), own=labelled.mean()
        )
        wanted |= {(name, key): each for key, each in sums.items()}
    found = table.aggregate(wanted)

    for name, usual in outputs.items():
        rows, mean, spread, some, own = (found[name, key] for key in ("rows", "mean", "spread", "some", "own"))
        if not (spread and 0 < some < rows):
            continue
        rest = (rows * mean - some * own) / (rows - some)
        stands_out = abs(own - rest) > _MIN_Z * spread * math.sqrt(1 / some + 1 / (rows - some))
        if stands_out and abs(own - mean) > _MIN_GAP * spread and abs(own - usual) > abs(mean - usual):
            return (
                f"Only {percent(some / rows)} of the rows have labels, and they are no fair sample: their mean {name} "
                f"is {figure(own)}, against {figure(rest)} in the rows without.{_positives(window, reference)} "
                f"{_ADVICE}"
            )
    if _is_of_one_class(window, reference):
        some = percent(window.labelled.table.row_count / table.row_count)
        positives = _positives(window, reference)
        return f"Only {some} of the rows have labels, and they are no fair sample.{positives} {_ADVICE}"
    return None


def could_be_of_one_class(labels: Truth, reference: CodedRows, days: float) -> bool:
    """Whether chance, or the way that this class comes and goes in the reference, could fill a window with it."""
    is_alike, weights = reference.truth.values == labels.values[0], reference.truth.row_weights
    if np.average(is_alike, weights=weights) ** labels.units > _NO_CHANCE:
        return True

    def reading(share: float, rows: int) -> Reading:
        # On the arcsine scale, a share's error does not depend on the share.
        return Reading(math.asin(math.sqrt(share)), 0.5 / math.sqrt(rows), rows)

    stretches = reference.stretches(days)
    usual = Usual.of(reading(np.average(is_alike[rows], weights=weights[rows]), len(rows)) for rows in stretches)
    return usual.chance([reading(1, labels.rows)]) > rarity(days)


def _outputs(window: Predictions, reference: CodedRows) -> dict[str, float]:
    """The columns that hold the model's numbers, each with its mean in the reference."""
    said, weights = reference.outputs, reference.truth.weights
    if said is None:
        return {}
    if not window.task.has_classes:
        means = np.atleast_1d(np.average(said.predictions, axis=0, weights=weights)).tolist()
        named = zip(window.roles.prediction_columns[:_MAX_CLASSES], means, strict=False)
        return {name: mean for name, mean in named if window.table.find(name)}
    if said.scores is None:
        return {}
    means = np.atleast_1d(np.average(said.scores, axis=0, weights=weights)).tolist()
    return dict(zip(window.score_columns[:_MAX_CLASSES], means, strict=False))


def _is_of_one_class(window: Predictions, reference: CodedRows) -> bool:
    """Beyond chance."""
    if not isinstance(window.task, Binary):
        return False
    share, usual = _shares_positive(window, reference)
    return share in (0, 1) and (usual if share else 1 - usual) ** window.labelled.table.row_count < _NO_CHANCE


def _positives(window: Predictions, reference: CodedRows) -> str:
    if not isinstance(window.task, Binary):
        return ""
    share, usual = _shares_positive(window, reference)
    return f" Of the labels, {percent(share)} are positive, against {percent(usual)} in the reference."


def _shares_positive(window: Predictions, reference: CodedRows) -> tuple[float, float]:
    """Of the window's labels, and of the reference's."""
    assert isinstance(window.task, Binary)
    labelled = window.labelled.table
    share = labelled.filter(labelled.is_in(window.target, [window.task.spelled[1]])).row_count / labelled.row_count
    return share, float(np.average(reference.truth.values, weights=reference.truth.weights))
