"""Rows with their labels, weights, units and a model's outputs, which the gate, monitoring and fairness all read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import narwhals as nw
import numpy as np

from mlgate.errors import CheckError
from mlgate.models.classes import code_labels, flags
from mlgate.phrases import listed
from mlgate.predictions.human import read_human_grades
from mlgate.predictions.task import Classification, MultiLabel, Task
from mlgate.predictions.units import Units, read_numbers
from mlgate.roles import Roles
from mlgate.stats.rows import Array, Outputs, Truth
from mlgate.tables.holding import as_table
from mlgate.tables.sampling import draw
from mlgate.tables.table import Table


class Usable(NamedTuple):
    """The rows that weigh something, and lack neither a label nor an output."""

    kept: Array
    """True for each of them."""
    truth: Truth
    """Where no labels were read, only its weights and clusters mean anything."""
    outputs: Outputs | None


@dataclass(frozen=True, eq=False)
class Predictions:
    """A table whose columns are known by their roles. Read it as arrays, or leave it in its engine and `tally` it."""

    table: Table
    roles: Roles
    task: Task
    stands_for: Array | None = None
    """In a sample or a tally, how much each row stands for, apart from the policy's `weight`."""
    is_coded: bool = False
    """The table holds indexes into the classes, and not the classes themselves."""

    @cached_property
    def units(self) -> Units:
        return Units(self.table, self.roles)

    @property
    def has_labels(self) -> bool:
        return has_targets(self.table, self.roles)

    @property
    def target(self) -> str:
        return self.roles.sole_target

    @property
    def score_columns(self) -> list[str]:
        """Empty unless the table has them all."""
        names = self.task.score_columns(self.roles)
        return names if all(map(self.table.find, names)) else []

    def has(self, name: str) -> nw.Expr:
        """Whether a row has a class in this column or, where a number belongs, a finite one."""
        if self.task.name == "classification" and name in (*self.roles.targets, *self.roles.prediction_columns):
            return ~self.table.is_missing(name)
        return self.table.numbers(name).abs() < math.inf

    @property
    def labelled(self) -> Predictions:
        return replace(self, table=only_labelled(self.table, self.roles))

    def having(self, names: Iterable[str]) -> Predictions:
        return replace(self, table=self.table.filter(nw.all_horizontal(*map(self.has, names), ignore_nulls=False)))

    def sample(self, columns: Iterable[str], size: int, *, labelled: bool, stratify: bool = True) -> Predictions:
        """In memory, with those of the columns that there are. With `stratify`, a rare class keeps all its rows."""
        roles = self.roles
        optional = [*columns, *roles.prediction_columns, *self.task.score_columns(roles), *roles.ids]
        optional += roles.human_columns.values()
        required = [*(roles.targets if labelled else ()), roles.weight, roles.cluster, roles.group]
        read = [*filter(None, required), *filter(self.table.find, optional)]
        if not read:
            raise CheckError("The window has none of the reference's features, and no outputs of the model.")
        if self.task.kind == "ranking":
            return replace(self, table=as_table(self._whole_lists(size).local(read).rows(read), self.table))
        rows, stands_for = self.table.sample(
            read, size, stratify=self.target if labelled and stratify and self.task.has_classes else None
        )
        return replace(self, table=as_table(rows, self.table), stands_for=stands_for)

    def _whole_lists(self, size: int) -> Table:
        """About so many rows. Part of a list would be easier to rank."""
        table, query = self.table, str(self.roles.group)
        if table.row_count <= size:
            return table
        queries = table.grouped({"mlgate key": table.column(query)}, {"mlgate rows": nw.len()})["mlgate key"]
        drawn = draw(len(queries), max(len(queries) * size // table.row_count, 1), np.random.default_rng(0))
        return table.filter(table.is_in(query, queries[drawn].drop_nulls()))

    @cached_property
    def labels(self) -> Array:
        return self._side_by_side(self.roles.targets or [self.target])

    def _side_by_side(self, names: Sequence[str]) -> Array:
        return self.values(names[0]) if len(names) == 1 else np.array(list(map(self.values, names))).T

    def values(self, name: str) -> Array:
        """Labels or predictions. A missing class is -1, and a missing number NaN."""
        if self.task.kind == "multilabel":
            return flags(self.table.read(name), self.roles.positive, name)
        if not self.task.has_classes:
            return read_numbers(self.table, name)
        values, classes = self.table.read(name), self.task.classes
        if self.is_coded:
            return values.to_numpy()
        try:
            known = code_labels(values.drop_nulls(), classes) if values.count() else np.empty(0, np.intp)
        except CheckError:
            raise CheckError(f"{name} has other values than the reference's {listed(classes)}.") from None
        if len(known) == len(values):
            return known
        codes = np.full(len(values), -1, np.intp)
        codes[values.is_not_null().to_numpy()] = known
        return codes

    def usable(self, counts: Array | None = None) -> Usable:
        """As arrays. `counts` are a tally's. Of many classes, all that the task lacks count as one more."""
        task, outputs, weights = self.task, self._outputs(), self.units.weights
        labels = self.labels if self.has_labels else np.zeros(self.table.row_count, np.intp)
        if self.stands_for is not None:
            weights = self.stands_for if weights is None else self.stands_for * weights
        kept = task.is_known(labels) & (True if weights is None else weights > 0)
        if outputs is not None:
            kept &= task.is_known(outputs.predictions)
            kept &= True if outputs.scores is None else np.isfinite(np.column_stack([outputs.scores])).all(axis=1)
        are_equal = counts is None and not (weights is not None and kept.any() and np.ptp(weights[kept]))
        truth = replace(self.units.grouped(task.truth(labels, None if are_equal else weights)), counts=counts)
        truth, outputs = _with_new_class(truth, outputs) if task.has_classes else (truth, outputs)
        if kept.all():
            return Usable(kept, truth, outputs)
        return Usable(kept, truth[kept], None if outputs is None else outputs[kept])

    def _outputs(self) -> Outputs | None:
        """A column that is blank in every row was not logged."""
        columns, scores = [read_numbers(self.table, name) for name in self.score_columns], None
        if columns and not any(np.isnan(each).all() for each in columns):
            scores = columns[0] if len(columns) == 1 else np.column_stack(columns)
        names = self.roles.prediction_columns
        if all(map(self.table.find, names)) and self.task.is_known(predictions := self._side_by_side(names)).any():
            return Outputs(predictions, scores, human=read_human_grades(self.table, self.roles, names[0]))
        if scores is None or not isinstance(self.task, Classification | MultiLabel):
            return None
        return Outputs(self.task.decide(scores), scores)


def has_targets(table: Table, roles: Roles) -> bool:
    return bool(roles.targets) and all(map(table.find, roles.targets))


def only_labelled(table: Table, roles: Roles) -> Table:
    """Of several targets, a row must have them all."""
    return reduce(Table.having, roles.targets, table)


def logged(outputs: Outputs | None) -> Outputs:
    if outputs is None:
        raise CheckError("This needs the model's logged predictions or scores, in the reference and in the window.")
    return outputs


def _with_new_class(truth: Truth, outputs: Outputs | None) -> tuple[Truth, Outputs | None]:
    new = len(truth.classes)
    if outputs is not None:
        outputs = replace(outputs, predictions=outputs.predictions.clip(max=new))
    if not (truth.values >= new).any():
        return truth, outputs
    if outputs is not None and outputs.scores is not None:
        outputs = replace(outputs, scores=np.column_stack([outputs.scores, np.zeros(len(outputs))]))
    classes = (*truth.classes, "a class not in the reference")
    return replace(truth, values=truth.values.clip(max=new), classes=classes), outputs
