import gc
import logging
import os
import sqlite3
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings
from sqlalchemy import Engine, event

import mlgate  # noqa: F401  (switches telemetry off before a test imports MLflow, GX or Evidently)

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_DEFAULT_REGION"] = "us-east-1"  # Without one, Amazon is asked where a bucket is.
if "PYTEST_XDIST_WORKER" in os.environ:
    # There is a worker for each core, so further threads would only spin while they wait for one.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
# The libraries under test make millions of objects, which the collector would go through again and again.
gc.set_threshold(50_000, 20)

pytest_plugins = ["tests.registry_fixtures", "tests.ledger_fixtures", "tests.airflow_fixtures", "tests.cloud_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()


@event.listens_for(Engine, "connect")
def _wait_for_no_disk(connection, _):
    """What SQLite has committed still outlives a killed process. Only a power cut would lose it."""
    if isinstance(connection, sqlite3.Connection):
        with suppress(sqlite3.DatabaseError):  # A damaged file is for the code under test to find.
            connection.execute("PRAGMA synchronous = OFF")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets."""
    folder = os.environ.get("MLGATE_TEST_DATA")
    if not folder:
        pytest.skip("MLGATE_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(autouse=True)
def _drop_handlers_of_closed_streams():
    """Early MLflow gives the root logger a handler on standard error, which may be that of a test that has ended."""
    for handler in logging.root.handlers[:]:
        if getattr(getattr(handler, "stream", None), "closed", False):
            logging.root.removeHandler(handler)
