"""How much worse a metric is in a slice: roughly for all slices at once, and exactly for one."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlgate.errors import CheckError, UnmeasurableError
from mlgate.measurements import Estimate
from mlgate.predictions.task import Task
from mlgate.stats.intervals import Uncertainty, between, newcombe, normal_quantile
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Array, Outputs, Truth
from mlgate.stats.slice_search import Harm


@dataclass(frozen=True)
class Drop:
    size: Estimate
    in_slice: float
    reference: float
    p_value: float


@dataclass(frozen=True, eq=False)
class SliceComparison:
    """The candidate against the champion in the same slice or, with no champion, against itself on all rows."""

    task: Task
    metric: Metric
    truth: Truth
    candidate: Outputs
    champion: Outputs | None

    @cached_property
    def overall(self) -> float:
        return self.metric.value(self.truth, self.candidate if self.champion is None else self.champion)

    @cached_property
    def timeless(self) -> SliceComparison:
        return replace(self, truth=replace(self.truth, blocks=None))

    @cached_property
    def harm(self) -> Harm:
        """From each row's influence on the metric. For a mean over rows this is exact, and else of first order."""
        metric = self._built_in
        ours = metric.linearised(self.truth, self.candidate)
        if self.champion is None:
            return Harm(-metric.sign * ours.influence, self._shares(ours.influence != 0))
        theirs = metric.linearised(self.truth, self.champion)
        shares = self._shares((ours.influence != 0) | (theirs.influence != 0))
        amounts = theirs.influence - ours.influence + (theirs.value - ours.value) * shares
        return Harm(metric.sign * amounts, shares, paired=True)

    @cached_property
    def counted(self) -> Array:
        """The rows that the metric rests on, such as the positives for recall."""
        return self.harm.weights > 0

    def _shares(self, influential: Array) -> Array:
        # On no row does a flawless model's metric turn.
        weights = self.truth.shares * (influential if influential.any() else 1)
        shares: Array = weights / weights.sum()
        return shares

    @property
    def _built_in(self) -> Metric:
        """A function has no influence to read, so the nearest built-in metric stands in for it."""
        if not self.metric.is_custom:
            return self.metric
        return self.task.metric_for("loss", has_scores=self.metric.on_scores)

    def measure(self, rows: Array, level: float) -> Drop | None:
        """With the metric's own intervals at this level, which heed units. None where the metric is not defined."""
        try:
            drop = self._against_the_rest(rows, 1 - level) if self.champion is None else self._paired(rows, 1 - level)
        except UnmeasurableError:
            raise
        except CheckError:
            return None
        return drop if math.isfinite(drop.size.value + drop.p_value) else None

    def _paired(self, rows: Array, confidence: float) -> Drop:
        assert self.champion is not None
        theirs, ours, size = self.metric.compare(
            self.truth[rows], self.champion[rows], self.candidate[rows], confidence
        )
        return Drop(size, ours, theirs, _p_value(size, confidence))

    def _against_the_rest(self, rows: Array, confidence: float) -> Drop:
        truth = self.truth if self.metric.is_custom else self.timeless.truth
        inside, outside = (self.metric.estimate(truth[at], self.candidate[at], confidence) for at in (rows, ~rows))
        overall = Estimate(self.overall, self.overall, self.overall, 0)
        if self.metric.higher_is_better:
            size, gap = newcombe(overall, inside), newcombe(outside, inside)
        else:
            size, gap = newcombe(inside, overall), newcombe(inside, outside)
        if self.truth.blocks is not None and not self.metric.is_custom:
            size = self._in_time(size, rows, np.ones_like(rows), confidence)
            gap = self._in_time(gap, rows, ~rows, confidence)
        return Drop(size, inside.value, self.overall, _p_value(gap, confidence))

    def _in_time(self, timeless: Estimate, rows: Array, others: Array, confidence: float) -> Estimate:
        """Widened for the blocks. The sides are paired within them, so that a day that is hard for all cancels."""
        assert self.truth.blocks is not None
        influence = np.zeros(len(rows))
        for side, sign in ((rows, 1), (others, -1)):
            influence[side] += sign * self.metric.linearised(self.truth[side], self.candidate[side]).influence
        by_blocks = between(self.truth.blocks, influence, self.truth.row_weights * rows, self.truth.block_name)
        error = (timeless.value - timeless.low) / normal_quantile(confidence)
        return Uncertainty(error**2, math.inf).and_in_time(by_blocks).around(timeless.value, confidence, timeless.n)


def _p_value(gap: Estimate, confidence: float) -> float:
    """Under 1 - `confidence` just when the interval is above 0, and from there on by the normal curve."""
    if gap.value <= 0:
        return 1.0
    reach = max(gap.value - gap.low, 1e-300)
    return math.erfc(normal_quantile(confidence) * gap.value / reach / math.sqrt(2))
