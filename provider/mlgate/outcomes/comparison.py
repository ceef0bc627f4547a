"""A window beside the reference: what its inputs lead one to expect, and whether its labels agree."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field, replace
from functools import cached_property
from heapq import nlargest
from weakref import WeakKeyDictionary

import numpy as np

from mlgate.errors import CheckError
from mlgate.measurements import Estimate
from mlgate.outcomes.expected_labels import Outcome, OutcomeModel, fit_outcome_model
from mlgate.outcomes.input_shift import InputShift
from mlgate.outcomes.learner import one_thread
from mlgate.profiles.coded_rows import CodedRows
from mlgate.profiles.labelled_sample import LabelledSample
from mlgate.stats.independence import Dependence, Residuals, dependence
from mlgate.stats.intervals import newcombe, normal_quantile
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Array, Outputs, Truth
from mlgate.stats.shift import Floats

_MAX_OUTCOMES = 4
"""Of many classes, only those that fit the window worst are worth the time of a test."""
_MAX_SUSPECTS = 6
"""Each column that may be behind a loss costs a reweighting of the reference."""
_MAX_CAUSES = 3
"""More would not help the person on call."""
_MIN_PART_EXPLAINED = 0.2
"""A column that accounts for less of a loss is not named."""
_USUAL = 0.95
_PLAUSIBLE_ERROR = 0.02
"""How far the outcome model is typically off in a part of the reference, as a share of the metric."""


@dataclass(frozen=True, eq=False)
class FittedReference:
    """The reference's labelled rows, with all that is learnt from them. Each part is computed once, when needed."""

    rows: CodedRows
    has_unread_features: bool = False
    """Some feature, such as free text, reaches the outcome model only through the model's outputs."""
    _estimates: dict[tuple[str, float, bool], Estimate] = field(default_factory=dict, init=False)
    _last_shift: deque[InputShift] = field(default_factory=lambda: deque(maxlen=1), init=False)

    @cached_property
    def model(self) -> OutcomeModel:
        return fit_outcome_model(self.rows)

    @cached_property
    def forecast(self) -> Floats:
        return self.model.forecast(self.rows)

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

    def shift_to(self, window: CodedRows) -> InputShift:
        """A window's checks run one after another, and share the last one's classifier."""
        shift = InputShift(self.rows, window)
        shift = next((last for last in tuple(self._last_shift) if last.has_the_inputs_of(shift)), shift)
        self._last_shift.append(shift)
        return shift

    def metric(self, metric: Metric, confidence: float, *, expected: bool = False) -> Estimate:
        """The metric on the true labels, or as the outcome model expects it."""
        key = metric.model_dump_json(), confidence, expected
        if key not in self._estimates:
            rows = self.imagined if expected else self.real
            if expected and metric.is_custom:
                rows = self.model.imagine(self.rows, self.forecast, weighted=False)
            self._estimates[key] = metric.estimate(*rows, confidence)
        return self._estimates[key]


_FITTED: WeakKeyDictionary[LabelledSample, FittedReference] = WeakKeyDictionary()


def fitted_to(sample: LabelledSample) -> FittedReference:
    """The same one for as long as the profile is in use, so that every window and check shares what it learns."""
    if sample not in _FITTED:
        _FITTED[sample] = FittedReference(sample.rows.with_twins_as_clusters(), sample.description.has_unread_features)
    return _FITTED[sample]


class Comparison:
    """Assumes nothing about the window's labels unless a method says that it reads them."""

    def __init__(self, reference: FittedReference, window: CodedRows) -> None:
        # The outcome model may read only the outputs that both sides have.
        known = reference.rows.outputs
        if window.outputs is None or known is None:
            reference, window = reference.without_outputs, replace(window, outputs=None)
        elif window.outputs.scores is None and known.scores is not None:
            reference = reference.without_scores
        elif known.scores is None:
            window = replace(window, outputs=Outputs(window.outputs.predictions))
        self.reference, self.window = reference, window

    @cached_property
    def shift(self) -> InputShift:
        return self.reference.shift_to(self.window)

    @cached_property
    def forecast(self) -> Floats:
        return self.reference.model.forecast(self.window)

    def imagined(self, metric: Metric) -> tuple[Truth, Outputs]:
        """The window's rows with the labels that the reference leads one to expect."""
        return self.reference.model.imagine(self.window, self.forecast, weighted=not metric.is_custom)

    def expected_change(self, metric: Metric, confidence: float) -> Estimate:
        """How far the inputs alone move the metric: a doubly robust estimate, which assumes an unchanged concept.

        The outcome model's error is measured on the reference, reweighted to resemble the window, and taken out.
        """
        reference = self.reference
        expected = reference.metric(metric, confidence, expected=True)
        change = newcombe(metric.estimate(*self.imagined(metric), confidence), expected)
        if metric.is_custom:  # A user's function may take no weights.
            return change
        real, ratios = reference.metric(metric, _USUAL), self.shift.ratios
        error = _reweighted(metric, *reference.imagined, ratios) - _reweighted(metric, *reference.real, ratios)
        extra_error = error - (expected.value - real.value)
        if not np.isfinite(extra_error + real.high - real.low):
            return change
        # Where a few rows of the reference carry all the weight, this is mostly noise: shrink it by a normal prior.
        noise = (real.high - real.low) / 2 / normal_quantile(_USUAL) * ratios.std() / ratios.mean()
        trust = 1 / (1 + (noise / (_PLAUSIBLE_ERROR * abs(real.value) + 1e-12)) ** 2)
        extra_error, reach = trust * extra_error, np.sqrt(trust) * noise * normal_quantile(confidence)
        return newcombe(change, Estimate(extra_error, extra_error - reach, extra_error + reach, 0))

    def change_at_stake(self, metric: Metric) -> float:
        """How much further the metric would move if the model did no better than chance outside the reference."""
        outside, reference = np.flatnonzero(self.shift.outside_rows), self.reference
        if not len(outside):
            return 0.0
        weights, blind = reference.rows.truth.row_weights, self.forecast.copy()
        anywhere = np.random.default_rng(0).choice(len(weights), len(outside), p=weights / weights.sum())
        blind[outside] = reference.forecast[anywhere]
        imagined = reference.model.imagine(self.window, blind, weighted=not metric.is_custom)
        return metric.value(*imagined) - metric.value(*self.imagined(metric))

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

    def concept_change(self, level: float) -> Dependence:
        """Whether the window's labels follow from its features as the reference's do.

        The model's outputs sharpen the test, but mislead it if the reference is the model's training data or was
        scored by another model. So a find must stand without them too.
        """
        found = self._dependence(level)
        if found.p_value >= level or self.window.outputs is None or self.reference.has_unread_features:
            return found
        plain = Comparison(self.reference.without_outputs, self.window)._dependence(level)
        return plain if plain.p_value >= level else replace(found, p_value=max(found.p_value, plain.p_value))

    def _dependence(self, level: float) -> Dependence:
        shift, kept, model = self.shift, self.shift.comparable, self.reference.model
        if len(np.unique(shift.in_window[kept])) < 2:
            return Dependence(1.0, 0.0, ())
        before, now = self.reference.rows.truth, self.window.truth
        labels = np.concatenate([before.values, now.values])[kept]
        outcomes = model.outcomes(labels, np.concatenate([self.reference.forecast, self.forecast])[kept])
        features, in_window, clusters = shift.features.take(kept), shift.in_window[kept], _pooled_clusters(before, now)

        def test(outcome: Outcome) -> Dependence:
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
            return dependence(residuals, level / model.outcome_count)

        # All outcomes count in the correction, tested or not.
        suspects = nlargest(_MAX_OUTCOMES, outcomes, key=lambda outcome: _misfit(outcome, in_window))
        with one_thread():
            strongest = min(map(test, suspects), key=lambda each: (each.p_value, -each.size))
        return replace(strongest, p_value=min(strongest.p_value * model.outcome_count, 1.0))


def _misfit(outcome: Outcome, in_window: Array) -> float:
    residuals, variance = outcome.residuals[in_window], outcome.variances[in_window].sum()
    return float(max(abs(residuals.sum()), np.sum(residuals**2) - variance) / np.sqrt(variance))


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
