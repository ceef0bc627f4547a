"""Performance on the labels, split into what the inputs explain and what they do not."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from mlgate.checks.base import Needs
from mlgate.checks.monitoring.metric_over_time import (
    MIN_EVENTS,
    MetricOverTime,
    beyond_commonest,
    charted,
    chiefly,
    labelled_sample,
    sentences,
    too_little,
)
from mlgate.checks.window import Window
from mlgate.errors import CheckError
from mlgate.measurements import Estimate, Measurement, Search, Unmeasured
from mlgate.phrases import counted, figure
from mlgate.predictions.predictions import Predictions
from mlgate.stats.intervals import newcombe

if TYPE_CHECKING:
    from mlgate.outcomes.comparison import Comparison
    from mlgate.outcomes.input_shift import Outside
    from mlgate.outcomes.realised import Realised
    from mlgate.stats.rows import Truth

Cause = Literal["inputs", "concept", "both", "unknown"]

_ADVICE: dict[Cause, str] = {
    "inputs": "The model is meeting harder cases, so find out why the population changed before you retrain.",
    "concept": "The labels follow from the features in a new way: retrain on recent rows.",
    "both": "The rest comes from a change of concept: retrain on recent rows, and find out why the population changed.",
    "unknown": (
        "No change of concept shows either. Before you retrain, check that the model and its logging are as they were, "
        "and that the reference is not its training data."
    ),
}
_HINT_OF_CONCEPT = 0.01
"""The loss is already established, so less evidence will do to say where it comes from."""


class Performance(MetricOverTime):
    """The metric on the window's labels is not worse than the reference's.

    The metric is computed from counts of all the rows. A loss that is found is split, on a sample, into the part that
    changed inputs explain, with the columns behind it, and the part that they do not, which retraining can win back.
    """

    check: Literal["performance"] = "performance"

    def needs(self) -> Needs:
        return Needs(labels=True)

    def measure(self, window: Window) -> Iterator[Measurement]:
        from mlgate.outcomes.realised import realise

        metric, level, labelled = self.metric, self.level(window), window.labelled
        fitted = self.reference(window)
        before = fitted.rows.truth
        self.require_outputs(labelled)
        measured = realise(metric, Predictions(labelled.table, window.roles, window.profile.task))
        reason = too_little(before, measured.labels, "labelled row") or self._lacks_classes(before, measured, level)
        if reason:
            yield Unmeasured(metric.subject, reason, n=measured.rows)
            return
        reference, realised = self.reference_value(fitted), measured.at(self.confidence)
        if math.isnan(realised.value):
            yield Unmeasured(metric.subject, f"{metric.heading} is not defined on these rows.", n=measured.rows)
            return

        def change_at(confidence: float) -> Estimate:
            return newcombe(measured.at(confidence), fitted.metric(metric, confidence))

        p_value, limit = self.p_value(change_at, newcombe(realised, reference), level), self.allowed_drop(reference)
        drop = self.drop(reference, realised)
        part = "" if measured.rows == window.rows else f" of the window's {window.rows:,}"
        figures = (
            f"{metric.heading} is {figure(realised.value)} on {counted(measured.rows, 'labelled row')}{part}, "
            f"against {figure(reference.value)} in the reference"
        )
        search = Search(
            metric.subject,
            sentences(f"{figures}.", self.if_noise(drop, limit), measured.remark),
            if_found=sentences(f"{figures}; {self.allowance(reference)}.", measured.remark),
            value=realised.value,
            interval=(realised.low, realised.high),
            effect=drop,
            limit=limit,
            p_value=p_value,
            level=level,
            n=measured.rows,
            details={"drop": drop, "cause": None, "columns": []},
            chart=charted(reference=reference, realised=realised),
        )
        yield self._with_cause(search, labelled, reference, realised) if search.stands_out else search

    def _with_cause(self, loss: Search, window: Window, reference: Estimate, realised: Estimate) -> Search:
        """How much of a loss the inputs explain. This is the part that needs rows."""
        comparison = self.compare(window, labelled=True)
        estimate = self.moved(reference, comparison.expected_change(self.metric, self.confidence))
        drop, explained, outside = loss.size, self.drop(reference, estimate), comparison.shift.outside()
        cause, columns, explanation = self._explain(comparison, drop, explained, outside)
        details = dict(drop=drop, explained=explained, unexplained=drop - explained, cause=cause, columns=columns)
        remark = window.if_sampled(labelled_sample(window).window_size, "The cause")
        return replace(
            loss,
            if_found=sentences(loss.if_found or "", explanation, remark),
            details=details | outside.details,
            chart=charted(reference=reference, estimate=estimate, realised=realised),
        )

    def _explain(
        self, comparison: Comparison, drop: float, explained: float, outside: Outside
    ) -> tuple[Cause, list[str], str]:
        """Where a loss comes from, the columns behind the inputs' part, and the two in words."""
        warning = outside.warning("so the cause is in doubt")
        if outside.is_most or math.isnan(explained):
            unplaced = "No feature stands out, so first check that the model and its logging are as they were."
            advice = "If such rows are here to stay, retrain with them." if outside.columns else unplaced
            return "unknown", [], sentences(warning, advice)

        by_inputs = explained > drop / 3
        by_concept = explained < drop * 2 / 3 and comparison.concept_change(_HINT_OF_CONCEPT).p_value < _HINT_OF_CONCEPT
        cause: Cause = ("both" if by_concept else "inputs") if by_inputs else ("concept" if by_concept else "unknown")
        columns = comparison.columns_behind(self.metric, -self.metric.sign * explained) if by_inputs else []
        part = "all" if explained >= drop else "none" if explained < drop / 20 else figure(explained)
        split = f"The inputs explain {part} of the loss of {figure(drop)}{chiefly(columns)}."
        return cause, columns, sentences(split, warning, _ADVICE[cause])

    def _lacks_classes(self, reference: Truth, measured: Realised, level: float) -> str | None:
        """With rare positives a small window often has none. Where that cannot be chance, the labels are broken."""
        window = measured.labels
        if window.task != "classification" or not self.metric.definition.per_class:
            return None
        if (others := beyond_commonest(window)) >= MIN_EVENTS:
            return None
        sentence = (
            f"All {f'but {others} of the ' if others else ''}{measured.rows:,} labels are of one class, "
            f"so {self.metric.title} cannot be judged."
        )
        chance = np.average(reference.values == window.values[0], weights=reference.weights) ** window.units
        if not others and chance < level**2:
            raise CheckError(f"{sentence} That is not chance: see whether the other labels have arrived.")
        return sentence
