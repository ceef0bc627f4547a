"""The reference's rows with the model's outputs beside them, from which a profile is made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from mlgate.identifiers import pseudonym
from mlgate.models.classes import MAX_CLASSES, find_classes, in_order
from mlgate.models.model import Model
from mlgate.models.originals import Originals
from mlgate.models.scorer import Scorer
from mlgate.models.thresholds import top_threshold
from mlgate.predictions.human import human_grades
from mlgate.predictions.predictions import Predictions
from mlgate.predictions.task import Binary, Regression, Task
from mlgate.profiles.attributions import Attributions
from mlgate.profiles.columns.binning import Binning
from mlgate.profiles.columns.choosing import MAX_ITEMS, choose_for_feature, choose_for_numbers, finite_numbers
from mlgate.profiles.columns.counting import distributions
from mlgate.profiles.columns.distribution import Distribution
from mlgate.profiles.columns.periods import count_rows
from mlgate.profiles.columns.vectors import extra_cells, vector_distributions
from mlgate.profiles.correlations import Correlations
from mlgate.profiles.importance import SHUFFLED_ROWS, by_association, by_shuffling
from mlgate.profiles.labelled_sample import LabelledSample
from mlgate.profiles.outputs import with_negatives, with_predictions
from mlgate.profiles.profile import Profile
from mlgate.profiles.times import with_times
from mlgate.roles import Roles, TopShare
from mlgate.stats.rows import Array, Outputs, class_key, class_name
from mlgate.stats.shift import Floats
from mlgate.tables.conditions import Where
from mlgate.tables.holding import as_table
from mlgate.tables.sampling import draw, sample_size
from mlgate.tables.splitting import EachValue, split
from mlgate.tables.table import Table
from mlgate.tables.threads import meanwhile, side_by_side

MAX_SCORED_ROWS = 1_000_000
MAX_SCORED_CELLS = 50_000_000
"""A model scores rows in memory, so the outputs of a larger reference come from a sample."""

Reader = Callable[[list[str], Array], pl.DataFrame]
"""Gives these columns, at these positions, as a model is handed them."""


@dataclass(frozen=True)
class Reference:
    rows: Predictions
    features: tuple[str, ...]
    threshold: float | None
    importance: Mapping[str, float] | None = None
    """By default it is worked out from the logged outputs."""
    whole: Table | None = None
    """All the rows, without outputs, where `rows` are only the sample that a model scored."""

    @classmethod
    def logged(cls, table: Table, roles: Roles) -> Reference:
        task, threshold = _task(table, roles), roles.threshold
        if isinstance(threshold, TopShare) and table.find(roles.score):
            scores = finite_numbers(table.sample([roles.score], MAX_SCORED_ROWS).rows[roles.score])
            threshold = top_threshold(scores, threshold.top) if len(scores) else threshold
        cut = threshold if isinstance(threshold, float) else None
        return cls(Predictions(table, roles, task), _features(table, roles, _output_columns(roles, task)), cut)

    @classmethod
    def scored(cls, table: Table, roles: Roles, model: Model) -> Reference:
        originals = Originals(table)
        scorer = Scorer(model, roles, originals, _features(table, roles))
        task = _task(table, roles, scorer.declared_classes)
        size = min(MAX_SCORED_ROWS, MAX_SCORED_CELLS // len(table.schema))
        rows = originals.with_cells().as_verbatim.sample(table.schema, size).rows
        drawn = Predictions(as_table(originals.with_values(rows), table), roles, task)
        scored = cls.with_outputs(drawn, scorer, scorer.score(rows, task.classes), lambda names, at: rows[names][at])
        return scored if len(rows) == table.row_count else replace(scored, whole=table)

    @classmethod
    def with_outputs(cls, rows: Predictions, scorer: Scorer, outputs: Outputs, read: Reader) -> Reference:
        """Local rows, and what the scorer made of them, which takes the place of any outputs that were logged."""
        table, roles, task = rows.table, rows.roles, rows.task
        logged, importance = _output_columns(roles, task), None
        if scorer.can_rescore:
            features = roles.features or scorer.columns
            importance = dict.fromkeys(features, 0.0) | _importance(task, scorer, outputs, read)
        else:
            features = tuple(name for name in _features(table, roles, logged) if name not in scorer.columns)
        if name := roles.human_columns.get(roles.prediction):
            table = table.with_columns(**{table.find(name) or name: human_grades(table, roles, scorer.columns[0])})
        kept = table.frame.to_native().drop(set(filter(None, map(table.find, logged))))
        table = as_table(kept.with_columns(**_as_columns(outputs, roles, task)), table)
        threshold = roles.threshold if isinstance(roles.threshold, float) else outputs.threshold
        return cls(replace(rows, table=table), features, threshold, importance)

    def under_pseudonyms(self) -> Reference:
        """A class may be someone's address, which a profile must not hold."""
        spelled = (pseudonym(each) if isinstance(each, str) else each for each in self.rows.task.spelled)
        return replace(self, rows=replace(self.rows, task=replace(self.rows.task, spelled=tuple(spelled))))

    def where(self, where: Where) -> Reference:
        table, whole = self._completed(self.rows.table), self._whole_for(where.columns)
        rows = replace(self.rows, table=table.filter(where.matches(table)))
        return replace(self, rows=rows, whole=whole and whole.filter(where.matches(whole)))

    def by_value(self, column: str) -> dict[EachValue, Reference]:
        whole = self._whole_for([column])
        wholes = split(whole, column) if whole else {}
        return {
            value: replace(self, rows=replace(self.rows, table=table), whole=wholes.get(value))
            for value, table in split(self._completed(self.rows.table), column).items()
        }

    def profile(self, more_columns: Iterable[str] = (), *, attribute: bool = False) -> Profile:
        roles, task, table = self.rows.roles, self.rows.task, self._completed(self.rows.table)
        watched = list(dict.fromkeys([*self.features, *more_columns]))
        whole = self._whole_for(watched) or table
        units = (roles.cluster, roles.group) if roles.cluster or roles.group else roles.ids
        said = [*roles.prediction_columns, *roles.score_columns, *([roles.score] if isinstance(task, Binary) else ())]
        with_a_role = (*roles.targets, *said, roles.score, roles.time, roles.weight, *units)
        read = [*watched, *(name for name in with_a_role if name and table.find(name))]
        rows = table.sample(read, sample_size(len(watched) + extra_cells(table, watched))).rows
        sample = as_table(rows, table)
        dated = with_times(sample, roles.time)
        sample = dated or sample

        columns = {name: vector_distributions(rows[name], sample, roles) for name in watched}
        plain = (name for name in watched if not columns[name] or extra_cells(sample, [name]) <= MAX_ITEMS)
        chosen = side_by_side(lambda name: choose_for_feature(rows[name], sample), plain, len(rows))
        binnings = [binning for own in chosen for binning in own]
        importance = self.importance or self._associations(rows)
        of_features = (each for each in binnings if each.column in self.features)
        by_importance = sorted(of_features, key=lambda each: -importance.get(each.column, 0))
        with meanwhile(Correlations.of, sample, by_importance, roles) as correlations:
            for distribution in distributions(whole, sample, binnings, roles):
                columns[distribution.binning.column].append(distribution)
        binned = [columns[name][0] for name in self.features]
        drawn, counted = Predictions(sample, roles, task), Predictions(whole, roles, task)
        outputs = self._outputs(table, sample, said)
        labels = (
            self._outputs(counted.labelled.table, drawn.labelled.table, roles.targets) if counted.has_labels else {}
        )
        return Profile(
            rows=whole.row_count,
            features=self.features,
            columns=columns,
            importance=importance,
            attributions=Attributions.of(drawn, binned) if attribute else None,
            correlations=correlations.result(),
            prediction=outputs.pop(said[0], None),
            score=outputs.pop(said[-1], None),
            more_outputs=tuple(outputs.values()),
            label=next(iter(labels.values()), None),
            more_labels=tuple(labels.values())[1:],
            volume=count_rows(sample, roles, whole.row_count),
            is_timed=dated is not None,
            classes=task.spelled,
            kind=task.kind,
            parts=task.parts,
            threshold=self.threshold,
            sample=LabelledSample.build(
                Predictions(table, roles, task), {name: columns[name] for name in self.features}
            ),
        )

    def _whole_for(self, columns: Iterable[str]) -> Table | None:
        """Only the sample has outputs, so what reads one cannot be counted on all the rows."""
        outputs = set(map(self.rows.table.find, _output_columns(self.rows.roles, self.rows.task))) - {None}
        is_read = outputs.intersection(map(self.rows.table.find, columns))
        return None if self.whole is None or is_read else self._completed(self.whole)

    def _completed(self, table: Table) -> Table:
        roles, task = self.rows.roles, self.rows.task
        return with_predictions(with_negatives(table, roles, task.negative), roles, task.spelled, self.threshold)

    def _associations(self, rows: pl.DataFrame) -> dict[str, float]:
        roles = self.rows.roles
        output = next((name for name in (roles.score, *roles.prediction_columns) if name in rows.columns), None)
        return by_association(rows.select(*dict.fromkeys([*self.features, output])), output) if output else {}

    def _outputs(self, table: Table, sample: Table, names: Iterable[str]) -> dict[str, Distribution]:
        """Of those outputs or targets that the rows have."""
        roles, task, binnings = self.rows.roles, self.rows.task, []
        for name in filter(sample.find, dict.fromkeys(names)):
            if (values := sample.rows([name])[name].drop_nulls()).is_empty():
                continue
            if task.name == "classification" and name in (*roles.targets, *roles.prediction_columns):
                levels = task.spelled or ((0, 1) if values.dtype.is_numeric() else tuple(values.unique().sort()))
                binnings.append(Binning(column=name, layout="levels", levels=levels))
            else:
                binnings.append(choose_for_numbers(name, finite_numbers(values)))
        return {each.column: distributions(table, sample, [each], roles)[0] for each in binnings}


def _importance(task: Task, scorer: Scorer, outputs: Outputs, read: Reader) -> dict[str, float]:
    def numbers(said: Outputs) -> Floats:
        if said.scores is not None or not task.has_classes:
            return task.numbers(said)
        return np.equal.outer(said.predictions, np.arange(len(task.classes)))

    some = draw(len(outputs), SHUFFLED_ROWS, np.random.default_rng(0))
    inputs = read(list(dict.fromkeys(scorer.columns)), some)
    return by_shuffling(
        inputs, numbers(outputs[some]), lambda rows: numbers(scorer.score(rows, task.classes, outputs.threshold))
    )


def _features(table: Table, roles: Roles, outputs: Iterable[str] = ()) -> tuple[str, ...]:
    taken = {table.find(name) for name in (*roles.columns_with_a_role, *outputs)}
    return roles.features or tuple(name for name in table.schema if name not in taken)


def _output_columns(roles: Roles, task: Task) -> list[str]:
    by_class = (f"{roles.score}_{name}" for name in task.classes)
    return list(dict.fromkeys([*roles.prediction_columns, roles.score, *roles.score_columns, *by_class]))


def _as_columns(outputs: Outputs, roles: Roles, task: Task) -> dict[str, pl.Series]:
    """As production would log them."""
    predictions, scores = outputs.columns
    if task.has_classes:
        predictions = [pl.Series(predictions[0]).replace_strict(range(len(task.spelled)), task.spelled, default=None)]
    named = [
        *zip(roles.prediction_columns, predictions, strict=True),
        *zip(task.score_columns(roles), scores, strict=False),
    ]
    return {name: pl.Series(values) for name, values in named}


def _task(table: Table, roles: Roles, declared: Sequence[Any] = ()) -> Task:
    """With classes from the labels, else from the model or its logged predictions, else 0 and 1."""

    def values_in(name: str | None = None) -> list[Any]:
        return list(table.frequent([name], MAX_CLASSES + 1)[name]) if name and table.find(name) else []

    if task := Task.named_by(roles):
        return task
    labels, predicted = values_in(*roles.targets), list(declared) or values_in(roles.prediction)
    if not labels and any(isinstance(value, float) and value % 1 for value in predicted):
        return Regression()
    seen = labels or predicted
    spelled = {class_key(value): value for value in (*predicted, *seen)}
    if labels or class_key(roles.positive) in spelled:
        names = find_classes(seen, roles, [predicted])
    else:
        names = ("0", "1") if spelled.keys() <= {"0", "1"} else tuple(in_order(map(class_name, spelled.values())))
    return Task.of(names).spelled_like(spelled.values())
