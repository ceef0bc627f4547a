"""Rows that were fetched from a table, read as codes, labels and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from mlgate.errors import CheckError
from mlgate.models.classes import code_labels
from mlgate.phrases import listed
from mlgate.predictions.task import Task
from mlgate.predictions.units import read_clusters, read_numbers, read_weights
from mlgate.profiles.coded_rows import Rows
from mlgate.profiles.coding import Coding, encode
from mlgate.profiles.outputs import score_columns
from mlgate.roles import Roles
from mlgate.stats.rows import Array, Outputs, Truth
from mlgate.tables.sampling import as_table
from mlgate.tables.table import Table


@dataclass(frozen=True)
class Fetched:
    """A sample of a table's rows, or a tally of them, in memory."""

    table: Table
    rows: pl.DataFrame
    stands_for: Array
    """How much of the table's weight each row carries, apart from the policy's `weight`."""
    roles: Roles
    classes: tuple[str, ...]
    labelled: bool
    counts: Array | None = None
    """For a tally, as in `Truth`."""

    @classmethod
    def sample(
        cls,
        table: Table,
        roles: Roles,
        classes: tuple[str, ...],
        features: Sequence[str],
        size: int,
        *,
        labelled: bool,
        stratify: bool = True,
    ) -> Fetched:
        """With labels and `stratify`, classes get even shares of the sample, so that a rare one keeps all its rows."""
        target = roles.target if labelled else None
        required = [name for name in (target, roles.weight, roles.cluster) if name]
        optional = [*features, roles.prediction, *score_columns(roles, classes), roles.id]
        columns = [*required, *(name for name in optional if name and table.find(name))]
        if not columns:
            raise CheckError("The window has none of the reference's features, and no outputs of the model.")
        rows, stands_for = table.sample(columns, size, stratify=target if classes and stratify else None)
        return cls(as_table(rows, table), rows, stands_for, roles, classes, labelled)

    def coded(self, codings: Sequence[Coding]) -> Rows:
        """Leaves out the rows that weigh nothing, or lack a label or an output."""
        labels = self._values(str(self.roles.target)) if self.labelled else np.zeros(len(self.rows))
        predictions, scores = self._outputs()
        weights, clusters = read_weights(self.table, self.roles), read_clusters(self.table, self.roles)
        weights = self.stands_for if weights is None else self.stands_for * weights
        known = [each for each in (labels, predictions, scores) if each is not None]
        usable = np.isfinite(np.column_stack(known)).all(axis=1) & (weights > 0)
        kind, are_equal = np.intp if self.classes else float, not (usable.any() and np.ptp(weights[usable]))

        is_new = bool(self.classes) and bool((labels == len(self.classes)).any())
        if is_new and scores is not None:
            scores = np.column_stack([scores, np.zeros(len(scores))])
        truth = Truth(
            labels[usable].astype(kind),
            (*self.classes, "a class not in the reference") if is_new else self.classes,
            None if are_equal and self.counts is None else weights[usable],
            None if clusters is None else clusters[usable],
            None if self.counts is None else self.counts[usable],
            Task.of(self.classes).name,
        )
        outputs = None
        if predictions is not None:
            outputs = Outputs(predictions[usable].astype(kind), None if scores is None else scores[usable])
        return Rows(encode(codings, self.table, self.rows).take(usable), truth, outputs)

    def _outputs(self) -> tuple[Array | None, Array | None]:
        names, scores = score_columns(self.roles, self.classes), None
        if names and all(map(self._has, names)):
            scores = np.column_stack([read_numbers(self.table, name) for name in names])
            scores = scores[:, 0] if len(names) == 1 else scores
        if self._has(self.roles.prediction):
            return self._values(self.roles.prediction), scores
        if scores is None:
            return None, None
        return (scores.argmax(axis=1) if scores.ndim == 2 else scores >= 0.5), scores

    def _has(self, name: str) -> bool:
        return name in self.rows.columns and self.rows[name].null_count() < len(self.rows)

    def _values(self, name: str) -> Array:
        """Labels or predictions, with NaN for missing. Of more than two classes, all new ones get the next code."""
        if not self.classes:
            return read_numbers(self.table, name)
        values, codes = self.rows[name], np.full(len(self.rows), np.nan)
        if values.count():
            try:
                codes[values.is_not_null().to_numpy()] = code_labels(values.drop_nulls(), self.classes)
            except CheckError:
                raise CheckError(f"{name} has other values than the reference's {listed(self.classes)}.") from None
        return codes.clip(max=len(self.classes))
