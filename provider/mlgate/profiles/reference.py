"""The reference's rows with the model's outputs beside them, from which a profile is made."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from mlgate.models.classes import MAX_CLASSES, find_classes, in_order
from mlgate.models.model import Model
from mlgate.models.scorer import Scorer, top_threshold
from mlgate.predictions.predictions import Predictions
from mlgate.predictions.task import Task
from mlgate.profiles.attributions import Attributions
from mlgate.profiles.columns.binning import Binning
from mlgate.profiles.columns.choosing import choose_for_feature, choose_for_numbers, finite_numbers
from mlgate.profiles.columns.counting import distributions
from mlgate.profiles.columns.distribution import Distribution
from mlgate.profiles.correlations import Correlations
from mlgate.profiles.importance import by_association, by_shuffling
from mlgate.profiles.labelled_sample import LabelledSample
from mlgate.profiles.outputs import with_negatives, with_predictions
from mlgate.profiles.profile import Profile
from mlgate.profiles.times import with_times
from mlgate.roles import Roles, TopShare
from mlgate.stats.rows import Outputs, class_key, class_name
from mlgate.stats.shift import Floats
from mlgate.tables.conditions import Where
from mlgate.tables.originals.table import Originals
from mlgate.tables.sampling import as_table, sample_size
from mlgate.tables.table import Table

MAX_SCORED_ROWS = 1_000_000
MAX_SCORED_CELLS = 50_000_000
"""A model scores rows in memory, so a larger reference is sampled first."""


@dataclass(frozen=True)
class Reference:
    table: Table
    roles: Roles
    features: tuple[str, ...]
    classes: tuple[Any, ...]
    threshold: float | None
    importance: Mapping[str, float] | None = None
    """By default it is worked out from the logged outputs."""

    @classmethod
    def logged(cls, table: Table, roles: Roles) -> Reference:
        classes, threshold = _classes(table, roles), roles.threshold
        if isinstance(threshold, TopShare) and table.find(roles.score):
            scores = finite_numbers(table.sample([roles.score], MAX_SCORED_ROWS).rows[roles.score])
            threshold = top_threshold(scores, threshold.top) if len(scores) else threshold
        cut = threshold if isinstance(threshold, float) else None
        return cls(table, roles, _features(table, roles, classes), classes, cut)

    @classmethod
    def scored(cls, table: Table, roles: Roles, model: Model) -> Reference:
        """With the model's outputs in place of any that were logged. Of a larger table, a sample is the reference."""
        originals = Originals(table)
        scorer = Scorer(model, roles, originals, _features(table, roles, ()))
        classes = _classes(table, roles, scorer.declared_classes)
        names = tuple(map(class_name, classes))
        size = min(MAX_SCORED_ROWS, MAX_SCORED_CELLS // len(table.schema))
        rows = originals.with_cells().as_verbatim.sample(table.schema, size).rows
        outputs = scorer.score(rows, names)

        def predict(changed: pl.DataFrame) -> Floats:
            moved = scorer.score(changed, names, outputs.threshold)
            if moved.scores is not None:
                return moved.scores
            return moved.predictions[:, None] == np.arange(len(names)) if names else moved.predictions

        if scorer.can_rescore:
            features = roles.features or scorer.columns
            importance = dict.fromkeys(features, 0.0) | by_shuffling(rows.select(scorer.columns), predict)
        else:
            features = tuple(name for name in _features(table, roles, classes) if name not in scorer.columns)
            importance = None
        logged = [found for name in _output_columns(roles, classes) if (found := table.find(name))]
        rows = originals.with_values(rows).drop(logged).with_columns(**_as_columns(outputs, roles, classes))
        threshold = roles.threshold if isinstance(roles.threshold, float) else outputs.threshold
        return cls(as_table(rows, table), roles, features, classes, threshold, importance)

    def where(self, where: Where) -> Reference:
        table = self._completed(self.table)
        return replace(self, table=table.filter(where.matches(table)))

    def profile(self, more_columns: Iterable[str] = (), *, attribute: bool = False) -> Profile:
        roles, table = self.roles, self._completed(self.table)
        watched = list(dict.fromkeys([*self.features, *more_columns]))
        with_a_role = (roles.target, roles.prediction, roles.score, roles.time, roles.weight, roles.cluster or roles.id)
        read = [*watched, *(name for name in with_a_role if name and table.find(name))]
        rows = table.sample(read, sample_size(len(watched))).rows
        sample = as_table(rows, table)
        sample = with_times(sample, roles.time) or sample

        binnings = [binning for name in watched for binning in choose_for_feature(rows[name], sample)]
        columns: dict[str, list[Distribution]] = {name: [] for name in watched}
        for distribution in distributions(table, sample, binnings, roles):
            columns[distribution.binning.column].append(distribution)
        importance = self.importance or self._associations(rows)
        by_importance = sorted(self.features, key=lambda name: -importance.get(name, 0))
        binned = [columns[name][0] for name in self.features]
        return Profile(
            rows=table.row_count,
            features=self.features,
            columns=columns,
            importance=importance,
            attributions=Attributions.of(sample, binned, roles, self.classes) if attribute else None,
            correlations=Correlations.of(sample, [columns[name][0] for name in by_importance], roles),
            score=self._output(table, sample, roles.score, ()) if len(self.classes) == 2 else None,
            prediction=self._output(table, sample, roles.prediction, self.classes),
            label=self._output(self._labelled(table), self._labelled(sample), roles.target, self.classes),
            classes=self.classes,
            threshold=self.threshold,
            sample=LabelledSample.build(
                Predictions(table, roles, Task.of(self.classes)), {name: columns[name] for name in self.features}
            ),
        )

    def _completed(self, table: Table) -> Table:
        negative = self.classes[0] if len(self.classes) == 2 else None
        return with_predictions(with_negatives(table, self.roles, negative), self.roles, self.classes, self.threshold)

    def _labelled(self, table: Table) -> Table:
        target = self.roles.target
        return table.filter(~table.column(target).is_null()) if target and table.find(target) else table

    def _associations(self, rows: pl.DataFrame) -> dict[str, float]:
        output = next((name for name in (self.roles.score, self.roles.prediction) if name in rows.columns), None)
        return by_association(rows.select(*dict.fromkeys([*self.features, output])), output) if output else {}

    def _output(self, table: Table, sample: Table, name: str | None, classes: tuple[Any, ...]) -> Distribution | None:
        if name is None or not sample.find(name) or (values := sample.rows([name])[name]).drop_nulls().is_empty():
            return None
        binning = Binning(column=name, layout="levels", levels=classes)
        binning = binning if classes else choose_for_numbers(name, finite_numbers(values))
        return distributions(table, sample, [binning], self.roles)[0]


def _features(table: Table, roles: Roles, classes: Sequence[Any]) -> tuple[str, ...]:
    taken = {table.find(name) for name in (*roles.columns_with_a_role, *_output_columns(roles, classes))}
    return roles.features or tuple(name for name in table.schema if name not in taken)


def _output_columns(roles: Roles, classes: Sequence[Any]) -> list[str]:
    return [roles.prediction, roles.score, *(f"{roles.score}_{class_name(each)}" for each in classes)]


def _as_columns(outputs: Outputs, roles: Roles, classes: Sequence[Any]) -> dict[str, pl.Series]:
    """As production would log them."""
    prediction, score, *class_scores = _output_columns(roles, classes)
    columns = {prediction: pl.Series(outputs.predictions)}
    if classes:
        columns[prediction] = columns[prediction].replace_strict(range(len(classes)), classes, default=None)
    if outputs.scores is not None and outputs.scores.ndim == 1:
        columns[score] = pl.Series(outputs.scores)
    elif outputs.scores is not None:
        columns |= {name: pl.Series(scores) for name, scores in zip(class_scores, outputs.scores.T, strict=False)}
    return columns


def _classes(table: Table, roles: Roles, declared: Sequence[Any] = ()) -> tuple[Any, ...]:
    """As the data spells them: from the labels, else from the model or its logged predictions, else 0 and 1."""

    def values_in(name: str | None) -> list[Any]:
        return list(table.frequent([name], MAX_CLASSES + 1)[name]) if name and table.find(name) else []

    if roles.task == "regression":
        return ()
    labels, predicted = values_in(roles.target), list(declared) or values_in(roles.prediction)
    if not labels and any(isinstance(value, float) and value % 1 for value in predicted):
        return ()
    seen = labels or predicted
    spelled = {class_key(value): value for value in (*predicted, *seen)}
    if labels or class_key(roles.positive) in spelled:
        names = find_classes(seen, roles, [predicted])
    else:
        names = ("0", "1") if spelled.keys() <= {"0", "1"} else tuple(in_order(map(class_name, spelled.values())))
    classes = tuple(spelled.get(class_key(name), name) for name in names)
    return classes if len(set(map(type, classes))) == 1 else names
