"""The pages without Airflow's server around them, as a user with every right sees them."""

from fastapi.testclient import TestClient

from mlgate_ui import MOUNT
from mlgate_ui.app import _reader, app, get_user
from mlgate_ui.reader import Reader


def client_of(connect, dag_ids):
    """`connect` gives a new Registry, as each request in Airflow has."""

    def reader():
        found = Reader(dag_ids, editable=lambda: dag_ids)
        found.registry = connect()
        return found

    app.dependency_overrides = {get_user: lambda: None, _reader: reader}
    return TestClient(app, root_path=MOUNT)
