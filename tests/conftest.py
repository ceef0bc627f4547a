import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

import mlgate  # noqa: F401  (switches telemetry off before a test imports MLflow, GX or Evidently)

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_DEFAULT_REGION"] = "us-east-1"  # Without one, Amazon is asked where a bucket is.

pytest_plugins = ["tests.registry_fixtures", "tests.ledger_fixtures", "tests.airflow_fixtures", "tests.cloud_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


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
