from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.judge import Kind
from mlgate.measurements import Measurement, Rule
from mlgate.options import Several, Share
from mlgate.phrases import counted, listed, percent, unknown
from mlgate.roles import EVERY_TASK
from mlgate.tables.table import Table


class Overlap(GateCheck):
    """The test rows are not also training rows, which would flatter every other figure.

    Rows are the same if they share the policy's `id` (and `time`), or without one, all features and the target.
    """

    tasks = EVERY_TASK
    family = "performance"
    kind: ClassVar[Kind] = "rule"

    check: Literal["overlap"] = "overlap"
    columns: Several[str] | None = Field(None, description="The columns that make two rows the same.")
    max_share: Share = Field(0.0, description="The share of test rows that may match, as some do by chance.")

    def needs(self) -> Needs:
        return Needs(train=True, columns=self.columns or (), every_column=self.columns is None)

    @property
    def subject(self) -> str:
        return "train"

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        from mlgate.checks.row_hashes import occurs_in

        if trial.train is None:
            raise CheckError("The training data is needed to look for overlap; give it as `train`.")
        columns = self.columns or _identifying_columns(trial, trial.train)
        if absent := [name for name in columns if not trial.train.find(name)]:
            raise CheckError(f"The training data lacks a column. {unknown('column', absent[0], trial.train.schema)}")
        if trial.train.row_count == 0:
            raise CheckError("The training data has no rows.")
        shared = occurs_in(trial.table, trial.train, columns)
        for name in set(trial.roles.ids).intersection(columns):
            shared &= trial.column(name).is_not_null().to_numpy()
        count, share = int(np.count_nonzero(shared)), float(shared.mean())
        allowed = f"at most {percent(self.max_share)}" if self.max_share else "none"
        yield Rule(
            self.subject,
            f"{count:,} of {counted(len(trial), 'test row')} are also in the training data, "
            f"going by {listed(columns, most=4)}; {allowed} are allowed.",
            holds=share <= self.max_share,
            value=share,
            threshold=self.max_share,
            n=len(trial),
            details={"rows": count},
        )


def _identifying_columns(trial: Trial, train: Table) -> tuple[str, ...]:
    def in_both(*names: str | None) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name in names if name and train.find(name) and trial.table.find(name)))

    roles = trial.roles
    if roles.ids and in_both(*roles.ids) == roles.ids:
        return in_both(*roles.ids, roles.time)
    if roles.task == "regression" and roles.group and len(series := in_both(roles.group, roles.time)) == 2:
        return series
    return (*trial.features, *in_both(*roles.targets))
