"""How a query reaches each kind of database, and how its rows come back."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import ibis
import ibis.expr.datatypes as dt
import pyarrow as pa

from mlgate.errors import CheckError, MlgateError, UnreachableError
from mlgate.tables.sql.dialects import Dialect

_CELLS_PER_BATCH = 250_000
_OUTAGES = ("OperationalError", "InterfaceError", "IOException", "Py4JNetworkError", "RetriesExceeded", "OSError")
"""The classes of fault that may pass, by name, so that no driver need be imported."""


@dataclass(frozen=True)
class Database(ABC):
    name: str
    """Without credentials."""
    dialect: Dialect

    @abstractmethod
    def describe(self, query: str) -> ibis.Schema:
        """The columns that a query would give, without running it."""

    @abstractmethod
    def run(self, query: str, schema: ibis.Schema) -> Iterator[pa.RecordBatch]: ...

    def shared_with(self, other: Database | None) -> Database | None:
        """The database in which one query can read the tables of both, if there is one."""
        return self if self == other else None


@contextmanager
def asking(name: str) -> Iterator[None]:
    """Tell only the kind of a fault, because databases quote rows and addresses in their messages."""
    try:
        yield
    except (MlgateError, CheckError):
        raise
    except Exception as error:
        condition = getattr(error, "getCondition", lambda: None)()
        kind = condition or type(error).__name__
        if kind == "UNAVAILABLE" or any(each.__name__ in _OUTAGES for each in type(error).__mro__):
            advice = "Check its address and credentials, and its own log."
            raise UnreachableError(f"{name} cannot be reached, or gave up: {kind}. {advice}") from None
        raise CheckError(f"{name} refused the query: {kind}.") from None


@dataclass(frozen=True)
class Postgres(Database):
    """Each query has a connection and a read-only transaction of its own."""

    connect: Callable[[], Any] = field(compare=False, repr=False)
    login: object = field(repr=False)
    """Tables that were opened with equal logins can be joined."""

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        import psycopg

        with closing(self.connect()) as connection:
            connection.autocommit = False
            cursor = psycopg.Cursor(connection, row_factory=psycopg.rows.tuple_row)
            # Compiling a query of a thousand aggregates to machine code takes longer than running it.
            cursor.execute(
                "SET TRANSACTION READ ONLY; SET LOCAL TIME ZONE 'UTC'; "
                "SET LOCAL standard_conforming_strings = on; SET LOCAL jit = off"
            )
            yield cursor

    def describe(self, query: str) -> ibis.Schema:
        with self._cursor() as cursor:
            columns = cursor.execute(f"SELECT * FROM ({query}) AS described LIMIT 0").description
            types = [_POSTGRES_TYPES.get(re.sub(r"\(.*\)", "", each.type_display), dt.unknown) for each in columns]
            return ibis.schema(list(zip((each.name for each in columns), types, strict=True)))

    def run(self, query: str, schema: ibis.Schema) -> Iterator[pa.RecordBatch]:
        # A named cursor would keep the server from scanning in parallel.
        with self._cursor() as cursor, closing(cursor.stream(query, binary=True, size=1_000)) as rows:
            while batch := list(islice(rows, _CELLS_PER_BATCH // len(schema))):
                yield pa.record_batch([pa.array(values) for values in zip(*batch, strict=True)], names=schema.names)


_POSTGRES_TYPES = {
    "bool": "boolean",
    "int2": "int16",
    "int4": "int32",
    "int8": "int64",
    "float4": "float32",
    "float8": "float64",
    "numeric": "decimal",
    "text": "string",
    "varchar": "string",
    "date": "date",
    "timestamp": "timestamp",
    "timestamptz": "timestamp('UTC')",
    "bytea": "binary",
}


@dataclass(frozen=True, eq=False)
class DuckDB(Database):
    """A relation, which queries know by a name for as long as they run."""

    view: str
    relation: Any = field(repr=False)

    def describe(self, query: str) -> ibis.Schema:
        with self._result(query) as result:
            types = (self.dialect.type_mapper.from_string(str(each)) for each in result.types)
            # DuckDB's enums are text to Ibis, but not to DuckDB's functions on text.
            known = (dt.unknown if raw.id == "enum" else each for raw, each in zip(result.types, types, strict=True))
            return ibis.schema(list(zip(result.columns, known, strict=True)))

    def run(self, query: str, schema: ibis.Schema) -> Iterator[pa.RecordBatch]:
        with self._result(query) as result:
            yield from result.to_arrow_reader(max(10 * _CELLS_PER_BATCH // len(schema), 1))

    def shared_with(self, other: Database | None) -> Database | None:
        return self if self is other else None

    @contextmanager
    def _result(self, query: str) -> Iterator[Any]:
        try:
            yield self.relation.query(self.view, query)
        finally:
            self.relation.query(self.view, f"DROP VIEW IF EXISTS {self.view}")


@dataclass(frozen=True, eq=False)
class Spark(Database):
    """A session, local or through Spark Connect, and the DataFrames that queries know by name."""

    session: Any = field(repr=False)
    frames: Mapping[str, Any] = field(repr=False)

    def describe(self, query: str) -> ibis.Schema:
        from ibis.backends.pyspark.datatypes import PySparkType

        # Ibis takes Spark's instants for times without a zone.
        times = {"timestamp": dt.Timestamp("UTC"), "timestamp_ntz": dt.timestamp}
        columns = [(each.name, each.dataType) for each in self._result(query).schema]
        return ibis.schema([(name, times.get(raw.typeName()) or PySparkType.to_ibis(raw)) for name, raw in columns])

    def run(self, query: str, schema: ibis.Schema) -> Iterator[pa.RecordBatch]:
        yield from self._result(query).toArrow().to_batches()

    def shared_with(self, other: Database | None) -> Database | None:
        if isinstance(other, Spark) and other.session is self.session:
            return replace(self, frames={**self.frames, **other.frames})
        return None

    def _result(self, query: str) -> Any:
        if not self.frames:
            return self.session.sql(query)
        template = query.replace("{", "{{").replace("}", "}}")
        for view in self.frames:
            template = template.replace(view, f"{{{view}}}")
        return self.session.sql(template, **self.frames)


@dataclass(frozen=True)
class IbisBackend(Database):
    """Any other, through Ibis's own connection."""

    backend: Any = field(compare=False, repr=False)
    login: object = field(repr=False)

    def describe(self, query: str) -> ibis.Schema:
        return self.backend.sql(query).schema()

    def run(self, query: str, schema: ibis.Schema) -> Iterator[pa.RecordBatch]:
        yield from self.backend.sql(query, schema=schema).to_pyarrow_batches(chunk_size=_CELLS_PER_BATCH)
