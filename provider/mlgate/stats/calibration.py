"""How far probabilities are from the rates that they promise."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlgate.measurements import Estimate
from mlgate.stats.intervals import student_interval, weighted_mean
from mlgate.stats.rows import Array, Truth


class Reliability(NamedTuple):
    error: Estimate
    promised: Array
    """For each bin, the mean probability; then the rate that was seen, and the bin's share of the rows."""
    seen: Array
    shares: Array


def reliability(happened: Array, chances: Array, truth: Truth, bins: int, confidence: float) -> Reliability:
    """The expected calibration error over bins of equal count, with a delta-method interval.

    Noise alone gives each bin a gap, so the estimate leans high. The lower end allows for the most that noise adds
    on average, which is the mean of a half-normal for each bin.
    """
    alike, cuts = 1 if truth.counts is None else truth.counts, np.arange(1, bins) / bins
    if truth.counts is None:
        edges = np.unique(np.quantile(chances, cuts))
    else:
        edges = np.unique(np.quantile(chances, cuts, weights=truth.counts, method="inverted_cdf"))
    bin_of, size = np.searchsorted(edges, chances), len(edges) + 1
    weights = truth.row_weights / truth.row_weights.sum()
    shares = np.bincount(bin_of, weights, size)
    promised, seen = (np.bincount(bin_of, weights * v, size) / np.maximum(shares, 1e-300) for v in (chances, happened))
    misses, gaps = happened - chances, seen - promised

    error = student_interval(weighted_mean(misses * np.where(gaps < 0, -1, 1)[bin_of], weights), truth, confidence)
    parts = weights * (misses - gaps[bin_of])
    variances = [np.bincount(bin_of, parts**2 / alike, size)] if truth.clusters is None else []
    for units in (each for each in (truth.clusters, truth.blocks) if each is not None):
        cells, cell_of = np.unique(units * size + bin_of, return_inverse=True)
        variances.append(np.bincount(cells % size, np.bincount(cell_of, parts) ** 2, size))
    # A small bin whose rows all went one way shows no spread, though its probabilities imply one.
    implied = np.bincount(bin_of, weights**2 / alike * chances * (1 - chances), size)
    lean = math.sqrt(2 / math.pi) * float(np.sqrt(np.max([*variances, implied], axis=0)).sum())

    estimate = replace(error, low=max(error.low - lean, 0.0), high=min(error.high, 1.0))
    return Reliability(estimate, promised[shares > 0], seen[shares > 0], shares[shares > 0])
