"""Performance on the labels, split into what the inputs explain and what they do not."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np

from mlgate.checks.base import Needs
from mlgate.checks.monitoring.outcomes import (
    MOSTLY_OUTSIDE,
    MetricOverTime,
    Outside,
    charted,
    chiefly,
    labelled_sample,
    sentences,
    too_little,
)
from mlgate.checks.window import Window
from mlgate.errors import CheckError
from mlgate.measurements import Estimate, Inconclusive, Measurement, Search
from mlgate.phrases import counted, figure, percent
from mlgate.stats.intervals import newcombe

if TYPE_CHECKING:
    from mlgate.stats.rows import Truth

Cause = Literal["inputs", "concept", "both", "unknown"]

_ADVICE: dict[Cause, str] = {
    "inputs": "The model is meeting harder cases, so find out why the population changed before you retrain.",
    "concept": "If labels and outputs are logged as they were, the concept has changed: retrain on recent rows.",
    "both": "Retrain on recent rows for the rest, and find out why the population changed.",
    "unknown": "Retrain with rows like these.",
}


class Performance(MetricOverTime):
    """The metric on the window's labels is not worse than the reference's.

    A loss is split into the part that changed inputs explain, with the columns behind it, and the part that they do
    not, which is what retraining can win back.
    """

    check: Literal["performance"] = "performance"

    def needs(self) -> Needs:
        return Needs(labels=True)

    def measure(self, window: Window) -> Iterator[Measurement]:
        metric, level, rows = self.metric, self.level(window), window.labelled.rows
        comparison = self.compare(window.labelled, labelled=True)
        before, now = comparison.reference.rows.truth, comparison.window.truth
        if reason := too_little(before, now, "labelled row") or self._lacking_a_class(before, now, level):
            yield Inconclusive(metric.subject, reason, n=rows)
            return

        scored = (
            comparison.window
            if len(now) == rows
            else labelled_sample(window).scored(window.labelled.table, window.roles)
        )
        real = scored.truth, scored.require_outputs()
        reference, realised = self.reference_value(comparison), metric.estimate(*real, self.confidence)
        if math.isnan(realised.value):
            yield Inconclusive(metric.subject, f"{metric.heading} is not defined on these rows.", n=rows)
            return

        def change_at(confidence: float) -> Estimate:
            return newcombe(metric.estimate(*real, confidence), comparison.reference.metric(metric, confidence))

        expected = comparison.expected_change(metric, self.confidence)
        estimate, limit = self.moved(reference, expected), self.allowed_drop(reference.value)
        drop, explained = (metric.sign * (reference.value - each.value) for each in (realised, estimate))
        outside = Outside(comparison, comparison.shift.outside)
        cause = None if limit.allows(drop) else _cause(drop, explained, outside)
        columns = comparison.columns_behind(metric, expected.value) if cause in ("inputs", "both") else []

        coverage = "" if rows == window.rows else f" ({percent(rows / window.rows)} of the window)"
        figures = (
            f"{metric.heading} is {figure(realised.value)} on {counted(rows, 'labelled row')}{coverage}, "
            f"against {figure(reference.value)} in the reference"
        )
        split = {"drop": drop, "explained": explained, "unexplained": drop - explained}
        yield Search(
            metric.subject,
            sentences(f"{figures}.", self.if_noise(drop, limit)),
            if_found=cause
            and sentences(
                f"{figures}; {self.beyond(reference)}.",
                "" if cause == "unknown" else _split(drop, explained, cause, columns),
                outside.warning("so the cause is in doubt"),
                _ADVICE[cause],
            ),
            value=realised.value,
            interval=(realised.low, realised.high),
            effect=drop,
            limit=limit,
            p_value=self.p_value(change_at, newcombe(realised, reference), level),
            level=level,
            n=len(scored),
            details=charted(reference=reference, estimate=estimate, realised=realised)
            | split
            | {"cause": cause, "columns": columns}
            | outside.details,
        )

    def _lacking_a_class(self, reference: Truth, window: Truth, level: float) -> str | None:
        """With rare positives a small window often has none. Where that cannot be chance, the labels are broken."""
        if not window.classes or np.ptp(window.values) > 0 or not self.metric.definition.per_class:
            return None
        only = int(window.values[0])
        sentence = f"All {len(window):,} labels are of one class, so {self.metric.title} cannot be judged."
        if np.average(reference.values == only, weights=reference.weights) ** window.units < level**2:
            raise CheckError(f"{sentence} That is not chance: see whether the other labels have arrived.")
        return sentence


def _cause(drop: float, explained: float, outside: Outside) -> Cause:
    if outside.share >= MOSTLY_OUTSIDE or math.isnan(explained):
        return "unknown"
    return "inputs" if explained >= 2 / 3 * drop else "both" if explained > drop / 3 else "concept"


def _split(drop: float, explained: float, cause: Cause, columns: list[str]) -> str:
    if cause == "concept":
        part = "none" if explained < drop / 20 else f"only {figure(explained)}"
        return f"The inputs explain {part} of the loss of {figure(drop)}."
    part = "all" if explained >= drop else figure(explained)
    return f"The inputs explain {part} of the loss of {figure(drop)}{chiefly(columns)}."
