"""What is particular to each kind of database: its dialect, and what its driver needs beyond the DB-API."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mlgate.tables.sql.databases import Database, DbApi
from mlgate.tables.sql.vendors import mysql, others, postgres, sqlite


def through_driver(kind: str, name: str, connect: Callable[[], Any], login: object) -> Database:
    """`connect` gives a new DB-API connection."""
    match kind:
        case "postgresql":
            return postgres.PostgresDatabase(name, postgres.DIALECT, connect, login)
        case "mysql":
            return mysql.MySqlDatabase(name, mysql.MYSQL, connect, login).with_its_dialect()
        case "sqlite":
            return sqlite.SqliteDatabase(name, sqlite.DIALECT, connect, login)
    return DbApi(name, others.DIALECTS[kind], connect, login)
