"""The mean of a judge's grades, corrected by those that people gave to some of the same rows."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mlgate.errors import UnmeasurableError
from mlgate.phrases import counted, figure
from mlgate.stats.intervals import Linearised, uncertainty, weighted_mean
from mlgate.stats.rows import Array, Outputs, Truth, rows_with

MIN_HUMAN_GRADES = 10
MIN_TO_TRUST_THE_JUDGE = 20
"""Fewer human grades can all agree with the judge by chance, so they are used alone."""
_FLATTERY = 1.5
"""The judge's weight is fitted to the rows that then show its errors, which makes those smaller by this part in n."""
_NO_CHANCE = 5
"""In standard errors."""
_ROWS_TO_FIND_STEP = 10_000


def judges_mean(truth: Truth, outputs: Outputs) -> Linearised:
    grades = outputs.predictions
    return replace(weighted_mean(grades, truth.row_weights, truth.counts), step=_step(grades))


def corrected_mean(truth: Truth, outputs: Outputs) -> Linearised:
    """What people would give on average, had they graded every row.

    This is prediction-powered inference with the tuned weight of PPI++ (Angelopoulos, Duchi and Zrnic 2023). It assumes
    that people's rows were drawn at random, and nothing of the judge: a poor one only narrows the interval less.
    """
    if outputs.human is None:
        return judges_mean(truth, outputs)
    is_checked = ~np.isnan(outputs.human) & (truth.row_weights > 0)
    if (checked := rows_with(is_checked, truth.counts)) < MIN_HUMAN_GRADES:
        raise UnmeasurableError(
            f"There {'is' if checked == 1 else 'are'} {counted(checked, 'human grade')} to correct the judge with, and "
            f"{MIN_HUMAN_GRADES} are needed for each model, in the columns that the policy's `human` names."
        )
    rows = np.flatnonzero(is_checked)
    judge, human, weights = outputs.predictions, outputs.human[rows], truth.row_weights[rows]
    overall, people = weighted_mean(judge, truth.row_weights, truth.counts), weighted_mean(human, weights)
    trust, unchecked = 0.0, 1 - weights.sum() / truth.row_weights.sum()
    if np.ptp(judge) > 0 and checked < truth.rows:
        variance = float(overall.influence @ (judge - overall.value))
        _require_a_fair_sample(truth, judge, rows, overall, variance / checked)
        if checked >= MIN_TO_TRUST_THE_JUDGE:
            trust = max(float(people.influence @ (judge[rows] - overall.value)) / variance, 0)

    correction = weighted_mean(human - trust * judge[rows], weights)
    influence = trust * overall.influence
    influence[rows] += correction.influence * (1 + bool(trust) * unchecked * _FLATTERY / checked)
    return Linearised(
        trust * overall.value + correction.value, influence, checked, step=_step(human), checked=is_checked
    )


def _require_a_fair_sample(truth: Truth, judge: Array, rows: Array, overall: Linearised, by_chance: float) -> None:
    """People who look mostly at what the judge failed, say, do not show how it errs elsewhere."""
    own = weighted_mean(judge[rows], truth.row_weights[rows])
    if (gap := abs(own.value - overall.value)) <= _NO_CHANCE * math.sqrt(by_chance):
        return
    influence = -overall.influence
    influence[rows] += own.influence
    if gap > _NO_CHANCE * uncertainty(replace(overall, influence=influence), truth).error:
        raise UnmeasurableError(
            f"The rows that people graded are no fair sample: the judge gives them {figure(own.value)} on average, and "
            f"all rows {figure(overall.value)}. Draw the rows for people at random."
        )


def _step(grades: Array) -> float:
    """If all grades are the same, the next is taken to be a whole point away."""
    levels = np.unique(grades[:: 1 + len(grades) // _ROWS_TO_FIND_STEP])
    return float(np.diff(levels).min()) if len(levels) > 1 else 1.0
