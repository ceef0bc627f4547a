"""Expectations about a table's columns and their types, which need no rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import narwhals as nw

from mlgate.checks.batch import Batch, DataCheck
from mlgate.checks.data.rules import PerColumn
from mlgate.measurements import Limit, Measurement, Rule
from mlgate.options import Several
from mlgate.phrases import listed
from mlgate.tables.table import SPELLING

_TYPE_NAMES = {
    "text": {"object", "object_", "o", "str", "str_", "string", "stringdtype", "stringtype", "text", "varchar"},
    "int": {"int", "integer", "integertype", "longtype", "bigint", "smallint", "shorttype", "number"},
    "float": {
        "float",
        "float_",
        "double",
        "doubletype",
        "floattype",
        "double_precision",
        "real",
        "numeric",
        "decimal",
        "decimaltype",
    },
    "bool": {"bool", "bool_", "boolean", "booleantype"},
    "date": {"date", "datetype", "object", "datetime64", "datetime64[ns]"},
    "datetime": {"datetime", "datetime64", "datetime64[ns]", "datetime64[us]", "timestamp", "timestamptype"},
    "duration": {"timedelta", "timedelta64", "timedelta64[ns]", "timedelta64[us]", "interval", "daytimeintervaltype"},
    "list": {"object", "list", "ndarray", "array", "arraytype"},
    "struct": {"object", "dict", "struct", "structtype"},
    "other": {"object"},
}
_NARROW = (nw.Int8, nw.Int16, nw.Int32, nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64, nw.Float32)


class HasColumns(DataCheck):
    """What the table's columns must be; None asks nothing."""

    ordered: Several[str] | None = None
    including: Several[str] | None = None
    exactly: bool = False
    count: Limit | None = None

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        names, wanted = batch.columns, self.ordered or self.including or ()
        found = [batch.table.find(name) for name in wanted]
        faults = []
        if absent := [name for name, own in zip(wanted, found, strict=True) if own is None]:
            faults.append(f"lacks {listed(absent)}")
        if self.exactly and (others := [name for name in names if name not in found]):
            faults.append(f"also has {listed(others)}")
        if self.ordered and not faults and found != names:
            faults.append("has its columns in another order")
        if self.count and not self.count.allows(len(names)):
            faults.append(f"has {len(names):,} columns, where it should have {self.count}")
        expected = f"has {listed(wanted)}" if len(wanted) == 1 else "has the expected columns"
        message = f"The table {listed(faults) or expected}."
        yield Rule(None, message, holds=not faults, value=len(names) if self.count else None, n=batch.rows)


class OfType(PerColumn):
    """The column has one of these types, by the names that pandas, Spark or SQL give them."""

    types: list[str]

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        return {"present": batch.table.column(self.subject).count()}

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        table, name = batch.table, self.subject
        kind = table.kind(name)
        stored = str(table.dtype(name)).lower()
        names = {*_TYPE_NAMES[kind], stored, f"{stored}dtype"}
        if table.dtype(name) in (nw.Categorical, nw.Enum):
            names |= {"category", "categoricaldtype", "categoricaldtypetype"}
        # The author saw the column through pandas, which makes floats of ints with gaps and leaves some cells as text.
        if (kind == "int" and batch.totals["present"] < batch.rows) or not batch.totals["present"]:
            names |= {"float", "float64"}
        if table.require(name) in table.padded or SPELLING + table.require(name) in table.schema:
            names |= _TYPE_NAMES["text"]
        # Python's `int` and `float` have 64 bits, where SQL's INT and FLOAT may have fewer.
        too_wide = {"int", "float"} if table.dtype(name) in _NARROW else set()
        holds = any(wanted.lower() in names and wanted not in too_wide for wanted in self.types)
        verb = "which suits" if holds else "not"
        yield Rule(
            name,
            f"{name} holds {stored if too_wide else kind} values, {verb} {listed(self.types, joiner='or')}.",
            holds=holds,
            n=batch.rows,
        )
