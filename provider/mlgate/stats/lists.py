"""Metrics of ranked lists. Each is a mean over queries, in which one with no relevant item counts as 0.

Items with equal scores are taken in every order alike (McSherry and Najork), so that no model gains from the order
of the rows. An item is relevant if its label is above 0.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlgate.errors import CheckError
from mlgate.stats.intervals import Linearised, weighted_mean
from mlgate.stats.rows import Array, Outputs, Truth, rows_with


class Lists:
    """The rows in order of query, and within one by falling score. `k` is how many places of each list count."""

    def __init__(self, queries: Array, relevance: Array, scores: Array, k: int | None) -> None:
        order = _by_query_and_score(queries, scores)
        self.queries, self.relevance, scores = queries[order], relevance[order], scores[order]
        self.size, self.k = int(self.queries[-1]) + 1, k or len(order)
        starts_list = _starts(self.queries)
        self._first_of_list = _first_of_run(starts_list)
        self.places = np.arange(len(order)) - self._first_of_list
        self._starts_tie = starts_list | _starts(scores)

    def total(self, values: Array) -> Array:
        """For each query, over its first k places."""
        return np.bincount(self.queries, values * (self.places < self.k), self.size)

    def expected(self, values: Array) -> Array:
        """In each place, the mean over the items that tie for it."""
        if self._starts_tie.all():
            return values
        ties = np.cumsum(self._starts_tie) - 1
        return np.asarray((np.bincount(ties, values) / np.bincount(ties))[ties])

    def ties(self) -> tuple[Array, Array, Array, Array]:
        """For each place: how far into its tie it is, the tie's items, its relevant ones, and those before it."""
        ties, first, hits = np.cumsum(self._starts_tie) - 1, _first_of_run(self._starts_tie), self.relevance > 0
        before: Array = np.cumsum(hits) - hits
        return (
            np.arange(len(ties)) - first,
            np.bincount(ties)[ties],
            np.bincount(ties, hits)[ties],
            before[first] - before[self._first_of_list],
        )

    def share_of_relevant(self, totals: Array) -> Array:
        return np.asarray(totals / np.bincount(self.queries, self.relevance > 0, self.size).clip(1))


def ndcg(lists: Lists) -> Array:
    """With the label itself as the gain, as in scikit-learn and trec_eval."""

    def gain(ranked: Lists, gains: Array) -> Array:
        discounts = 1 / np.log2(np.arange(2, ranked.places.max() + 3))
        return np.bincount(ranked.queries, gains * (discounts * (np.arange(len(discounts)) < lists.k))[ranked.places])

    found, hits = gain(lists, lists.expected(lists.relevance)), lists.relevance > 0
    if not hits.any():
        return found
    ideal = Lists(lists.queries[hits], lists.relevance[hits], lists.relevance[hits], lists.k)
    best = np.zeros(lists.size)
    best[: ideal.size] = gain(ideal, ideal.relevance)
    return np.asarray(np.divide(found, best, out=np.zeros(lists.size), where=best > 0).clip(max=1))


def recall(lists: Lists) -> Array:
    return lists.share_of_relevant(lists.total(lists.expected(lists.relevance > 0)))


def average_precision(lists: Lists) -> Array:
    """Relevant items beyond the first k count as missed, as in trec_eval."""
    offset, size, hits, before = lists.ties()
    hits_so_far = before + 1 + offset * (hits - 1) / (size - 1).clip(1)
    return lists.share_of_relevant(lists.total(hits / size * hits_so_far / (lists.places + 1)))


def reciprocal_rank(lists: Lists) -> Array:
    offset, size, hits, before = lists.ties()
    may_be_first = np.flatnonzero((hits > 0) & (before == 0) & (offset <= size - hits))
    offset, chance = offset[may_be_first], (hits / (size - offset))[may_be_first]
    misses = np.log1p(-np.where(chance < 1, chance, 0))
    so_far = np.cumsum(misses) - misses
    is_first = np.zeros(len(lists.places))
    is_first[may_be_first] = chance * np.exp(so_far - so_far[np.arange(len(offset)) - offset])
    return lists.total(is_first / (lists.places + 1))


def over_queries(figure: Callable[[Lists], Array], truth: Truth, outputs: Outputs, k: int | None = None) -> Linearised:
    """A query's influence is shared among its rows."""
    assert truth.groups is not None
    if truth.values.min() < 0:
        raise CheckError("A relevance cannot be negative. Give an item that is of no use a 0.")
    by_query = figure(Lists(truth.groups, truth.values, outputs.predictions, k))
    mean = weighted_mean(by_query[truth.groups], truth.shares)
    return replace(mean, support=rows_with(np.bincount(truth.groups, truth.shares), None))


def _by_query_and_score(queries: Array, scores: Array) -> Array:
    """`np.lexsort` takes five times as long."""
    by_score, rows = np.argsort(-scores), len(scores)
    return np.asarray(by_score[np.sort(queries[by_score].astype(np.int64) * rows + np.arange(rows)) % rows])


def _starts(values: Array) -> Array:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _first_of_run(starts: Array) -> Array:
    return np.maximum.accumulate(np.arange(len(starts)) * starts)
