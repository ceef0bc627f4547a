"""`pii`: personal identifiers where none should be."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, get_args

import narwhals as nw
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch, DataCheck
from mlgate.checks.data.rules import nothing_to_check
from mlgate.errors import CheckError
from mlgate.identifiers import IDENTIFIERS, MIN_CARD_NUMBER, Identifier, PiiKind
from mlgate.measurements import Errored, Measurement, Rule
from mlgate.options import Several
from mlgate.phrases import counted, listed
from mlgate.tables.table import Table, count_of

MAX_VERIFIED = 100_000
"""Checksums are worked out here, so of more different look-alikes in a column, a sample is."""

_TITLES = {
    "email": "an email address",
    "phone": "a phone number",
    "card": "a card number",
    "iban": "an IBAN",
    "national_id": "a national id",
}


@dataclass(frozen=True)
class _Find:
    kind: PiiKind
    rows: nw.Expr
    is_exact: bool = True
    """If not, only a sample was verified, and `rows` is true for all that look the same."""


class Pii(DataCheck):
    """No column holds an email address, a phone number, a card number, an IBAN or a national id.

    A finding gives the column and the count, and never a value. Names and addresses are not recognised.
    """

    family = "security"
    check: Literal["pii"] = "pii"
    columns: Several[str] | None = Field(None, description="The columns to search. By default, all.")
    allow: Several[str] | None = Field(None, description="Columns that are meant to hold such values.")
    kinds: Several[PiiKind] = Field(get_args(PiiKind), description="What to look for.")

    def needs(self) -> Needs:
        return Needs(columns=self.columns or (), every_column=self.columns is None)

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        """One test of each value for all shapes at once. Only columns with a match are looked at again."""
        anything, table = "|".join(each.pattern for each in self._identifiers), batch.table
        return {
            f"in {name}": count_of(
                table.numbers(name) >= MIN_CARD_NUMBER
                if table.kind(name) != "text"
                else table.text(name).str.contains(anything)
            )
            for name in self._searched(batch)
        }

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        if not batch.rows:
            raise nothing_to_check(batch.rows, None)
        searched = self._searched(batch)
        finds = {name: list(self._finds(batch.table, name)) for name in searched if batch.totals[f"in {name}"]}
        yield from (self._found(batch, name, found) for name, found in finds.items() if found)
        unsearched = [name for name in self._columns(batch) if _hides_text(batch.table.dtype(name))]
        for name in unsearched:
            yield Errored(
                name,
                f"{name} holds bytes or nested text, which are not searched. Convert it, or list it under `allow`.",
            )
        if not (unsearched or any(finds.values())):
            sought = listed((_TITLES[kind] for kind in self.kinds), joiner="or")
            message = f"None of {counted(len(searched), 'column')} of text or numbers holds {sought}."
            yield Rule(None, message, holds=True, value=0, threshold=0, n=batch.rows)

    def broken_rows(self, batch: Batch) -> Table | None:
        finds = [find for name in self._searched(batch) for find in self._finds(batch.table, name)]
        return batch.table.filter(_any(finds)) if finds else None

    @property
    def _identifiers(self) -> list[Identifier]:
        return [each for each in IDENTIFIERS if each.kind in self.kinds]

    def _columns(self, batch: Batch) -> list[str]:
        allowed = {batch.table.find(name) for name in self.allow or ()}
        return [name for name in map(batch.table.require, self.columns or batch.columns) if name not in allowed]

    def _searched(self, batch: Batch) -> list[str]:
        """With floats, which is what pandas makes of whole numbers with a gap."""
        return [name for name in self._columns(batch) if batch.table.kind(name) in ("text", "int", "float")]

    def _finds(self, table: Table, name: str) -> Iterator[_Find]:
        text = table.text(name)
        alike = {each: text.str.contains(each.pattern) for each in self._identifiers}
        for identifier, count in table.aggregate({each: count_of(rows) for each, rows in alike.items()}).items():
            if count and not identifier.is_valid:
                yield _Find(identifier.kind, alike[identifier])
            elif count:
                values, is_exact = _different(table.filter(alike[identifier]), name)
                valid = list(filter(identifier.occurs_in, values))
                if identifier.is_beyond_chance(len(valid), len(values)):
                    yield _Find(identifier.kind, text.is_in(valid) if is_exact else alike[identifier], is_exact)
                elif not (is_exact or identifier.by_chance):
                    raise CheckError(
                        f"{name} has over {MAX_VERIFIED:,} different values that look like {_TITLES[identifier.kind]}, "
                        "which is too many to rule out. Check fewer rows at once, or list it under `allow`."
                    )

    def _found(self, batch: Batch, name: str, finds: list[_Find]) -> Rule:
        kinds = dict.fromkeys(find.kind for find in finds)
        counts: dict[str, int] = batch.table.aggregate(
            {"rows": count_of(_any(finds))}
            | {kind: count_of(_any([find for find in finds if find.kind == kind])) for kind in kinds}
        )
        rows, up_to = counts.pop("rows"), "" if all(find.is_exact for find in finds) else "up to "
        return Rule(
            name,
            f"{name} holds {listed((_TITLES[kind] for kind in kinds), joiner='or')} in {up_to}{rows:,} of "
            f"{counted(batch.rows, 'row')}; none are allowed.",
            holds=False,
            value=rows,
            threshold=0,
            n=batch.rows,
            broken_rows=rows,
            details={"kinds": counts},
        )


def _different(table: Table, name: str) -> tuple[list[str], bool]:
    """A column's different values, and whether that is all of them."""
    text = {name: table.text(name)}
    values = table.grouped(text, {"mlgate rows": nw.len()}, limit=MAX_VERIFIED + 1)[name]
    if len(values) <= MAX_VERIFIED:
        return values.to_list(), True
    return table.with_columns(**text).sample([name], MAX_VERIFIED).rows.to_series().unique().to_list(), False


def _hides_text(dtype: Any, *, is_inside: bool = False) -> bool:
    parts = [field.dtype for field in dtype.fields] if isinstance(dtype, nw.Struct) else [getattr(dtype, "inner", None)]
    is_text = dtype == nw.Binary or (is_inside and dtype in (nw.String, nw.Categorical, nw.Enum))
    return is_text or any(_hides_text(part, is_inside=True) for part in parts if part is not None)


def _any(finds: list[_Find]) -> nw.Expr:
    return reduce(operator.or_, (find.rows for find in finds))
