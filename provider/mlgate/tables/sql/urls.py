"""Which kind of database a name stands for. Nothing heavy is imported, because every source is tested here."""

import re

import fsspec

from mlgate.errors import UsageError
from mlgate.phrases import listed

_OTHER_NAMES = {
    "postgresql": ("postgres",),
    "mysql": ("mariadb",),
    "sqlite": (),
    "duckdb": (),
    "spark": ("sc", "spark_connect"),
    "athena": ("awsathena",),
    "bigquery": ("gcpbigquery",),
    "clickhouse": ("clickhousedb",),
    "databricks": (),
    "exasol": ("exa",),
    "impala": (),
    "mssql": (),
    "oracle": (),
    "risingwave": (),
    "snowflake": (),
    "trino": (),
}
KINDS = {name: kind for kind, others in _OTHER_NAMES.items() for name in (kind, *others)}
"""By a URL's scheme, an Airflow connection's type, or the name of a SQLAlchemy dialect."""


def is_database_url(text: str) -> bool:
    """An unknown scheme counts if a table follows, so that the error can say which databases are supported."""
    found = re.match(r"(\w+)(\+\w+)?://", text)
    return bool(found and (found[1] in KINDS or ("#" in text and found[1] not in fsspec.available_protocols())))


def is_query(wanted: str) -> bool:
    """And not a table's name."""
    return bool(re.match(r"\s*(\(|--|/\*|(select|with|from|values)\b)", wanted, re.IGNORECASE))


def kind_of_database(name: str) -> str:
    if name not in KINDS:
        raise UsageError(f"Checks cannot run in {name} databases. They run in {listed(_OTHER_NAMES, most=len(KINDS))}.")
    return KINDS[name]
