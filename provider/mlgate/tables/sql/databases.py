"""How a query reaches a database, and how its rows come back."""

from __future__ import annotations

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import ibis
import pyarrow as pa

from mlgate.errors import CheckError, MlgateError, UnreachableError
from mlgate.tables.sql.dialect import Dialect

CELLS_PER_BATCH = 250_000
_FAULT_NAMES = ("error_name", "sqlite_errorname", "getCondition")
"""Where Trino, SQLite and Spark keep their own name for a fault, which quotes no rows."""
_OUTAGES = {
    *("OperationalError", "InterfaceError", "IOException", "Py4JNetworkError", "RetriesExceeded", "OSError"),
    *("UNAVAILABLE", "NO_NODES_AVAILABLE", "SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN", "QUERY_QUEUE_FULL"),
}
"""The faults that may pass, by the name of their class or their own, so that no driver need be imported."""
_CAUSES = {
    r"no such column|unknown column|column .* (does not exist|not found)|UNRESOLVED_COLUMN": "It has no such column.",
    r"no such table|(table|relation) .* does(n't| not) exist|TABLE_OR_VIEW_NOT_FOUND": (
        "It has no such table. A name with capitals may need quotes, as in SQL."
    ),
    r"unknown database|database .* does not exist": "The server has no such database.",
    r"authentication failed|no password|access denied|role .* does not exist": "The user or password is wrong.",
    r"permission denied|command denied": "The user may not read this.",
    r"different configuration|conflicting lock": "The file is open for writing elsewhere.",
    r"\bSSL\b": "The connection could not be encrypted as asked.",
}
"""Our own sentence for words in a database's message."""


@dataclass(frozen=True)
class Database(ABC):
    name: str
    """Without credentials."""
    dialect: Dialect

    @abstractmethod
    def describe(self, query: str) -> ibis.Schema:
        """The columns that a query would give."""

    @abstractmethod
    def run(self, query: str, schema: ibis.Schema) -> Iterator[pa.RecordBatch]: ...

    def shared_with(self, other: Database | None) -> Database | None:
        """The database in which one query can read the tables of both, if there is one."""
        return self if self == other else None

    @classmethod
    def fault(cls, error: Exception) -> tuple[str, bool]:
        """The kind of a driver's error, and whether trying again may help."""
        kind = _name_of(error)
        return kind, not _OUTAGES.isdisjoint([kind, *(each.__name__ for each in type(error).__mro__)])

    @classmethod
    @contextmanager
    def asking(cls, name: str) -> Iterator[None]:
        """Tell only the kind of a fault, because databases quote rows and addresses in their messages."""
        try:
            yield
        except (MlgateError, CheckError):
            raise
        except Exception as error:
            kind, may_pass = cls.fault(error)
            refusal = CheckError(f"{name} refused the query: {kind}. {_cause(error)}".strip())
            raise (_unreachable(name, kind, error) if may_pass else refusal) from None


@dataclass(frozen=True)
class DbApi(Database):
    """Any database with a DB-API driver. Each query has a connection of its own, which never commits."""

    connect: Callable[[], Any] = field(compare=False, repr=False)
    login: object = field(repr=False)
    """Tables that were opened with equal logins can be joined."""

    def describe(self, query: str) -> ibis.Schema:
        with self.connection() as connection, self.cursor(connection) as cursor:
            cursor.execute(f"SELECT * FROM ({query}) described WHERE 1 = 0")
            cursor.fetchall()
            return ibis.schema(
                [(each[0], self.dialect.column_type(each, driver_of(connection))) for each in cursor.description]
            )

    def run(self, query: str, schema: ibis.Schema) -> Iterator[pa.RecordBatch]:
        size = max(CELLS_PER_BATCH // len(schema), 1)
        with self.connection() as connection, self.cursor(connection) as cursor:
            for rows in self.fetch(cursor, query, size):
                yield pa.record_batch([pa.array(values) for values in zip(*rows, strict=True)], names=schema.names)

    def connection(self) -> closing[Any]:
        try:
            return closing(self.connect())
        except MlgateError:
            raise
        except Exception as error:
            raise _unreachable(self.name, self.fault(error)[0], error) from None

    @contextmanager
    def cursor(self, connection: Any) -> Iterator[Any]:
        with closing(self.new_cursor(connection)) as cursor:
            for statement in self.dialect.session:
                cursor.execute(statement)
            yield cursor

    def new_cursor(self, connection: Any) -> Any:
        return connection.cursor()

    def fetch(self, cursor: Any, query: str, size: int) -> Iterator[Sequence[Any]]:
        cursor.execute(query)
        while rows := cursor.fetchmany(size):
            yield rows


def driver_of(connection: Any) -> Any:
    return sys.modules[type(connection).__module__.partition(".")[0]]


def _name_of(error: Exception) -> str:
    names = (getattr(error, key, None) for key in _FAULT_NAMES)
    return next(filter(None, (name() if callable(name) else name for name in names)), type(error).__name__)


def _cause(error: Exception) -> str:
    said = str(error).partition("\n")[0]
    return next((cause for words, cause in _CAUSES.items() if re.search(words, said, re.IGNORECASE)), "")


def _unreachable(name: str, kind: str, error: Exception) -> UnreachableError:
    advice = _cause(error) or "Check its address and credentials, and its own log."
    return UnreachableError(f"{name} cannot be reached, or gave up: {kind}. {advice}")
