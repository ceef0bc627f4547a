"""Real MLflow and PostgreSQL servers, on free loopback ports."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from urllib.request import urlopen

from mlgate.demo.ports import free_port

START_SECONDS = 300


def sqlite_store(folder):
    """The URI of an MLflow database in the folder: a copy of one that is migrated once for each MLflow version."""
    template = Path(tempfile.gettempdir(), f"mlgate-tests-{os.getuid()}-mlflow-{version('mlflow')}.db")
    if not template.exists():
        with tempfile.TemporaryDirectory() as scratch:
            migrate = "import mlflow; mlflow.MlflowClient('sqlite:///new.db').search_registered_models()"
            subprocess.run([sys.executable, "-c", migrate], cwd=scratch, check=True, capture_output=True)
            Path(scratch, "new.db").replace(template)
    database = Path(folder, "mlflow.db").absolute()
    if not database.exists():
        database.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(template, database)
    return f"sqlite:///{database}"


@contextmanager
def mlflow_server(folder, backend=None, env=None):
    """The URL of an MLflow server that keeps and serves its artifacts itself."""
    folder, port = Path(folder).absolute(), free_port()
    folder.mkdir(parents=True, exist_ok=True)
    backend = backend or sqlite_store(folder)
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += [f"--backend-store-uri={backend}", f"--artifacts-destination={folder / 'artifacts'}"]
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    with running(command, port, folder / "mlflow.log", cwd=folder, env=os.environ | settings | (env or {})):
        # The port opens before the worker is ready.
        url = f"http://127.0.0.1:{port}"
        for search in ("experiments/search", "registered-models/search"):
            urlopen(f"{url}/api/2.0/mlflow/{search}?max_results=1", timeout=START_SECONDS).close()
        yield url


@contextmanager
def postgres(folder):
    """The URI of an empty PostgreSQL database. Its log goes in the folder."""
    on_path = shutil.which("initdb")
    installed = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        raise RuntimeError("PostgreSQL is not installed: initdb is neither on PATH nor under /usr/lib/postgresql.")
    programs, port = installed[-1].resolve().parent, free_port()
    Path(folder).mkdir(parents=True, exist_ok=True)
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="mlgate-postgres-") as data:
        owner = {"cwd": data}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(data, nobody.pw_uid, nobody.pw_gid)
            owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        create = [programs / "initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(create, check=True, capture_output=True, **owner)
        command = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with running(command, port, Path(folder, "postgres.log"), **owner):
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "postgres"]
            wait_until(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql+psycopg2://postgres@127.0.0.1:{port}/postgres"


@contextmanager
def running(command, port, log, **options):
    """Run a server until the block ends. The block starts once the port is open."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)

    def listening():
        if process.poll() is not None:
            raise RuntimeError(f"The server stopped:\n{log.read_text()[-2000:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listening)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def wait_until(condition, seconds=START_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s.")
        time.sleep(0.1)
