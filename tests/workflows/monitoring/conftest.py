import pytest

from tests.workflows.monitoring.production import Production


@pytest.fixture
def production(registry, tmp_path):
    return Production(registry, tmp_path)
