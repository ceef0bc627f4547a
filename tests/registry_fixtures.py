"""Registries for tests, and a quick way to put models in them."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from mlgate.registry.access import Access
from mlgate.registry.connection import Registry
from mlgate.registry.faults import RejectedError
from tests.servers import mlflow_server, sqlite_store


def sqlite_registry(folder):
    return Registry(sqlite_store(folder), artifact_location=Path(folder, "artifacts").absolute().as_uri())


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """An empty registry on its own SQLite file, which is also the one in the environment."""
    registry = sqlite_registry(tmp_path / "mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", registry.address)
    monkeypatch.setenv("MLGATE_ARTIFACT_LOCATION", registry.artifact_location)
    return registry


@pytest.fixture(scope="session")
def mlflow_url(tmp_path_factory):
    """One real server for all tests, so each needs model names of its own."""
    with mlflow_server(tmp_path_factory.mktemp("mlflow")) as url:
        yield url


@pytest.fixture
def served_registry(mlflow_url):
    return Registry(mlflow_url, access=Access())


def add_version(registry, name, estimator=None, *, alias=None, tags=None, signature=None):
    """Register a scikit-learn estimator, or a version with no files, and return its number."""
    with suppress(RejectedError), registry.calling():
        registry.models.create_registered_model(name)
    run = registry.tracking.create_run(
        registry.ensure_experiment("training").experiment_id, "trainer", 0, [], "training"
    ).info
    source = f"{run.artifact_uri}/model"
    if estimator is not None:
        import mlflow.sklearn

        with TemporaryDirectory() as folder:
            # Naming the requirements saves the seconds that MLflow takes to infer them.
            options = {"pip_requirements": ["scikit-learn"], "serialization_format": "cloudpickle"}
            mlflow.sklearn.save_model(estimator, folder, signature=signature, **options)
            registry.artifacts(source).log_artifacts(folder)
    number = int(registry.models.create_model_version(name, source, run.run_id).version)
    if tags:
        registry.tag_version(name, number, tags)
    if alias:
        registry.set_alias(name, alias, number)
    return number


def client_of(registry):
    from mlflow import MlflowClient

    return MlflowClient(registry.address, registry.registry_address)


def add_prompt(registry, name, template="Answer {{question}}", *, alias=None):
    """Register a prompt as its author would, with MLflow's client, and return its number."""
    client = client_of(registry)
    number = int(client.register_prompt(name, template).version)
    if alias:
        client.set_prompt_alias(name, alias, number)
    return number
