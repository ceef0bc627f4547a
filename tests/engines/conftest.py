import pytest

from tests.engines.hosts import (
    DuckDBHost,
    InMemory,
    MariaDBHost,
    PostgresHost,
    SparkHost,
    SqliteHost,
    mariadb,
    spark_session,
)
from tests.engines.warehouses import BigQueryHost, TrinoHost, trino_server
from tests.servers import postgres

SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("postgresql", "maria", "spark")]
ENGINES = ["pandas", "lazy", "duck", "sqlite", *SLOW]


@pytest.fixture(scope="package")
def postgresql(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres")) as url:
        yield PostgresHost(url)


@pytest.fixture(scope="package")
def spark(tmp_path_factory):
    with spark_session(tmp_path_factory.mktemp("spark")) as (session, url):
        yield SparkHost(session, url)


@pytest.fixture(scope="package")
def maria(tmp_path_factory):
    with mariadb(tmp_path_factory.mktemp("mariadb")) as port:
        yield MariaDBHost(port)


@pytest.fixture(scope="package")
def trino(tmp_path_factory):
    with trino_server(tmp_path_factory.mktemp("trino")) as port:
        yield TrinoHost(port)


@pytest.fixture(scope="package")
def bigquery():
    return BigQueryHost()


@pytest.fixture
def sqlite(tmp_path):
    return SqliteHost(tmp_path / "shop.sqlite")


@pytest.fixture
def duck():
    return DuckDBHost()


@pytest.fixture(params=["duck", "sqlite", *SLOW])
def database(request):
    """Each engine that runs SQL."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", *SLOW])
def addressed(request):
    """Each engine that has a URL."""
    return request.getfixturevalue(request.param)


def host_of(request):
    return InMemory(request.param) if request.param in ("pandas", "lazy") else request.getfixturevalue(request.param)


@pytest.fixture(params=ENGINES)
def engine(request):
    return host_of(request)


@pytest.fixture
def queries(monkeypatch):
    """The SQL that is sent for rows or counts, as it is sent."""
    from mlgate.tables.sql import databases
    from mlgate.tables.sql.vendors import duckdb, spark

    sent = []

    def recording(run):
        return lambda self, query, schema: (sent.append(query), run(self, query, schema))[1]

    for kind in (databases.DbApi, duckdb.DuckDbDatabase, spark.SparkDatabase):
        monkeypatch.setattr(kind, "run", recording(kind.run))
    return sent
