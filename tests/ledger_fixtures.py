"""A registered model with a ledger, for the tests of both."""

import pytest

from tests.registry.project import Project


@pytest.fixture
def project(registry):
    return Project.start(registry)


@pytest.fixture
def impatient(monkeypatch):
    """Take any unfinished move to be abandoned, without the wait."""
    monkeypatch.setattr("mlgate.registry.alias.PATIENCE_SECONDS", 0)


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr("mlgate.registry.ledger.PAGE_SIZE", 4)
