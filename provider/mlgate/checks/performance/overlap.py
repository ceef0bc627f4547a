from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Literal

import narwhals as nw
import numpy as np
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.judge import Kind
from mlgate.measurements import Limit, Measurement, Rule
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
        test, train, unlike = _in_one_form(trial.table, trial.train, columns)
        shared = occurs_in(test, train, columns)
        for name in set(trial.roles.ids).intersection(columns):
            shared &= trial.column(name).is_not_null().to_numpy()
        count, share = int(np.count_nonzero(shared)), float(shared.mean())
        allowed = f"at most {percent(self.max_share)}" if self.max_share else "none"
        blind_spot = (
            f"The test rows and the training rows hold {listed(unlike)} in forms that cannot be matched. Read both "
            "in the same way, or name other `columns`."
        )
        yield Rule.of(
            self.subject,
            f"{count:,} of {counted(len(trial), 'test row')} are also in the training data, "
            f"going by {listed(columns, most=4)}; {allowed} are allowed.",
            share,
            Limit(max=self.max_share),
            n=len(trial),
            details={"rows": count},
            blind_spot=blind_spot if unlike else None,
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


def _in_one_form(test: Table, train: Table, columns: Sequence[str]) -> tuple[Table, Table, list[str]]:
    """Both tables with equal values stored alike, and the columns that one of them does not spell as the other's kind.

    One may be a file and the other what pandas read from it, with dates left as text and other last digits.
    """
    forms = {name: form for name in columns if (form := _common_form(test, train, name))}
    if not forms:
        return test, train, []
    tables, unlike = [], list[str]()
    for table in (test.local(columns), train.local(columns)):
        read = {table.require(name): form(table, name) for name, form in forms.items()}
        lost = table.aggregate({name: table.count(name) > 2 * values.count() for name, values in read.items()})
        unlike += filter(lost.get, lost)
        tables.append(table.with_columns(**read))
    return tables[0], tables[1], unlike


def _common_form(test: Table, train: Table, name: str) -> Callable[[Table, str], nw.Expr] | None:
    kinds = {test.kind(name), train.kind(name)}
    if kinds in ({"text", "date"}, {"text", "datetime"}):
        return Table.times
    if kinds == {"text", "bool"}:
        return lambda table, name: table.is_in(name, [True])
    is_read_alike = (test.dtype(name), test.inferred) == (train.dtype(name), train.inferred)
    return _rounded if "float" in kinds and kinds <= {"float", "text"} and not is_read_alike else None


def _rounded(table: Table, name: str) -> nw.Expr:
    """Whole numbers may be ids, and stay as they are."""
    numbers = table.numbers(name)
    return nw.when(numbers % 1 == 0).then(numbers).otherwise(numbers.cast(nw.Float32).cast(nw.Float64))
