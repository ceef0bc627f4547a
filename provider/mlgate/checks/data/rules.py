"""What several data checks have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Self

import narwhals as nw
from pydantic import Field, model_validator

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch, DataCheck
from mlgate.errors import CheckError
from mlgate.measurements import Limit, Measurement, Rule
from mlgate.options import Several, mistake
from mlgate.phrases import counted, figure, percent
from mlgate.tables.conditions import bounds_in
from mlgate.tables.table import Table, count_of


class PerColumn(DataCheck):
    """A check that is made on each of its columns in turn."""

    column: str | None = Field(None, description="The column to check.")
    columns: Several[str] | None = Field(None, description="Several columns, each checked on its own.")

    @model_validator(mode="after")
    def _need_a_column(self) -> Self:
        if (self.column is None) == (self.columns is None):
            raise mistake("Give either `column` or `columns`.")
        return self

    @property
    def subject(self) -> str:
        return self.column or ""

    def needs(self) -> Needs:
        return Needs(columns=self.columns or (self.subject,))

    def parts(self, batch: Batch) -> Iterable[DataCheck]:
        if self.columns is None:
            return (self,)
        return [self.model_copy(update={"column": name, "columns": None}) for name in self.columns]


class Tolerant(DataCheck):
    """A check that counts the rows that break it, and may allow some."""

    mostly: float = Field(1.0, ge=0, le=1, description="The least share of the checked rows that must meet the rule.")

    def rule(self, batch: Batch, fault: str, *, broken: int, checked: int) -> Rule:
        """`fault` starts the sentence: "TotalCharges is blank"."""
        if not checked:
            raise nothing_to_check(batch.rows, self.subject)
        most = int(checked * (1 - self.mostly) + 1e-9)
        allowed = "none are allowed" if self.mostly == 1 else f"up to {most:,} ({percent(1 - self.mostly)}) are allowed"
        rows, names = counted(checked, "row"), (*self.needs().columns, *batch.roles.targets)
        clause = fault if fault.startswith(names) else fault[0].lower() + fault[1:]
        return Rule(
            self.subject,
            f"{fault} in {broken:,} of {rows}; {allowed}." if broken else f"Of {rows}, there is none where {clause}.",
            holds=(checked - broken) / checked >= self.mostly,
            value=broken,
            threshold=most,
            n=checked,
            broken_rows=broken,
        )


class RowRule(Tolerant):
    """A rule that each row meets or breaks."""

    @abstractmethod
    def breaks(self, batch: Batch) -> nw.Expr:
        """True for a row that breaks the rule, false for one that meets it, and null where it does not apply."""

    @abstractmethod
    def fault(self, batch: Batch) -> str:
        """What is wrong with such a row: "TotalCharges is blank"."""

    def checked(self, batch: Batch) -> nw.Expr:
        """How many rows the rule applies to. A rule that can tell without being worked out again should say so."""
        return self.breaks(batch).count()

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        breaks = self.breaks(batch)
        return {"broken": count_of(breaks) if batch.table.in_database else breaks.sum(), "checked": self.checked(batch)}

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        yield self.rule(batch, self.fault(batch), broken=batch.totals["broken"], checked=batch.totals["checked"])

    def broken_rows(self, batch: Batch) -> Table | None:
        return batch.table.filter(self.breaks(batch))


class ValueRule(PerColumn, RowRule):
    """A rule that applies to each value of a column that is not missing."""

    def checked(self, batch: Batch) -> nw.Expr:
        return batch.table.count(self.subject)


class Bounded(DataCheck):
    """A check that holds a figure within limits."""

    min: float | None = Field(None, description="The least that is allowed.")
    max: float | None = Field(None, description="The most that is allowed.")
    above: float | None = Field(None, description="It must be greater than this.")
    below: float | None = Field(None, description="It must be less than this.")

    @model_validator(mode="after")
    def _need_a_bound(self) -> Self:
        refuse_idle_bounds(self)
        return self

    @property
    def limit(self) -> Limit:
        return Limit(**bounds_in(self))

    def held(self, statement: str, value: float, n: int) -> Rule:
        """`statement` gives the figure: "The mean of tenure is 32.4"."""
        return Rule.stating(self.subject, statement, value, self.limit, n=n)


def refuse_idle_bounds(check: DataCheck) -> None:
    """Refuse bounds that nothing could break, or that nothing could meet."""
    if not (bounds := bounds_in(check)):
        raise mistake("Give at least one of `min`, `max`, `above` and `below`.")
    for low, high in product(map(bounds.get, ("min", "above")), map(bounds.get, ("max", "below"))):
        if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
            raise mistake(f"The lower bound, {figure(low)}, is above the upper one, {figure(high)}.")


def one_of(batch: Batch, name: str) -> str:
    """How a sentence about a value of this column begins."""
    return f"An item of {name}" if batch.table.kind(name) == "list" else name


def nothing_to_check(rows: int, subject: str | None) -> CheckError:
    cause = f"{subject or 'The column'} has no values" if rows else "No row meets the check's condition"
    return CheckError(f"{cause}, so there was nothing to check.")
