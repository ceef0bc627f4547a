"""What keeps a cloud's client library on this machine."""

import os
import socket
from uuid import uuid4

import pytest


@pytest.fixture
def no_cloud(monkeypatch, tmp_path):
    """No settings of the developer's own accounts are read, and only loopback has an address."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "DATABRICKS_", "SAGEMAKER_"))]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "DATABRICKS_CONFIG_FILE"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    look_up = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        if host not in ("127.0.0.1", "localhost"):
            pytest.fail(f"The test was about to reach {host}.")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr("pyarrow.fs.resolve_s3_region", lambda name: only_loopback(f"{name}.s3.amazonaws.com"))


@pytest.fixture(scope="session")
def aws_url():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(no_cloud, aws_url, monkeypatch):
    """The name of an empty bucket on a local S3, which is where AWS's clients are pointed."""
    import boto3

    for name in ("AWS_ENDPOINT_URL", "MLFLOW_S3_ENDPOINT_URL"):
        monkeypatch.setenv(name, aws_url)
    s3 = boto3.Session("test", "test", region_name="us-east-1").client("s3", endpoint_url=aws_url)
    s3.create_bucket(Bucket=(name := uuid4().hex))
    return name
