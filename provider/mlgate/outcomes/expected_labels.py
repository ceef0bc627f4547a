"""The label's distribution given the features and the model's output, as the reference shows it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlgate.outcomes.learner import Correction, Inputs
from mlgate.profiles.coded_rows import FOLDS, CodedRows
from mlgate.stats.rows import Array, Outputs, Truth
from mlgate.stats.shift import Floats

_MAX_CORRECTED_CLASSES = 10
"""Each takes three fits. Rarer classes keep the model's own score, calibrated."""
_MAX_THOROUGH_CLASSES = 4
_QUICK_ROWS = 12_000
"""Of more classes, each is corrected quickly and on so many rows, so that ten take little longer than one."""
_IMAGINED_ROWS = 200_000
"""About how many labels are drawn for a window. With so many, the luck of the draw does not show."""


class Outcome(NamedTuple):
    """One number about each row's label, such as whether it is a given class."""

    name: str
    """What its mean is called, with `{}` for the target: "share of {} = yes"."""
    seen: Floats
    foreseen: Floats
    """These two are in the label's own units, for people. The rest is scaled for tests."""
    expected: Floats
    residuals: Floats
    variances: Floats
    slopes: Floats
    """How far it moves with a new base rate: a shift in the log odds, or in the label itself."""
    typical: float
    """The mean size of a residual, if nothing has changed."""


class OutcomeModel(ABC):
    """Fitted on the reference. A forecast has one row for each row of data."""

    outcome_count: int

    @abstractmethod
    def forecast(self, rows: CodedRows) -> Floats: ...

    def plain_forecast(self, rows: CodedRows) -> Floats:
        """From the model's own scores alone, where it has any."""
        return self.forecast(rows)

    @abstractmethod
    def outcomes(self, labels: Array, forecast: Floats) -> Iterator[Outcome]:
        """What a change of concept could show in."""

    @abstractmethod
    def quantiles(self, forecast: Floats, shares: Floats) -> Array:
        """For each row, the labels that lie at its shares of their distribution."""

    def imagine(self, rows: CodedRows, forecast: Floats, *, weighted: bool) -> tuple[Truth, Outputs]:
        """The rows, each repeated with the labels that it might have. Any metric of them is its expected value."""
        truth, weights = rows.truth, rows.truth.weights
        if weighted and len(truth.classes) == 2:
            labels, weights = np.tile([0, 1], (len(rows), 1)), truth.row_weights[:, None] * forecast
        else:
            draws = int(np.clip(_IMAGINED_ROWS // len(rows), 2, 16))
            labels = self.quantiles(
                forecast, (np.arange(draws) + np.random.default_rng(0).random((len(rows), 1))) / draws
            )
            weights = None if weights is None else np.repeat(weights, draws)
        origins = np.repeat(np.arange(len(rows)), labels.shape[1])
        clusters = origins if truth.clusters is None else truth.clusters[origins]
        imagined = replace(truth, values=labels.ravel(), clusters=clusters)
        return replace(imagined, weights=None if weights is None else weights.ravel()), rows.require_outputs()[origins]


def fit_outcome_model(reference: CodedRows) -> OutcomeModel:
    return ClassModel(reference) if reference.task.has_classes else ValueModel(reference)


def inputs_of(rows: CodedRows, code: int | None = None) -> Inputs:
    """The features, with the model's prediction and its score for one class, or else its highest score."""
    guides = np.empty((len(rows), 0))
    if (outputs := rows.outputs) is not None:
        guides = np.column_stack([guides, outputs.predictions])
        if outputs.scores is not None:
            scores = outputs.scores.reshape(len(rows), -1).max(axis=1) if code is None else outputs.scores_of(code)
            guides = np.column_stack([guides, scores])
    return Inputs(rows.features, guides, rows.folds)


class ClassModel(OutcomeModel):
    """Each class against the rest. A forecast holds the probability of each class."""

    def __init__(self, reference: CodedRows) -> None:
        truth = reference.truth
        codes = [1] if len(truth.classes) == 2 else range(len(truth.classes))
        commonest = np.argsort(-np.bincount(truth.values, minlength=len(truth.classes)))[:_MAX_CORRECTED_CLASSES]
        self._chances = {code: _Chance(reference, code, corrected=code in commonest) for code in codes}
        self._classes, self.outcome_count = truth.classes, len(codes)

    def forecast(self, rows: CodedRows) -> Floats:
        return self._joined([chance.predict(rows) for chance in self._chances.values()])

    def plain_forecast(self, rows: CodedRows) -> Floats:
        return self._joined([chance.calibrated(rows) for chance in self._chances.values()])

    def _joined(self, by_class: list[Floats]) -> Floats:
        chances = np.clip(np.column_stack(by_class), 1e-9, 1 - 1e-9)
        if len(self._chances) == 1:
            return np.hstack([1 - chances, chances])
        forecast: Floats = chances / chances.sum(axis=1, keepdims=True)
        return forecast

    def outcomes(self, labels: Array, forecast: Floats) -> Iterator[Outcome]:
        for code, chance in self._chances.items():
            hits, chances = (labels == code).astype(float), forecast[:, code]
            name, variances = f"share of {{}} = {self._classes[code]}", chance.variances(chances)
            yield Outcome(name, hits, chances, chances, hits - chances, variances, variances, 2 * variances.mean())

    def quantiles(self, forecast: Floats, shares: Floats) -> Array:
        bounds = np.cumsum(forecast, axis=1)[:, :-1]
        return np.column_stack([(bounds < share[:, None]).sum(axis=1) for share in shares.T])


class _Chance:
    """The probability of one class: the model's score, calibrated, and then corrected from the features."""

    def __init__(self, reference: CodedRows, code: int, *, corrected: bool) -> None:
        self._code = code
        hits, weights = (reference.truth.values == code).astype(float), reference.truth.row_weights
        rate = np.clip(np.average(hits, weights=weights), 1 / len(hits), 1 - 1 / len(hits))
        self._least_variance = 0.02 * rate * (1 - rate)

        signals, places = np.unique(self._signal(reference), return_inverse=True)
        others = (weights * (reference.folds != fold) for fold in range(FOLDS))
        self._calibrations = [_calibration(signals, places, hits, each) for each in others]
        self._correction = None
        if corrected:
            guess, inputs = self.calibrated(reference), inputs_of(reference, code)
            quick = len(reference.truth.classes) > _MAX_THOROUGH_CLASSES
            fitted = inputs, hits - guess, self.variances(guess), weights
            self._correction = Correction(*fitted, quick=quick, max_rows=_QUICK_ROWS if quick else None)

    def predict(self, rows: CodedRows) -> Floats:
        chances = self.calibrated(rows)
        if self._correction:
            chances += self._correction.predict(inputs_of(rows, self._code), self.variances(chances))
        return chances

    def variances(self, chances: Floats) -> Floats:
        """No finite reference shows that a class is impossible."""
        variances: Floats = chances * (1 - chances) + self._least_variance
        return variances

    def _signal(self, rows: CodedRows) -> Floats:
        if rows.outputs is None:
            return np.zeros(len(rows))
        if rows.outputs.scores is None:
            return np.equal(rows.outputs.predictions, self._code).astype(float)
        return rows.outputs.scores_of(self._code).astype(float)

    def calibrated(self, rows: CodedRows) -> Floats:
        signal, chances = self._signal(rows), np.empty(len(rows))
        for fold, (knots, rates) in enumerate(self._calibrations):
            held: NDArray[np.bool_] = rows.folds == fold
            chances[held] = np.interp(signal[held], knots, rates)
        return chances


def _calibration(signals: Floats, places: Array, hits: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Isotonic regression of hits on rising signals, as the two ends of each level stretch and its rate."""
    from scipy.optimize import isotonic_regression

    totals = np.bincount(places, weights)
    seen = totals > 0
    fit = isotonic_regression(np.bincount(places, weights * hits)[seen] / totals[seen], weights=totals[seen])
    ends = np.unique([fit.blocks[:-1], fit.blocks[1:] - 1])
    return signals[seen][ends], fit.x[ends]


class ValueModel(OutcomeModel):
    """A location and a scale, with the reference's own shape of errors. A forecast holds the two."""

    outcome_count = 2

    def __init__(self, reference: CodedRows) -> None:
        labels, weights, inputs = reference.truth.values, reference.truth.row_weights, inputs_of(reference)
        # A label that was never negative, or never zero, is not imagined so: MAPE is not defined at zero.
        self._least_label = labels.min() / 2 if labels.min() >= 0 else -np.inf
        self._location = _Mean(inputs, labels - _predictions(reference), weights)
        errors = labels - _predictions(reference) - self._location.predict(inputs)
        self._scale = _Mean(inputs, np.abs(errors), weights)

        locations, scales = self.forecast(reference).T
        shape = (labels - locations) / scales
        self._shares = np.linspace(0, 1, 2001)[1::2]
        self._shape = np.quantile(shape, self._shares, weights=weights, method="inverted_cdf")

    def forecast(self, rows: CodedRows) -> Floats:
        inputs = inputs_of(rows)
        scales = np.maximum(self._scale.predict(inputs), 0.1 * self._scale.overall + 1e-12)
        return np.column_stack([_predictions(rows) + self._location.predict(inputs), scales])

    def outcomes(self, labels: Array, forecast: Floats) -> Iterator[Outcome]:
        """The error, and its size. Both are capped, so that a few wild labels decide nothing."""
        locations, scales = forecast.T
        cap = max(float(np.quantile(np.abs(self._shape), 0.99)), 1.0)
        errors, usual = np.clip((labels - locations) / scales, -cap, cap), np.clip(self._shape, -cap, cap)
        mean = "mean of {}", labels, locations + scales * self._shape.mean()
        scatter = "scatter of {}", np.abs(labels - locations), scales * np.abs(self._shape).mean()
        for told, seen, known in ((mean, errors, usual), (scatter, np.abs(errors), np.abs(usual))):
            variances, typical = np.full(len(seen), known.var() + 1e-9), np.abs(known - known.mean()).mean() + 1e-9
            name, realised, foreseen = told
            yield Outcome(
                name,
                realised,
                foreseen,
                locations - locations.mean(),
                seen - known.mean(),
                variances,
                1 / scales,
                typical,
            )

    def quantiles(self, forecast: Floats, shares: Floats) -> Array:
        labels: Array = forecast[:, :1] + forecast[:, 1:] * np.interp(shares, self._shares, self._shape)
        return np.maximum(labels, self._least_label)


class _Mean:
    """The mean of some values given the inputs, with the most extreme values drawn in."""

    def __init__(self, inputs: Inputs, values: Floats, weights: Floats) -> None:
        values = np.clip(values, *np.quantile(values, [0.002, 0.998], method="nearest"))
        self.overall, self._unit = float(np.average(values, weights=weights)), float(values.std()) or 1.0
        self._correction = Correction(inputs, (values - self.overall) / self._unit, np.ones(len(values)), weights)

    def predict(self, inputs: Inputs) -> Floats:
        return self.overall + self._unit * self._correction.predict(inputs, np.ones(len(inputs.folds)))


def _predictions(rows: CodedRows) -> Floats:
    return np.zeros(len(rows)) if rows.outputs is None else rows.outputs.predictions
