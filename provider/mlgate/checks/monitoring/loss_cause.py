"""How much of a loss the inputs explain. This is the part of `performance` that needs rows, and fits models."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from mlgate.checks.monitoring.metric_over_time import MetricOverTime, chiefly, labelled_sample
from mlgate.checks.window import Window
from mlgate.measurements import Estimate
from mlgate.phrases import figure, sentences

if TYPE_CHECKING:
    from mlgate.outcomes.comparison import Comparison
    from mlgate.stats.metrics import Metric

Cause = Literal["inputs", "concept", "both", "unknown"]

_ADVICE: dict[Cause, str] = {
    "inputs": "The model is meeting harder cases, so find out why the population changed before you retrain.",
    "concept": "The labels follow from the features in a new way: retrain on recent rows.",
    "both": "The concept has changed as well: retrain on recent rows, and find out why the population changed.",
    "unknown": (
        "Before you retrain, check that the model and its logging are as they were, "
        "and that the reference is not its training data."
    ),
}
_HINT_OF_CONCEPT = 0.01
"""The loss is already established, so less evidence will do to say where it comes from."""


class Diagnosis(NamedTuple):
    words: str
    details: dict[str, Any]
    estimate: Estimate
    """The metric as the inputs lead one to expect it."""


def diagnose(check: MetricOverTime, window: Window, reference: Estimate, realised: Estimate) -> Diagnosis:
    comparison = check.compare(window, labelled=True)
    estimate = check.moved(reference, comparison.expected_change(check.metric, check.confidence))
    drop, explained = check.drop(reference, realised), check.drop(reference, estimate)
    cause, columns, words, advice = _explain(check.metric, comparison, drop, explained)
    details = dict(explained=explained, unexplained=drop - explained, cause=cause, columns=columns, advice=advice)
    remark = window.if_sampled(labelled_sample(window).window_size, "The cause")
    return Diagnosis(sentences(words, advice, remark), details | comparison.shift.outside().details, estimate)


def _explain(
    metric: Metric, comparison: Comparison, drop: float, explained: float
) -> tuple[Cause, list[str], str, str]:
    """Where a loss comes from, the columns behind the inputs' part, the two in words, and what to do."""
    outside = comparison.shift.outside()
    warning = outside.warning("so the cause is in doubt")
    if outside.is_most or math.isnan(explained):
        unplaced = "No feature stands out, so first check that the model and its logging are as they were."
        advice = "If such rows are here to stay, retrain with them." if outside.columns else unplaced
        return "unknown", [], warning, advice

    by_inputs = explained > drop / 3
    by_concept = explained < drop * 2 / 3 and comparison.concept_change(_HINT_OF_CONCEPT).p_value < _HINT_OF_CONCEPT
    cause: Cause = ("both" if by_concept else "inputs") if by_inputs else ("concept" if by_concept else "unknown")
    columns = comparison.columns_behind(metric, -metric.sign * explained) if by_inputs else []
    part = "all" if explained >= drop else "none" if explained < drop / 20 else figure(explained)
    split = f"The inputs explain {part} of the loss of {figure(drop)}{chiefly(columns)}."
    neither = "No change of concept shows either." if cause == "unknown" else ""
    return cause, columns, sentences(split, warning, neither), _ADVICE[cause]
