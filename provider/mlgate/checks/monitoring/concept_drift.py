"""A change in how the label follows from the features."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.monitoring.metric_over_time import MIN_EVENTS, labelled_sample, sentences, too_little
from mlgate.checks.window import SearchOverTime, Window
from mlgate.measurements import Limit, Measurement, Search, Unmeasured
from mlgate.phrases import counted, figure, listed
from mlgate.predictions.predictions import Predictions
from mlgate.predictions.task import Binary

if TYPE_CHECKING:
    from mlgate.outcomes.comparison import Comparison
    from mlgate.roles import Roles

_MIN_CLUSTERS = 25
"""A change must stand out among clusters, and with fewer even a large one cannot."""


class ConceptDrift(SearchOverTime):
    """The label follows from the features as it did in the reference, whatever the features themselves have done.

    It names the features whose effect changed. Rows that lie outside what the reference covers are left out, and it
    does not pass if they are a tenth of the window.
    """

    check: Literal["concept_drift"] = "concept_drift"
    max_size: float = Field(
        0.1, ge=0, description="How far the expected label may move, as a share of the reference's typical error."
    )

    def needs(self) -> Needs:
        return Needs(labels=True)

    def subject_in(self, roles: Roles) -> str | None:
        return roles.target

    def measure(self, window: Window) -> Iterator[Measurement]:
        from mlgate.outcomes.comparison import Comparison, fitted_to

        target, level, limit = window.roles.target, self.level(window), Limit(max=self.max_size)
        sample = labelled_sample(window)
        comparison = Comparison(
            fitted_to(sample),
            sample.window(Predictions(window.labelled.table, window.roles, window.profile.task), labelled=True),
        )
        rows, remark = len(comparison.window), window.labelled.if_sampled(sample.window_size)
        if reason := too_little(comparison.reference.rows.truth, comparison.window.truth, "labelled row"):
            yield Unmeasured(target, reason, n=rows)
            return

        change = comparison.concept_change(level)
        outside = comparison.shift.incomparable()
        warning = outside.warning("and could not be compared")
        way, size = f"way that {target} follows from the features", figure(change.size)
        message = f"The {way} has moved by {size}; up to {figure(self.max_size)} is allowed."
        if change.p_value >= level:
            message = f"{counted(rows, 'labelled row')} show no change in the {way}."
        search = Search(
            target, sentences(message, remark), value=change.size, limit=limit, p_value=change.p_value, level=level
        )
        costs = _costs(comparison, str(target)) if search.stands_out else []
        yield replace(
            search,
            if_found=sentences(
                f"The {way} has changed by {size}; up to {figure(self.max_size)} is allowed.",
                f"The effect of {listed(change.features)} is not what it was." if change.features else "",
                *(cost.sentence for cost in costs),
                warning,
                "If the labels mean what they did, retrain on recent rows.",
                remark,
            ),
            blind_spot=warning or _weakness(comparison),
            n=rows,
            details={"features": change.features, "costs": [cost._asdict() for cost in costs]} | outside.details,
        )


class _Cost(NamedTuple):
    """A figure on the window's labels, beside what its inputs would have given under the old concept."""

    of: str
    realised: float
    estimate: float

    @property
    def sentence(self) -> str:
        return f"{self.of} is {figure(self.realised)}, where these inputs would have given {figure(self.estimate)}."


def _costs(comparison: Comparison, target: str) -> list[_Cost]:
    """The label's mean, and the model's metric. A new base rate shows in the first, and a new effect in the second."""
    truth, outputs, costs = comparison.window.truth, comparison.window.outputs, []
    task, mean = comparison.window.task, partial(np.average, weights=truth.weights)
    if not task.has_classes:
        costs.append(_Cost(f"The mean of {target}", mean(truth.values), mean(comparison.forecast[:, 0])))
    elif isinstance(task, Binary):
        share = f"The share of {target} = {truth.classes[1]}"
        costs.append(_Cost(share, mean(truth.values), mean(comparison.forecast[:, 1])))
    if outputs is not None:
        reference = comparison.reference
        can_rank = outputs.scores is not None and np.ptp(truth.values) and np.ptp(reference.rows.truth.values)
        metric = task.metric_for("summary", has_scores=bool(can_rank))
        estimate = reference.metric(metric, 0.95).value + comparison.expected_change(metric, 0.95).value
        costs.append(_Cost(metric.heading, metric.value(truth, outputs), np.clip(estimate, *metric.definition.bounds)))
    return costs


def _weakness(comparison: Comparison) -> str | None:
    """Why even a large change might not have shown, if so."""
    truth = comparison.window.truth
    if truth.units < _MIN_CLUSTERS:
        return f"The window has {counted(truth.units, 'cluster')}; it takes {_MIN_CLUSTERS} to show a change."
    events = len(truth) - comparison.forecast.sum(axis=0).max() if comparison.window.task.has_classes else len(truth)
    if events < MIN_EVENTS:
        return (
            f"Only about {figure(round(events, 1))} of {counted(len(truth), 'labelled row')} would be outside the "
            "commonest class, too few to show a change. Use longer windows."
        )
    return None
