"""A gate check's measurements on all the live rows so far, made so that they may be asked for every day."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mlgate.checks.performance import BeatsChampion
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.measurements import Comparison, Measurement, Unmeasured, Worst
from mlgate.phrases import counted
from mlgate.stats.intervals import MIN_CLUSTERS
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs, Truth
from mlgate.stats.sequential import MAX_FORESEEN, level_of_one_look, units_to_narrow
from mlgate.workflows.rollout.pooling import Pool

GROSS_LOSS = 1.5
"""No ordinary day makes one sound model lose half as much again as another, so that need not wait for more days."""
_GROSS_SHARE = 0.06
"""Of the check's chance of error. At the usual confidence, that is three standard errors."""
_GROSS_ROWS = 100
"""Losses are skewed, and a mean of fewer is not normal three standard errors out."""


def measure_pool(check: GateCheck, pool: Pool) -> Iterator[Measurement]:
    wanted = check.counted()
    if wanted and wanted.rival == "champion" and pool.is_canary and not isinstance(check, BeatsChampion):
        raise CheckError(f"`{check.check}` needs both models' outputs for the same rows, which a canary does not give.")
    pool = pool.with_even_arms if isinstance(check, BeatsChampion) else pool.of_candidate
    if pool.rows == 0 or pool.lacks_a_class:
        lacking = "each class" if pool.rows else "each model" if pool.is_canary else "the candidate"
        yield Unmeasured(check.subject, f"There are no rows yet of {lacking}.", n=pool.rows)
        return

    confidence, trial = getattr(check, "confidence", 0.95), pool.trial()
    if isinstance(check, BeatsChampion) and pool.rows >= _GROSS_ROWS and _loses_grossly(check.metric, trial):
        # Withdrawing is cheap and harm is not, so the rows alone are proof enough.
        wary = check.model_copy(update={"confidence": 1 - _GROSS_SHARE * (1 - confidence)})
        (claim,) = wary.measure(pool.trial(by_day=False))
        if isinstance(claim, Comparison) and not claim.no_interval and claim.limit.is_under(claim.estimate.high):
            gross = f"{claim.message} That is at least half as much loss again, which waits for no more {pool.unit}s."
            yield replace(claim, message=gross, estimate=replace(claim.estimate, n=pool.rows))
            return
    level = level_of_one_look(confidence, max(pool.days, MIN_CLUSTERS))
    for measured in check.model_copy(update={"confidence": level}).measure(trial):
        yield _still_open(measured, pool, confidence)


def _still_open(measured: Measurement, pool: Pool, confidence: float) -> Measurement:
    if isinstance(measured, Worst):
        return replace(measured, among=[_still_open(each, pool, confidence) for each in measured.among])
    if not isinstance(measured, Comparison):
        return measured
    estimate, bound = measured.estimate, measured.limit.nearest_bound(measured.estimate.value)
    details = {key: value for key, value in measured.details.items() if key not in ("confidence", "attempt")}
    if pool.days < MIN_CLUSTERS:
        early = f"That is from {counted(pool.days, pool.unit)}, and an interval needs {MIN_CLUSTERS}."
        return replace(measured, no_interval=early, details=details)
    gap = estimate.value - (bound or 0)
    reach = estimate.value - estimate.low if gap > 0 else estimate.high - estimate.value
    more = units_to_narrow(confidence, pool.days, abs(gap) / reach) if 0 < reach < math.inf else None
    outlook = f"about {counted(more, 'more ' + pool.unit)} would" if more else f"even {MAX_FORESEEN} more may not"
    evidence = estimate.evidence and replace(estimate.evidence, name=pool.unit, count=pool.days)
    return replace(
        measured,
        estimate=replace(estimate, evidence=evidence),
        outlook=f"{outlook} settle it",
        details=details | ({"days_left": more} if reach > abs(gap) else {}),
    )


def _loses_grossly(metric: Metric, trial: Trial) -> bool:
    truth, theirs = trial.truth, trial.champion_for(metric)
    assert theirs is not None
    ours, champions = (_loss(metric, *each) for each in truth.of_each(trial.candidate, theirs))
    return champions >= 0 and ours > GROSS_LOSS * champions


def _loss(metric: Metric, truth: Truth, outputs: Outputs) -> float:
    """The mean loss, or else how far the metric is from its best."""
    if (losses := metric.losses(truth, outputs)) is not None:
        return float(np.average(losses, weights=truth.weights))
    return abs(metric.definition.bounds[metric.higher_is_better] - metric.value(truth, outputs))
