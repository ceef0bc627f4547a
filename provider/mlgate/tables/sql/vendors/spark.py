"""Spark: a DataFrame, or a table through Spark Connect."""

# mypy: allow-subclassing-any

from __future__ import annotations

import atexit
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import ibis.expr.rules as rules
import pyarrow as pa
import sqlglot.expressions as sql
from ibis.backends.sql.compilers import PySparkCompiler
from ibis.backends.sql.compilers.base import AggGen

from mlgate.errors import CheckError
from mlgate.extras import import_extra
from mlgate.tables.sql.databases import Database
from mlgate.tables.sql.dialect import WHITE_SPACE, Dialect
from mlgate.tables.sql.regexes import JAVA

MAX_CELLS_IN_ONE_PIECE = 5_000_000
"""Well under the 1 GB that a driver accepts from one job by default."""


class InOwnMethod(ops.Value):
    """The same number. Spark compiles a stage to one Java method, which Java interprets, slowly, if it is long."""

    arg: Any
    dtype, shape = rules.dtype_like("arg"), rules.shape_like("arg")


class Spark(Dialect, PySparkCompiler):
    is_tested = has_arrays = has_exact_quantiles = sorts_faster_than_it_groups = True
    max_columns = 500
    exact_text = ":x COLLATE UTF8_BINARY"
    starts_with_ink = ":x BETWEEN '!' AND '~'"
    strip = "BTRIM(:x, '" + "".join(rf"\u{ord(mark):04x}" for mark in WHITE_SPACE) + "')"
    regexes = JAVA
    to_micros = ("TIMESTAMPDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP_NTZ), :x)", "UNIX_MICROS(:x)")
    from_micros = ("TIMESTAMPADD(MICROSECOND, :x, CAST('1970-01-01' AS TIMESTAMP_NTZ))", "TIMESTAMP_MICROS(:x)")
    interval_micros = "CAST(CAST(:x AS INTERVAL SECOND) AS DECIMAL(25, 6)) * 1000000"
    row_hash = "XXHASH64(:x)"
    agg = AggGen(supports_filter=True)

    def compile(self, query: Any) -> str:
        """Spark puts settings and environment variables in place of `${...}`, even within quotes."""
        return super().compile(query).replace("${", r"$\{")

    def source(self, query: str, stored: ibis.Schema) -> Any:
        if any("${" in name for name in stored):
            raise CheckError("Spark cannot query a column with ${ in its name.")
        return super().source(query, stored)

    def stack(self, rows: Any, kept: Sequence[str], name: str, values: Sequence[Any]) -> Any:
        apart = {f"{name}{turn}": InOwnMethod(value.op()).to_expr() for turn, value in enumerate(values)}
        rows = rows.select(*kept, **apart)
        return super().stack(rows, kept, name, [rows[each] for each in apart])

    def visit_InOwnMethod(self, op: Any, *, arg: Any) -> Any:
        # What a projection computes twice is moved to a method of its own.
        return self.fill("GREATEST(:x, :x)", arg)

    def visit_IsNan(self, op: Any, *, arg: Any) -> Any:
        # ISNAN is false for null.
        return self.fill(":x = DOUBLE('NaN')", arg)

    def visit_Cast(self, op: Any, *, arg: Any, to: Any) -> Any:
        if op.arg.dtype.is_date() and to.is_timestamp() and not to.timezone:
            return self.fill("CAST(:x AS TIMESTAMP_NTZ)", arg)
        return super().visit_Cast(op, arg=arg, to=to)

    def visit_Field(self, op: Any, *, rel: Any, name: str) -> Any:
        # Ibis's own reads an option that exists only once Ibis has connected to Spark itself.
        return sql.column(name, table=rel.alias_or_name, quoted=True)

    def visit_RowHash(self, op: Any, *, values: Sequence[Any]) -> Any:
        # XXHASH64 passes over nulls, so it must be told where they were.
        return super().visit_RowHash(op, values=[*values, *(self.visit_IsNull(op, arg=each) for each in values)])


DIALECT = Spark()


@dataclass(frozen=True, eq=False)
class SparkDatabase(Database):
    """A session, local or through Spark Connect, and the DataFrames that queries know by name."""

    session: Any = field(repr=False)
    frames: Mapping[str, Any] = field(repr=False)

    @classmethod
    def at(cls, name: str, url: str) -> Database:
        import_extra("pyspark.sql.connect.session", "spark")
        with cls.asking(name):
            return cls(name, DIALECT, _session(url), {})

    def describe(self, query: str) -> ibis.Schema:
        return ibis.schema([(each.name, _as_ibis(each.dataType)) for each in self._result(query).schema])

    def run(self, query: str, schema: ibis.Schema) -> Iterator[pa.RecordBatch]:
        result, most = self._result(query), MAX_CELLS_IN_ONE_PIECE // len(schema)
        first = result.limit(most + 1).toArrow()
        yield from first.to_batches() if len(first) <= most else _by_partition(result)

    def shared_with(self, other: Database | None) -> Database | None:
        if isinstance(other, SparkDatabase) and other.session is self.session:
            return replace(self, frames={**self.frames, **other.frames})
        return None

    def _result(self, query: str) -> Any:
        if not self.frames:
            return self.session.sql(query)
        template = query.replace("{", "{{").replace("}", "}}")
        for view in self.frames:
            template = template.replace(view, f"{{{view}}}")
        return self.session.sql(template, **self.frames)


def _as_ibis(raw: Any) -> Any:
    """Ibis takes Spark's instants for times without a zone, and refuses most of its intervals."""
    from ibis.backends.pyspark.datatypes import PySparkType

    if raw.typeName() == "struct":
        return dt.Struct({each.name: _as_ibis(each.dataType) for each in raw.fields})
    if raw.typeName() == "array":
        return dt.Array(_as_ibis(raw.elementType))
    times = {"timestamp": dt.Timestamp("UTC"), "timestamp_ntz": dt.timestamp, "daytimeinterval": dt.Interval("us")}
    return (times | {"string": dt.string}).get(raw.typeName()) or PySparkType.to_ibis(raw)


def _by_partition(result: Any) -> Iterator[pa.RecordBatch]:
    """Spark hands over one partition at a time only as Python rows, so each batch of Arrow travels as one cell."""

    # Nested, so that it is sent to the executors whole, and they need not have mlgate.
    def packed(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
                writer.write_batch(batch)
            yield pa.record_batch({"batch": [sink.getvalue().to_pybytes()]})

    plainly_named = result.toDF(*(f"column{place}" for place in range(len(result.columns))))
    for (batch,) in plainly_named.mapInArrow(packed, "batch binary").toLocalIterator():
        yield from pa.ipc.open_stream(batch)


@cache
def _session(url: str) -> Any:
    """Tables can be joined only within one session."""
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession(url)
    # By default a server that is down is tried for ten minutes.
    session.client.set_retry_policies([DefaultPolicy(max_retries=5)])
    # Left to the interpreter's last moments, closing waits for ever for threads that are gone.
    atexit.register(session.client.close)
    return session
