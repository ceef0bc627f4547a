"""DuckDB: a relation, or a file."""

# mypy: allow-subclassing-any

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import duckdb
import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import polars as pl
import pyarrow as pa
import sqlglot.expressions as sql
from ibis.backends.sql.compilers import DuckDBCompiler
from ibis.backends.sql.compilers.base import AggGen

from mlgate.tables.sql.databases import CELLS_PER_BATCH, Database
from mlgate.tables.sql.dialect import WHITE_SPACE, Dialect, inlined_schema
from mlgate.tables.sql.regexes import RE2


class DuckDB(Dialect, DuckDBCompiler):
    is_tested = has_arrays = has_exact_quantiles = True
    # Planning grows faster than the query, and a further query reads only its own columns.
    max_columns = 500
    exact_text = ':x COLLATE "binary"'
    starts_with_ink = ":x BETWEEN '!' AND '~'"
    strip = f"TRIM(:x, '{WHITE_SPACE}')"
    regexes = RE2
    to_micros = ("EPOCH_US(:x)",) * 2
    from_micros = ("MAKE_TIMESTAMP(CAST(:x AS BIGINT))", "MAKE_TIMESTAMPTZ(CAST(:x AS BIGINT))")
    interval_micros = "EPOCH_US(:x)"
    row_hash = "CAST(HASH(HASH(:x)) >> 1 AS BIGINT)"
    # With FILTER, DuckDB's time and memory grow with the square of the number of aggregates.
    agg = AggGen(supports_filter=False, supports_order_by=True)

    def inline(self, rows: pl.DataFrame) -> Any:
        """Each column as one literal, because DuckDB takes a second to plan a few thousand."""
        schema = inlined_schema(rows)
        lists = (sql.convert(json.dumps(column.to_list())) for column in rows)
        columns = (
            self.fill(f"UNNEST(CAST(JSON(:x) AS {self.type_mapper.to_string(dtype)}[]))", values).as_(name, quoted=True)
            for values, (name, dtype) in zip(lists, schema.items(), strict=True)
        )
        return ops.SQLQueryResult(self.spell(sql.select(*columns)), schema, None).to_expr()


DIALECT = DuckDB()


@dataclass(frozen=True, eq=False)
class DuckDbDatabase(Database):
    """A relation does not reveal its connection, but can run a query there, in which `view` stands for it."""

    relation: Any = field(repr=False)
    view: str = "mlgate_unused"
    others: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The SQL of the connection's other relations, by their views."""

    @classmethod
    def in_file(cls, name: str, path: str) -> Database:
        with cls.asking(name):
            connection = duckdb.connect(path, read_only=True, config={"autoinstall_known_extensions": False})
        return cls(name, DIALECT, connection.sql("SELECT 1"))

    def describe(self, query: str) -> ibis.Schema:
        result = self._result(query)
        types = (self.dialect.type_mapper.from_string(str(each)) for each in result.types)
        # DuckDB's enums are text to Ibis, but not to DuckDB's functions on text.
        known = (dt.unknown if raw.id == "enum" else each for raw, each in zip(result.types, types, strict=True))
        return ibis.schema(list(zip(result.columns, known, strict=True)))

    def run(self, query: str, schema: ibis.Schema) -> Iterator[pa.RecordBatch]:
        yield from self._result(query).to_arrow_reader(max(10 * CELLS_PER_BATCH // len(schema), 1))

    def shared_with(self, other: Database | None) -> Database | None:
        if not isinstance(other, DuckDbDatabase) or other.name != self.name:
            return None
        others = {**self.others, **other.others}
        try:
            if other.view != self.view:
                self.relation.cross(other.relation)
                others[other.view] = other.relation.sql_query()
                self._result(others[other.view])
        except duckdb.Error:
            return None  # It belongs to another connection, or reads what SQL cannot name.
        return replace(self, others=others)

    def _result(self, query: str) -> Any:
        for view, text in self.others.items():
            query = query.replace(view, f"({text})")
        return self.relation.query(self.view, query)
