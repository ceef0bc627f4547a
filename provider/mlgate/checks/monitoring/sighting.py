"""One window's metric, made ready to be judged with the windows before it, and then put in words."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import narwhals as nw
import numpy as np

from mlgate.charts import Span
from mlgate.checks.monitoring.metric_over_time import MIN_EVENTS, MetricOverTime, charted, too_little
from mlgate.checks.window import Window
from mlgate.errors import CheckError, UnmeasurableError
from mlgate.measurements import Estimate, Limit, Measurement, Search, Unmeasured
from mlgate.outcomes.comparison import FittedReference
from mlgate.outcomes.gauge import ONE_ERROR, Gauge, gauge_for, share_of_enough
from mlgate.outcomes.label_coverage import could_be_of_one_class, uneven_labels
from mlgate.outcomes.realised import Realised, realise
from mlgate.phrases import counted, figure, sentences, significant
from mlgate.predictions.predictions import Predictions
from mlgate.roles import OF_VALUES
from mlgate.stats.harm import MIN_ROWS, Course, Look, Standard, Step
from mlgate.stats.intervals import newcombe
from mlgate.stats.pooling import batch_key
from mlgate.stats.variation import Reading, Usual

_WILD = 3
"""So many times the reference's sampling error, for the size of the errors, comes from a few rows."""


@dataclass(frozen=True)
class Sighting:
    check: MetricOverTime
    window: Window
    bound: float | None
    """The check's floor or ceiling."""

    @cached_property
    def fitted(self) -> FittedReference:
        return self.check.reference(self.window)

    @cached_property
    def gauge(self) -> Gauge:
        return gauge_for(self.check.metric, self.fitted)

    @cached_property
    def reference(self) -> Estimate:
        return self.check.reference_value(self.fitted)

    @cached_property
    def measured(self) -> Realised:
        return realise(self.check.metric, self._labelled)

    @cached_property
    def realised(self) -> Estimate:
        """NaN where the window is too small to define it."""
        try:
            return self.measured.at(self.check.confidence, skewed=True)
        except (CheckError, ValueError):
            if self.shortcoming:
                return Estimate(math.nan, math.nan, math.nan, self.measured.rows)
            raise

    @cached_property
    def shortcoming(self) -> str | None:
        """Why the window cannot be judged by itself."""
        few = too_little(self.fitted.rows.truth, self.measured.labels, "labelled row")
        return few or self._lack_of_classes() or self._lack_of_grades()

    @cached_property
    def batch(self) -> str | None:
        """None for so few rows that others could well give the same figures."""
        if self._reading is None or self.measured.rows < MIN_ROWS:
            return None
        return batch_key(repr([significant(each, 9) for each in (*self._reading, self.measured.rows)]).encode())

    def step(self, quiet_before: Usual) -> Step:
        return Step(self._reading, share_of_enough(self.measured.labels), quiet_before)

    def course(self, steps: Sequence[Step]) -> Course:
        course = Course(
            steps=steps,
            standard=self._standard,
            usual=self.gauge.usual(self.window.days),
            scaled=self.gauge.scaled,
            level=self.check.level(self.window),
            false_alarms=self.check.false_alarms / self.window.parts,
            # A nightly batch has all its rows within minutes, and still comes once a day.
            days=self.window.days if self.window.is_bounded else max(self.window.days, 1),
        )
        if self._reading is None or self.shortcoming:
            return course
        in_time = self.gauge.read(self._evidence.at(ONE_ERROR), self.measured.labels) if course.knows_little else None
        inflation = in_time.error / self._reading.error if in_time and self._reading.error else 1
        return replace(course, alone=self._p_value, inflation=inflation)

    def measurement(self, course: Course) -> Measurement:
        metric, value, rows = self.check.metric, self.realised.value, self.measured.rows
        if (look := course.telling) is None or not math.isfinite(value):
            why = self._uneven if math.isfinite(value) else self.shortcoming
            why = why or self.shortcoming or f"{metric.heading} is not defined on these rows."
            return Unmeasured(metric.subject, sentences(self._figures(), why), value=value, n=rows)
        figures, doubt = self._figures(look), self._doubt(course, look)
        remarks = sentences(self._capping, self._uneven or "", self.measured.remark)
        drop, limit = self.check.drop(self.reference, self.realised), self._standard.worst - self.gauge.reference.value
        worst = self.gauge.signed(self._standard.worst)
        noise = "" if not look.is_beyond else self._allowed_for(look) or f"The loss of {figure(drop)} may be noise."
        return Search(
            metric.subject,
            sentences(figures, noise, remarks),
            if_found=sentences(f"{figures[:-1]}; {self._allowance}.", self._allowed_for(look), remarks),
            doubt=doubt and sentences(figures, doubt, remarks),
            value=value,
            interval=(self.realised.low, self.realised.high),
            effect=look.reading.value - self.gauge.reference.value,
            limit=Limit(max=limit),
            p_value=look.p_value if course.harm else max(look.p_value, course.level),
            level=course.level,
            n=rows,
            details={"drop": drop, "cause": None, "columns": []} | self._gist(course, look),
            chart=charted(metric, worst, self._normal(look), reference=self.reference, realised=self.realised),
        )

    def _normal(self, look: Look) -> Span:
        if look.usual.varies:
            low, high = self.gauge.ordinary_range(look.usual)
            return low, high
        reach = 2 * self.gauge.expected_error(look.reading.size / look.windows)
        by_sampling = self.check.moved(self.reference, Estimate(0, -reach, reach, 0))
        return by_sampling.low, by_sampling.high

    @cached_property
    def _labelled(self) -> Predictions:
        return self.window.labelled.predictions

    @cached_property
    def _standard(self) -> Standard:
        gauge = self.gauge
        floor = math.inf if self.bound is None else gauge.signed(self.bound)
        allowed = self.check.allowed_drop(self.reference).max or 0
        worst, degrees = min(gauge.reference.value + allowed, floor), self.fitted.rows.truth.units - 1
        gross = max(worst - gauge.reference.value, 0) + gauge.gross_loss
        return Standard(gauge.reference, degrees, worst, floor, gross)

    @cached_property
    def _uneven(self) -> str | None:
        if self.window.labelled.rows == self.window.rows:
            return None
        return uneven_labels(self.window.predictions, self.fitted.rows)

    @cached_property
    def _is_beyond(self) -> bool:
        return self.gauge.signed(self.realised.value) > self._standard.worst

    @cached_property
    def _reading(self) -> Reading | None:
        """None for a loss on labels that are no fair sample, which says nothing about the model."""
        if not math.isfinite(self.realised.value) or (self._is_beyond and self._uneven):
            return None
        return self._read(self._evidence)

    def _read(self, measured: Realised) -> Reading | None:
        return self.gauge.read(measured.at(ONE_ERROR, in_time=False), measured.labels)

    @cached_property
    def _evidence(self) -> Realised:
        """One wild error widens the interval so far that it hides any loss. Cutting it down can only understate one."""
        is_an_error = self.check.metric.reads == "values" and self.window.roles.kind in OF_VALUES
        if not is_an_error or not self._is_beyond or not (reading := self._read(self.measured)):
            return self.measured
        usual = self.gauge.reference._replace(error=self.gauge.expected_error(reading.size), size=reading.size)
        if self.gauge.scaled(reading).error < _WILD * self.gauge.scaled(usual).error:
            return self.measured
        (truth, outputs), rows = self.fitted.real, self._labelled.having([self.window.roles.prediction])
        label, said = rows.table.numbers(rows.target), rows.table.numbers(rows.roles.prediction)
        most = float(np.abs(outputs.predictions - truth.values).max())
        capped = nw.when((said - label).abs() > most).then(label + most).otherwise(said)
        table = rows.table.with_columns(**{rows.table.require(rows.roles.prediction): capped})
        return realise(self.check.metric, replace(rows, table=table))

    @property
    def _p_value(self) -> float:
        def change_at(confidence: float) -> Estimate:
            best = self.fitted.metric(self.check.metric, confidence)
            if self.bound is not None and self._standard.floor < self.gauge.reference.value:
                best = Estimate(self.bound, self.bound, self.bound, 0)
            return newcombe(self._evidence.at(confidence, in_time=False), best)

        return self.check.p_value(change_at, change_at(self.check.confidence), self.check.level(self.window))

    def _lack_of_classes(self) -> str | None:
        """With rare positives a small window often has none. Where that cannot be chance, the labels are broken."""
        labels, metric = self.measured.labels, self.check.metric
        if labels.task != "classification" or not metric.definition.per_class:
            return None
        if (others := labels.beyond_commonest) >= MIN_EVENTS:
            return None
        sentence = (
            f"All {f'but {others} of the ' if others else ''}{self.measured.rows:,} labels are of one class, "
            f"so {metric.title} cannot be judged."
        )
        if not (others or could_be_of_one_class(labels, self.fitted.rows, self.window.days)):
            advice = self._uneven or "See whether the other labels have arrived."
            raise CheckError(f"{sentence} That is not chance. {advice}")
        return sentence

    def _lack_of_grades(self) -> str | None:
        try:
            if self.window.roles.human:
                self.measured.at(self.check.confidence)
        except UnmeasurableError as lack:
            return str(lack)
        return None

    def _figures(self, look: Look | None = None) -> str:
        if not math.isfinite(self.realised.value):
            return ""
        rows = self.measured.rows
        part = "" if rows == self.window.rows else f" of the window's {self.window.rows:,}"
        noun = "graded row" if self.window.roles.task == "graded" else "labelled row"
        now = f"{figure(self.realised.value)} on {counted(rows, noun)}{part}"
        if look and look.windows > 1:
            now += f", and {figure(self.gauge.signed(look.reading.value))} over the last {look.windows} windows"
        return f"{self.check.metric.heading} is {now}, against {figure(self.reference.value)} in the reference."

    def _gist(self, course: Course, look: Look) -> dict[str, str]:
        if not course.harm:
            return {}
        name, before = self.check.metric.heading, figure(self.reference.value)
        value = self.gauge.signed(look.reading.value) if look.windows > 1 else self.realised.value
        now = figure(value) + (f" over the last {look.windows} windows" if look.windows > 1 else "")
        if self.bound is not None and self._standard.worst >= self._standard.floor:
            return {"gist": f"{name} is {now}, and {self._allowance}. It was {before} in the reference."}
        way = "fallen" if value < self.reference.value else "risen"
        return {"gist": f"{name} has {way} from {before} in the reference to {now}."}

    @property
    def _allowance(self) -> str:
        if self.bound is None or self._standard.worst < self._standard.floor:
            return self.check.allowance(self.reference)
        return f"it should be at {'least' if self.check.metric.higher_is_better else 'most'} {figure(self.bound)}"

    def _allowed_for(self, look: Look) -> str:
        if not look.usual.varies:
            return ""
        low, high = self.gauge.ordinary_range(look.usual)
        ordinary = f"Windows ordinarily vary from {figure(low)} to {figure(high)}"
        if look.p_value < self.check.level(self.window):
            return f"{ordinary}, and that was allowed for."
        return f"{ordinary}, which may account for it."

    @property
    def _capping(self) -> str:
        if self._reading is None or self._evidence is self.measured:
            return ""
        value = figure(self.gauge.signed(self._reading.value))
        return f"A few errors are far larger than any in the reference; cut down to that size, they leave {value}."

    def _doubt(self, course: Course, look: Look) -> str | None:
        if self._reading is None and self._uneven:
            return "That says little about the model."
        if course.phase == "harmed":
            return "It was worse, and is not yet shown to have recovered."
        if course.phase == "blind":
            return self.shortcoming or "These rows and the reference's are too few to show even a large loss."
        if course.phase == "doubtful" or (self._is_beyond and self._capping):
            return sentences(f"That is not proven to be a loss, though {self._allowance}.", self._allowed_for(look))
        return None
