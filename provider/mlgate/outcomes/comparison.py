"""A window beside the reference: what its inputs lead one to expect, and whether its labels agree."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from mlgate.errors import CheckError
from mlgate.measurements import Estimate
from mlgate.outcomes.departure import worst_fitted
from mlgate.outcomes.expected_labels import Outcome, OutcomeModel, fit_outcome_model
from mlgate.outcomes.input_shift import InputShift, Outside, strays
from mlgate.outcomes.learner import one_thread
from mlgate.profiles.coded_rows import CodedRows
from mlgate.profiles.labelled_sample import LabelledSample
from mlgate.remembering import Remembers
from mlgate.stats.independence import Dependence, Residuals, dependence
from mlgate.stats.intervals import newcombe, normal_quantile
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Array, Outputs, Truth
from mlgate.stats.shift import Floats

_MAX_SUSPECTS = 6
"""Each column that may be behind a loss costs a reweighting of the reference."""
_MAX_CAUSES = 3
"""More would not help the person on call."""
_MIN_PART_EXPLAINED = 0.2
"""A column that accounts for less of a loss is not named."""
_MIN_STRETCH = 30
_MAX_STRETCHES = 100
_USUAL = 0.95
_CLEAR_GAP = 2
"""In standard errors. Within it, the reference does not show that the calibrated scores are off."""


@dataclass(frozen=True, eq=False)
class FittedReference(Remembers):
    """The reference's labelled rows, with all that is learnt from them. Each part is computed once, when needed."""

    rows: CodedRows
    has_unread_features: bool = False
    """Some feature, such as free text, reaches the outcome model only through the model's outputs."""
    _last_shift: deque[InputShift] = field(default_factory=lambda: deque(maxlen=1), init=False)

    @cached_property
    def model(self) -> OutcomeModel:
        return fit_outcome_model(self.rows)

    @cached_property
    def forecast(self) -> Floats:
        return self.model.forecast(self.rows)

    @cached_property
    def plain_forecast(self) -> Floats:
        return self.model.plain_forecast(self.rows)

    @property
    def real(self) -> tuple[Truth, Outputs]:
        return self.rows.truth, self.rows.require_outputs()

    @cached_property
    def imagined(self) -> tuple[Truth, Outputs]:
        return self.model.imagine(self.rows, self.forecast, weighted=True)

    @cached_property
    def without_outputs(self) -> FittedReference:
        return self if self.rows.outputs is None else FittedReference(replace(self.rows, outputs=None))

    @cached_property
    def without_scores(self) -> FittedReference:
        return replace(self, rows=replace(self.rows, outputs=Outputs(self.rows.require_outputs().predictions)))

    @cached_property
    def unweighted(self) -> FittedReference:
        """The plain sample within a stratified one, for a function that takes no weights."""
        weights = self.rows.truth.weights
        if weights is None:
            return self
        rows = self.rows.take(np.random.default_rng(0).random(len(weights)) * weights.max() < weights)
        return replace(self, rows=replace(rows, truth=replace(rows.truth, weights=None)))

    def shift_to(self, window: CodedRows, left_out: Sequence[str]) -> InputShift:
        """A window's checks run one after another, and share the last one's classifier."""
        shift = InputShift(self.rows, window, left_out)
        shift = next((last for last in tuple(self._last_shift) if last.has_the_inputs_of(shift)), shift)
        self._last_shift.append(shift)
        return shift

    def metric(self, metric: Metric, confidence: float, *, expected: bool = False) -> Estimate:
        """The metric on the true labels, or as the plain forecast expects it."""

        def estimate() -> Estimate:
            rows = self.real
            if expected:
                rows = self.model.imagine(self.rows, self.plain_forecast, weighted=not metric.is_custom)
            return metric.estimate(*rows, confidence)

        return self.once((metric.model_dump_json(), confidence, expected), estimate)

    def stretches(self, days: float) -> list[Array]:
        """The rows of stretches of time as long as a window, oldest first. Of very many, some from all along."""
        stretches = [rows for rows in self.rows.stretches(days) if len(rows) >= _MIN_STRETCH]
        return stretches[:: len(stretches) // _MAX_STRETCHES + 1]


_FITTED: WeakKeyDictionary[LabelledSample, FittedReference] = WeakKeyDictionary()


def fitted_to(sample: LabelledSample) -> FittedReference:
    """The same one for as long as the profile is in use, so that every window and check shares what it learns."""
    if sample not in _FITTED:
        _FITTED[sample] = FittedReference(sample.rows.with_twins_as_clusters(), sample.description.has_unread_features)
    return _FITTED[sample]


@dataclass(frozen=True)
class ConceptChange(Dependence):
    outcome: str
    """The name of the one in which it shows most."""


class Comparison:
    """Assumes nothing about the window's labels unless a method says that it reads them."""

    def __init__(self, reference: FittedReference, window: CodedRows, left_out: Sequence[str] = ()) -> None:
        """The two sides may differ freely in the features that are `left_out`."""
        # The outcome model may read only the outputs that both sides have.
        known = reference.rows.outputs
        if window.outputs is None or known is None:
            reference, window = reference.without_outputs, replace(window, outputs=None)
        elif window.outputs.scores is None and known.scores is not None:
            reference = reference.without_scores
        elif known.scores is None:
            window = replace(window, outputs=Outputs(window.outputs.predictions))
        self.reference, self.window, self.left_out = reference, window, left_out

    def leaving_out(self, features: Sequence[str]) -> Comparison:
        return Comparison(self.reference, self.window, features) if features else self

    @cached_property
    def strays(self) -> dict[str, Array]:
        return strays(self.reference.rows, self.window)

    def plainly_outside(self) -> Outside:
        """As far as single features show it. No model can have learnt from one that never varied."""
        features = self.reference.rows.features
        names = [name for column in features.varying if (name := features.names[column]) in self.strays]
        names = [name for name in names if name not in self.left_out]
        rows = np.any([np.zeros(len(self.window), bool), *(self.strays[name] for name in names)], axis=0)
        return Outside(float(np.average(rows, weights=self.window.truth.weights)), names[:_MAX_CAUSES])

    @cached_property
    def shift(self) -> InputShift:
        return self.reference.shift_to(self.window, self.left_out)

    @cached_property
    def forecast(self) -> Floats:
        return self.reference.model.forecast(self.window)

    @cached_property
    def plain_forecast(self) -> Floats:
        return self.reference.model.plain_forecast(self.window)

    def imagined(self, metric: Metric, forecast: Floats) -> tuple[Truth, Outputs]:
        """The window's rows with the labels that a forecast leads one to expect."""
        return self.reference.model.imagine(self.window, forecast, weighted=not metric.is_custom)

    def plain_change(self, metric: Metric, confidence: float) -> Estimate:
        expected = self.reference.metric(metric, confidence, expected=True)
        return newcombe(metric.estimate(*self.imagined(metric, self.plain_forecast), confidence), expected)

    def expected_change(self, metric: Metric, confidence: float) -> Estimate:
        """How far the inputs alone move the metric, if the concept is unchanged.

        It is what the calibrated scores say, corrected by a doubly robust estimate where that is clearly worse. A
        correction for the better only widens the interval: new kinds of rows tend to bring unseen changes with them,
        and those seldom favour the model.
        """
        change = self.plain_change(metric, confidence)
        if metric.is_custom:  # A user's function may take no weights.
            return change
        robust, noise = self._robust_change(metric)
        gap = robust - change.value
        if not abs(gap) > _CLEAR_GAP * noise:
            return change
        trust = 1 - (_CLEAR_GAP * noise / gap) ** 2  # Breiman's garrote.
        gap, reach = trust * gap, np.sqrt(trust) * noise * normal_quantile(confidence)
        taken = gap if metric.sign * gap < 0 else 0.0
        return newcombe(change, Estimate(-taken, -max(gap, taken) - reach, -min(gap, taken) + reach, 0))

    def _robust_change(self, metric: Metric) -> tuple[float, float]:
        """By the whole outcome model, less its error on the reference reweighted to resemble the window; and the
        standard error of that, which is large where a few rows carry all the weight."""
        reference, ratios = self.reference, self.shift.ratios
        real = reference.metric(metric, _USUAL)
        error = _reweighted(metric, *reference.imagined, ratios) - _reweighted(metric, *reference.real, ratios)
        noise = (real.high - real.low) / 2 / normal_quantile(_USUAL) * ratios.std() / ratios.mean()
        return metric.value(*self.imagined(metric, self.forecast)) - error - real.value, noise

    def change_at_stake(self, metric: Metric) -> float:
        """How much further the metric would move if the model did no better than chance outside the reference."""
        outside, reference = np.flatnonzero(self.shift.outside_rows), self.reference
        if not len(outside):
            return 0.0
        weights, blind = reference.rows.truth.row_weights, self.forecast.copy()
        anywhere = np.random.default_rng(0).choice(len(weights), len(outside), p=weights / weights.sum())
        blind[outside] = reference.forecast[anywhere]
        return metric.value(*self.imagined(metric, blind)) - metric.value(*self.imagined(metric, self.forecast))

    def columns_behind(self, metric: Metric, change: float) -> list[str]:
        """The columns whose shift accounts for this change in the metric, greatest part first.

        The reference is raked to the window one column at a time, each time by the one that closes most of the gap.
        Of several that close about as much, the one that shifted most is taken for the cause of the others.
        """
        imagined, shift = self.reference.imagined, self.shift
        shifted = shift.most_shifted(_MAX_SUSPECTS)
        if metric.is_custom:
            return shift.columns_apart(shift.in_window, shifted)
        goal = metric.value(*imagined) + change
        suspects = {column: shift.features.groups(column) for column in shifted.tolist()}
        ratios, gap, causes = np.ones(len(self.reference.rows)), abs(change), list[str]()
        while suspects and len(causes) < _MAX_CAUSES:
            raked = {column: self._raked(ratios, groups) for column, groups in suspects.items()}
            left = {column: goal - _reweighted(metric, *imagined, each) for column, each in raked.items()}
            closed = {
                column: gap - max(np.sign(change) * each, 0) for column, each in left.items() if np.isfinite(each)
            }
            if (most := max(closed.values(), default=0)) <= _MIN_PART_EXPLAINED * abs(change):
                break
            best = next(column for column, part in closed.items() if part >= most * 2 / 3)
            causes.append(shift.features.names[best])
            ratios, gap = raked[best], gap - closed[best]
            del suspects[best]
        return causes or shift.columns_apart(shift.in_window, shifted)

    def _raked(self, ratios: Floats, groups: Array) -> Floats:
        in_window, weights = self.shift.in_window, self.shift.weights
        wanted = np.bincount(groups, weights * in_window)
        held = np.bincount(groups[~in_window], weights[~in_window] * ratios, len(wanted))
        raked: Floats = ratios * np.divide(wanted, held, out=np.zeros(len(held)), where=held > 0)[groups[~in_window]]
        return raked

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """The window's labels, beside what was expected."""
        return list(self.reference.model.outcomes(self.window.truth.values, self.forecast))

    def concept_change(self, level: float) -> ConceptChange:
        """Whether the window's labels follow from its features as the reference's do.

        The model's outputs sharpen the test, but mislead it if the reference is the model's training data or was
        scored by another model. So a find must stand without them too.
        """
        found = self._dependence(level)
        if found.p_value >= level or self.window.outputs is None or self.reference.has_unread_features:
            return found
        plain = Comparison(self.reference.without_outputs, self.window, self.left_out)._dependence(level)
        return plain if plain.p_value >= level else replace(found, p_value=max(found.p_value, plain.p_value))

    def _dependence(self, level: float) -> ConceptChange:
        shift, kept, model = self.shift, self.shift.comparable, self.reference.model
        if len(np.unique(shift.in_window[kept])) < 2:
            return ConceptChange(1.0, 0.0, (), self.outcomes[0].name)
        before, now = self.reference.rows.truth, self.window.truth
        labels = np.concatenate([before.values, now.values])[kept]
        outcomes = model.outcomes(labels, np.concatenate([self.reference.forecast, self.forecast])[kept])
        features, in_window, clusters = shift.features.take(kept), shift.in_window[kept], _pooled_clusters(before, now)

        def test(outcome: Outcome) -> ConceptChange:
            residuals = Residuals(
                features=features,
                in_window=in_window,
                window=in_window - shift.chances[kept],
                expected=outcome.expected,
                outcome=outcome.residuals,
                variance=outcome.variances,
                slope=outcome.slopes,
                weights=shift.weights[kept],
                clusters=None if clusters is None else clusters[kept],
            )
            return ConceptChange(**vars(dependence(residuals, level / model.outcome_count)), outcome=outcome.name)

        # All outcomes count in the correction, tested or not.
        with one_thread():
            tested = map(test, worst_fitted(list(outcomes), in_window))
            strongest = min(tested, key=lambda each: (each.p_value, -each.size))
        return replace(strongest, p_value=min(strongest.p_value * model.outcome_count, 1.0))


def _pooled_clusters(before: Truth, now: Truth) -> Array | None:
    if before.clusters is None and now.clusters is None:
        return None
    first, second = (np.arange(len(side)) if side.clusters is None else side.clusters for side in (before, now))
    return np.concatenate([first, second + first.max() + 1])


def _reweighted(metric: Metric, truth: Truth, outputs: Outputs, ratios: Floats) -> float:
    """Each ratio weighs one row, or all its imagined copies. NaN if the rows that remain do not define the metric."""
    weights = truth.row_weights * np.repeat(ratios, len(truth) // len(ratios))
    try:
        return metric.value(replace(truth, weights=weights), outputs)
    except CheckError:
        return np.nan
