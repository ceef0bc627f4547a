"""How a window's inputs differ from the reference's, and which of its rows the reference says nothing about."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mlgate.outcomes.expected_labels import inputs_of
from mlgate.outcomes.learner import Correction, Inputs
from mlgate.phrases import listed, percent
from mlgate.profiles.coded_rows import CodedRows
from mlgate.stats.shift import Floats

_OUTSIDE = 0.9
"""A row is outside the reference when its inputs are this sure to belong to the window."""
_MAX_WINDOW_WEIGHT = 5_000
"""Or a huge window would outweigh the reference everywhere, however well that covers it."""
_MAX_IMBALANCE = 20
"""Or a huge reference would outweigh a small window everywhere, however far outside that lies."""
_CLEAR_SHIFT = 5
"""In standard errors. A column that differs less is not named."""
_FITTED_ROWS = (5_000, 20_000)
"""The range for each side. The classifier is fitted for every window, so it must be quick."""
_NOTABLE_SHARE = 0.1
_STRAYS_BY_LUCK = 30
"""Over the reference's rows. A small reference leaves some of any window beyond its extremes."""


@dataclass(frozen=True)
class Outside:
    """The part of a window that lies outside what the reference covers, and the columns in which it does."""

    share: float
    columns: list[str]

    @property
    def is_notable(self) -> bool:
        """Then finding nothing in the window is no comfort."""
        return self.share >= _NOTABLE_SHARE

    @property
    def is_most(self) -> bool:
        return self.share >= 0.5

    @property
    def details(self) -> dict[str, object]:
        return {"outside_reference": self.share, "outside_in": self.columns}

    def warning(self, consequence: str) -> str:
        """A sentence, or nothing if the part is small."""
        return self.sentence(consequence) if self.is_notable else ""

    def sentence(self, consequence: str) -> str:
        where = f", in {listed(self.columns)}" if self.columns else ""
        return f"{percent(self.share)} of the window lies outside what the reference covers{where}, {consequence}."


def strays(reference: CodedRows, window: CodedRows) -> dict[str, NDArray[np.bool_]]:
    """The features in which a notable part of the window lies outside the reference, and those rows."""
    beyond = reference.features.beyond(window.features)
    shares = np.average(beyond, axis=0, weights=window.truth.weights)
    notable = np.flatnonzero(shares >= _NOTABLE_SHARE + min(_STRAYS_BY_LUCK / len(reference), 0.5))
    return {window.features.names[column]: beyond[:, column] for column in notable}


class InputShift:
    """A classifier of window against reference. Its arrays hold the reference's rows and then the window's."""

    def __init__(self, reference: CodedRows, window: CodedRows, left_out: Collection[str] = ()) -> None:
        reference, window = (replace(side, features=side.features.blanked(left_out)) for side in (reference, window))
        self._reference, self._window = reference, window
        self.in_window = np.repeat([False, True], [len(reference), len(window)])
        window_weight = min(len(window), len(reference), _MAX_WINDOW_WEIGHT)
        reference_weight = min(len(reference), _MAX_IMBALANCE * window_weight)
        self.weights = np.concatenate([_adding_to(reference_weight, reference), _adding_to(window_weight, window)])
        # The sides must be split alike, or a period that was held out would look like the window.
        folds = np.concatenate([reference.random_folds, window.random_folds])
        self._inputs = replace(inputs_of(reference).followed_by(inputs_of(window)), folds=folds)
        self.features = self._inputs.features

    def has_the_inputs_of(self, other: InputShift) -> bool:
        return (
            np.array_equal(self.features.values, other.features.values)
            and np.array_equal(self._inputs.guides, other._inputs.guides)
            and np.array_equal(self._inputs.folds, other._inputs.folds)
            and np.array_equal(self.weights, other.weights)
        )

    @cached_property
    def chances(self) -> Floats:
        """Each row's probability of being in the window."""
        # No model can have learnt from a column that never varied, so it should not tell the two sides apart.
        inputs = Inputs(self.features.select(self._reference.features.varying), self._inputs.guides, self._inputs.folds)
        prior = np.average(self.in_window, weights=self.weights)
        variances = np.full(len(self.weights), prior * (1 - prior))
        rows, weights = self._thinned
        correction = Correction(inputs.take(rows), self.in_window[rows] - prior, variances[rows], weights, quick=True)
        chances: Floats = np.clip(prior + correction.predict(inputs, variances), 0, 1)
        return chances

    @property
    def ratios(self) -> Floats:
        """Weights that make the reference's rows resemble the window's, as far as it covers them."""
        chances = np.clip(self.chances[~self.in_window], 1e-6, _OUTSIDE)
        ratios: Floats = chances / (1 - chances)
        return ratios

    @cached_property
    def comparable(self) -> NDArray[np.bool_]:
        """The rows for which the reference shows how labels follow from inputs."""
        unseen = np.zeros(len(self.weights), dtype=bool)
        unseen[self.in_window] = self._unseen[:, self._reference.features.varying].any(axis=1)
        return (self.chances <= _OUTSIDE) & ~unseen

    def incomparable(self) -> Outside:
        """The window's rows that are not comparable."""
        return self._outside(self.in_window & ~self.comparable, self._reference.features.varying)

    @cached_property
    def outside_rows(self) -> NDArray[np.bool_]:
        """Among the window's rows: those, and the ones with a new value in a column that was constant."""
        rows: NDArray[np.bool_] = ~self.comparable[self.in_window] | self._unseen.any(axis=1)
        return rows

    def outside(self) -> Outside:
        rows = np.concatenate([np.zeros(len(self._reference), dtype=bool), self.outside_rows])
        return self._outside(rows, np.arange(len(self.features.names)))

    def _outside(self, rows: NDArray[np.bool_], suspects: NDArray[np.intp]) -> Outside:
        share = float(np.average(rows[self.in_window], weights=self.weights[self.in_window]))
        return Outside(share, self.columns_apart(rows, suspects) if share else [])

    def columns_apart(self, rows: NDArray[np.bool_], suspects: NDArray[np.intp]) -> list[str]:
        """The few suspects in which these rows of the window differ most from the reference."""
        kept = rows | ~self.in_window
        features = self.features.take(kept).select(suspects)
        scores = features.associations(self.in_window[kept], self.weights[kept])
        ranked = np.argsort(-scores, kind="stable")[:3]
        return [features.names[column] for column in ranked if scores[column] > max(scores.max() / 2, _CLEAR_SHIFT)]

    def most_shifted(self, most: int) -> NDArray[np.intp]:
        """The columns that clearly differ between the sides, most first."""
        return self.features.strongest(self.in_window, self.weights, most, above=_CLEAR_SHIFT)

    @cached_property
    def _unseen(self) -> NDArray[np.bool_]:
        return self._reference.features.lack(self._window.features)

    @cached_property
    def _thinned(self) -> tuple[NDArray[np.intp], Floats]:
        """Enough rows of each side to fit on, with the weight of those left out."""
        rng, most = np.random.default_rng(0), int(np.clip(2 * len(self._window), *_FITTED_ROWS))
        sides = [np.flatnonzero(self.in_window == side) for side in (False, True)]
        kept = [rng.permutation(side)[:most] for side in sides]
        weights = [self.weights[rows] * len(side) / len(rows) for side, rows in zip(sides, kept, strict=True)]
        return np.concatenate(kept), np.concatenate(weights)


def _adding_to(total: float, rows: CodedRows) -> Floats:
    weights: Floats = rows.truth.row_weights * total / rows.truth.row_weights.sum()
    return weights
