"""What a task read and found, for Airflow's OpenLineage provider. Only that provider leads here."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from airflow.providers.openlineage.extractors import OperatorLineage
from airflow.providers.openlineage.sqlparser import DatabaseInfo, SQLParser
from airflow.sdk import BaseHook
from openlineage.client.event_v2 import InputDataset
from openlineage.client.facet_v2 import data_quality_assertions_dataset as assertions
from openlineage.client.facet_v2 import data_quality_metrics_input_dataset as metrics

from mlgate.jobs.job import Source
from mlgate.tables.logins import DatabaseLogin, Login
from mlgate.tables.sql.urls import KINDS, is_database_url, is_query

if TYPE_CHECKING:
    from mlgate.report import Report

_SCHEMES = {"postgresql": "postgres", "gcs": "gs", "s3a": "s3", "s3n": "s3"}
_PORTS = {"postgres": 5432, "mysql": 3306}
_UsualSchema = Callable[[], str | None]
"""Of a table whose name has none. It may cost a query."""


def lineage(read: list[Any], logins: Mapping[Source, Login | None], data: Any, report: Report | None) -> Any:
    """The report is about `data`, which is among what was `read`. No query and no message is passed on."""
    judged = [data] if isinstance(data, Source | str | Path) else []
    inputs: dict[tuple[str, str], dict[str, Any]] = {}
    for location in filter(lambda each: isinstance(each, Source | str | Path), read):
        names = _names(location, logins.get(location))
        # Findings on a join of several tables are about none of them.
        facets = _quality(report) if report and location in judged and len(names) == 1 else {}
        for name in names:
            inputs.setdefault(name, {}).update(facets)
    return OperatorLineage(inputs=[InputDataset(*name, inputFacets=facets) for name, facets in inputs.items()])


def _quality(report: Report) -> dict[str, Any]:
    """A gate's findings are about a model, so its test rows are only counted."""
    facets: dict[str, Any] = {
        "dataQualityMetrics": metrics.DataQualityMetricsInputDatasetFacet(rowCount=report.data.rows, columnMetrics={})
    }
    if not report.candidate:
        judged = [
            assertions.Assertion(
                assertion=finding.name or finding.check,
                success=finding.status == "pass",
                column=finding.subject if finding.subject in report.data.columns else None,
            )
            for finding in report.findings
            if finding.status != "skipped"
        ]
        facets["dataQualityAssertions"] = assertions.DataQualityAssertionsDatasetFacet(judged)
    return facets


def _names(location: Any, login: Login | None) -> list[tuple[str, str]]:
    """The namespace and name of each data set, by OpenLineage's conventions, under which other tasks write them."""
    if isinstance(location, Source) and isinstance(login, DatabaseLogin):
        return _tables(location.location, *_database_of(location.connection, login.kind))
    address, _, after = str(getattr(location, "location", location)).partition("#")
    if "://" not in address:
        return [("file", str(Path(address).absolute()))]
    parts = urlsplit(address)
    scheme, host = parts.scheme.partition("+")[0], parts.netloc.rpartition("@")[2]
    if is_database_url(address):
        scheme = _SCHEMES.get(KINDS[scheme], KINDS[scheme])
        host += f":{_PORTS[scheme]}" if scheme in _PORTS and not parts.port else ""
        database = parts.path[1:] if host else None
        info = DatabaseInfo(scheme, host or parts.path[1:], database, is_uppercase_names=scheme == "snowflake")
        return _tables(after, info, lambda: "public" if scheme == "postgres" else None)
    if scheme == "file":
        return [("file", parts.path)]
    # In Azure, what stands before the @ is the container. Elsewhere it is a login.
    host = parts.netloc if scheme.startswith(("abfs", "wasb")) else host
    return [(f"{_SCHEMES.get(scheme, scheme)}://{host}", parts.path.strip("/") or "/")]


def _database_of(conn_id: str, kind: str) -> tuple[DatabaseInfo, _UsualSchema]:
    connection = BaseHook.get_connection(conn_id)
    if kind == "bigquery":
        return DatabaseInfo("bigquery", database=connection.extra_dejson.get("project")), lambda: None
    hook = None if kind in ("duckdb", "spark") else connection.get_hook()
    if hook and (info := hook.get_openlineage_database_info(connection)):
        return info, hook.get_openlineage_default_schema
    return DatabaseInfo(kind, ":".join(str(part) for part in (connection.host, connection.port) if part)), lambda: None


def _tables(wanted: str, info: DatabaseInfo, usual_schema: _UsualSchema) -> list[tuple[str, str]]:
    query = wanted if is_query(wanted) else f"SELECT * FROM {wanted}"
    parser = SQLParser("bigquery" if info.scheme == "bigquery" else None)
    if (found := parser.parse(query)) and not all(table.schema for table in found.in_tables):
        found = SQLParser(parser.dialect, usual_schema()).parse(query)
    tables = found.in_tables if found else []
    datasets, _ = parser.get_metadata_from_parser(tables, [], info, parser.create_namespace(info), info.database)
    # The provider spells a schema that is not known, as in MySQL, as None.
    return [(dataset.namespace, re.sub(r"\bNone\.", "", dataset.name)) for dataset in datasets]
