"""A small tree that imitates the model, judged on rows that it did not see."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mlgate.explanations.columns import MIN_ROWS, spelled
from mlgate.explanations.probe import Probe
from mlgate.explanations.results import Branch, IfThen, Surrogate
from mlgate.explanations.terms import as_matrix, terms_of

_LEAVES = 8
_MIN_GAIN = 0.002
"""A split must remove this share of the impurity, so that no rule is there only to fill the tree."""


class _Range(NamedTuple):
    above: float = -math.inf
    up_to: float = math.inf
    or_missing: bool = True


def surrogate(probe: Probe, sample: pl.DataFrame) -> Surrogate:
    """CART on the model's own predictions for half of `sample`, which is in random order. The other half judges it."""
    return _Imitation(probe, sample).result()


class _Imitation:
    def __init__(self, probe: Probe, sample: pl.DataFrame) -> None:
        self._probe, self._terms = probe, terms_of(sample.select(probe.inputs))
        matrix, predictions = as_matrix(self._terms, sample), probe.outputs(sample).predictions
        self._has_missing = np.isnan(matrix.sum(axis=0))
        self._held_out, self._wanted = matrix[1::2], predictions[1::2]
        taught = predictions[::2]
        impurity = 1 - np.square(np.bincount(taught) / len(taught)).sum() if probe.task.has_classes else taught.var()
        self._learner = (DecisionTreeClassifier if probe.task.has_classes else DecisionTreeRegressor)(
            max_leaf_nodes=_LEAVES,
            min_samples_leaf=MIN_ROWS,
            min_impurity_decrease=_MIN_GAIN * impurity,
            random_state=0,
        ).fit(matrix[::2], taught)
        self._tree: Any = self._learner.tree_

    def result(self) -> Surrogate:
        given, wanted, leaves = self._learner.predict(self._held_out), self._wanted, self._learner.apply(self._held_out)
        has_classes = self._probe.task.has_classes
        agrees = np.abs(given - wanted) <= (0 if has_classes else wanted.std() / 2 + 1e-12)
        rules = (
            IfThen(
                conditions=[self._spell(term, span) for term, span in ranges.items()],
                outcome=self._outcome(leaf),
                coverage=(leaves == leaf).mean(),
                fidelity=agrees[leaves == leaf].mean() if leaf in leaves else None,
            )
            for leaf, ranges in self._leaves(0, {})
        )
        return Surrogate(
            tree=self._branch(0, "All rows"),
            rules=sorted(rules, key=lambda rule: -rule.coverage),
            fidelity=agrees.mean() if has_classes else r2_score(wanted, given),
            baseline=np.bincount(wanted).max() / len(wanted) if has_classes else 0,
        )

    def _branch(self, node: int, condition: str) -> Branch:
        if not (sides := self._sides(node, _Range())):
            return Branch(condition=condition, outcome=spelled(self._outcome(node)))
        term = self._tree.feature[node]
        return Branch(condition=condition, branches=[self._branch(to, self._spell(term, span)) for to, span in sides])

    def _leaves(self, node: int, ranges: Mapping[int, _Range]) -> Iterator[tuple[int, Mapping[int, _Range]]]:
        term = self._tree.feature[node]
        if not (sides := self._sides(node, ranges.get(term, _Range()))):
            yield node, ranges
        for child, span in sides:
            yield from self._leaves(child, {**ranges, term: span})

    def _sides(self, node: int, span: _Range) -> list[tuple[int, _Range]]:
        """A node's children, with what each leaves of a range. A leaf has none."""
        tree = self._tree
        if tree.children_left[node] < 0:
            return []
        cut, missing_go_left = float(tree.threshold[node]), bool(tree.missing_go_to_left[node])
        return [
            (tree.children_left[node], _Range(span.above, min(cut, span.up_to), span.or_missing and missing_go_left)),
            (tree.children_right[node], _Range(cut, span.up_to, span.or_missing and not missing_go_left)),
        ]

    def _spell(self, term: int, span: _Range) -> str:
        return self._terms[term].spell(span.above, span.up_to, or_missing=span.or_missing and self._has_missing[term])

    def _outcome(self, leaf: int) -> str | float:
        value = self._tree.value[leaf, 0]
        return self._probe.name_of(self._learner.classes_[value.argmax()] if self._probe.task.has_classes else value[0])
