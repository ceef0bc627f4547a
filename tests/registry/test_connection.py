import base64
import logging
import socket
import ssl
import subprocess
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import quote, unquote

import pytest
import requests
from mlflow.store.model_registry.dbmodels.models import SqlModelVersion
from sklearn.dummy import DummyClassifier
from sqlalchemy.orm import Session

from mlgate.errors import MissingError, UnreachableError, UsageError
from mlgate.registry import stores
from mlgate.registry.access import Access
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.faults import DeniedError, RejectedError
from mlgate.registry.models import download
from mlgate.registry.runs import get_run, load_report, save_report
from tests.registry.project import Project
from tests.registry.test_runs import report
from tests.registry_fixtures import add_version
from tests.servers import free_port

SECRET = "s3cr3t-value"


@pytest.fixture(autouse=True)
def short_retries(monkeypatch):
    monkeypatch.setattr("mlgate.registry.stores.RETRY_SECONDS", 0.3)


@contextmanager
def proxy(upstream, refuse=lambda request: None, tls=None, saying=None):
    """A front for MLflow. Yields its URL and the credentials that it saw.

    `refuse` may give a status, and then the front answers by itself, `saying` something.
    """
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            session = unquote((self.headers["Cookie"] or "").removeprefix("session="))
            seen.append(session or self.headers["Authorization"])
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            status, content = refuse(self), f"No: {seen[-1]}".encode() if saying is None else saying
            if not status:
                headers = {"Content-Type": self.headers["Content-Type"]}
                answer = requests.request(self.command, upstream + self.path, data=body, headers=headers)
                status, content = answer.status_code, answer.content
            self.send_response(status)
            self.send_header("Set-Cookie", f"session={quote(seen[-1] or '')}; Path=/")
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def test_each_connection_sends_its_own_credentials_also_for_files(served_registry, mlflow_url, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "from-environment")
    add_version(served_registry, "downloaded", DummyClassifier().fit([[0], [1]], [0, 1]))
    basic = "Basic " + base64.b64encode(b"ada:p@ss").decode()

    def fetch(case):
        expected, login, access = case
        with proxy(mlflow_url) as (url, seen):
            registry = Registry(url.replace("//", f"//{login}"), access=access)
            folder = download(registry, "models:/downloaded/1", Path(mkdtemp(dir=tmp_path)))
        return set(seen) == {expected} and (folder / "MLmodel").exists()

    cases = [
        ("Bearer one", "", Access(token="one")),
        ("Bearer two", "", Access(token="two")),
        (basic, "", Access(username="ada", password="p@ss")),
        (basic, "ada:p%40ss@", None),
        (None, "", Access()),
        ("Bearer from-environment", "", None),
    ]
    with ThreadPoolExecutor(len(cases)) as threads:
        assert list(threads.map(fetch, cases)) == [True] * len(cases)


def test_files_on_another_host_are_not_sent_the_credentials(mlflow_url, tmp_path):
    with proxy(mlflow_url) as (other, seen):
        download(
            Registry(mlflow_url, access=Access(token=SECRET)), f"{other}/api/2.0/mlflow-artifacts/artifacts/x", tmp_path
        )
    assert set(seen) == {None}


def test_the_registry_can_be_another_server(registry, mlflow_url):
    project = Project.start(
        Registry(registry.address, registry_uri=mlflow_url, artifact_location=registry.artifact_location), "apart"
    )
    add_version(Registry(mlflow_url), "apart")
    project.gate(1)
    project.promote(1)

    assert Registry(mlflow_url).model("apart").aliases == {"champion": 1}
    assert registry.find_experiment("mlgate")


@pytest.mark.parametrize(
    ("status", "kind"), [(401, UsageError), (403, UsageError), (404, UsageError), (502, UnreachableError)]
)
def test_an_error_is_one_line_without_the_credentials(mlflow_url, status, kind, caplog):
    caplog.set_level(logging.DEBUG)
    with proxy(mlflow_url, lambda request: status) as (url, seen):
        registry = Registry(url.replace("//", f"//ada:{SECRET}@"))
        with pytest.raises(kind, match=url) as raised:
            registry.model("churn")

    told = "".join(traceback.format_exception(raised.value)) + caplog.text + repr(registry)
    assert SECRET not in told
    assert seen[0] not in told
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("status", "body", "kind", "told"),
    [
        (401, b'{"message": "Unauthorized"}', DeniedError, "refused the credentials"),
        (403, b'{"error_code": "NOT_IN_GROUP"}', DeniedError, "refused the credentials"),
        (413, b"<h1>Too large</h1>", RejectedError, "HTTP 413"),
        (503, b"", UnreachableError, "HTTP 503"),
        (200, b"<h1>Sign in</h1>", UnreachableError, "login page"),
        (200, b"", UnreachableError, "not from MLflow"),
    ],
)
def test_a_proxys_own_answer_is_told_by_its_status_and_never_read_as_no_champion(mlflow_url, status, body, kind, told):
    with proxy(mlflow_url, lambda request: status, saying=body) as (url, _), pytest.raises(kind, match=told):
        Registry(url).model("churn")


def test_mlflow_still_sends_every_call_through_the_private_methods_that_we_override(mlflow_url, monkeypatch):
    ours, send = [], stores.http_request
    monkeypatch.setattr(stores, "http_request", lambda *call, **options: ours.append(call) or send(*call, **options))

    with proxy(mlflow_url) as (url, seen):
        Project.start(Registry(url, access=Access()), "overridden").release()

    assert len(seen) == len(ours), "MLflow has changed, and some calls bypass registry/stores.py."
    assert {method for _, _, method in ours} == {"GET", "POST", "PUT"}
    assert any(endpoint == "/report.json" and method == "GET" for _, endpoint, method in ours)


def test_a_file_is_fetched_from_a_store_that_lists_it_as_its_own_content(served_registry, mlflow_url):
    project = Project.start(served_registry, "listed", versions=1)
    project.gate(1)
    listing = b'{"files": [{"path": "report.json", "is_dir": false}]}'

    with proxy(mlflow_url, lambda request: request.path.endswith("%2Freport.json") and 200, saying=listing) as (url, _):
        assert load_report(Registry(url, access=Access()), project.standing(1).reports[0]).verdict == "pass"


@pytest.mark.parametrize("access", [None, Access()])
@pytest.mark.parametrize("saying", [b"", b'{"error_code": "INTERNAL_ERROR", "message": "The bucket refused."}'])
def test_an_upload_that_answers_500_is_soon_given_up(mlflow_url, access, saying):
    failing = proxy(mlflow_url, lambda request: request.command == "PUT" and 500, saying=saying)
    with failing as (url, _), pytest.raises(UnreachableError, match=r"run \w{32} could not be uploaded.* HTTP 500"):
        save_report(Registry(url, access=access), report(), Actor())


@pytest.mark.parametrize("access", [None, Access()])
@pytest.mark.parametrize("status", [None, 500])
def test_a_file_that_is_gone_is_told_from_one_that_cannot_be_fetched(served_registry, mlflow_url, access, status):
    kept, gone = (save_report(served_registry, report(), Actor()) for _ in range(2))
    served_registry.artifacts(get_run(served_registry, gone).info.artifact_uri).delete_artifacts("report.json")

    with proxy(mlflow_url, lambda request: request.path.endswith("/report.json") and status) as (url, _):
        with pytest.raises(MissingError, match=f"run {gone} has no report.json"):
            load_report(Registry(url, access=access), gone)
        if status:
            with pytest.raises(UnreachableError, match=f"report.json of the MLflow run {kept} .* HTTP 500"):
                load_report(Registry(url, access=access), kept)


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg2"])
def test_a_server_that_is_down_is_unreachable(scheme):
    with pytest.raises(UnreachableError, match=r"//127.0.0.1:\d+/db cannot be reached: the connection was refused"):
        Registry(f"{scheme}://ada:{SECRET}@127.0.0.1:{free_port()}/db").model("churn")


def test_a_server_that_never_answers_is_unreachable(monkeypatch):
    monkeypatch.setattr("mlgate.registry.stores.ANSWER_SECONDS", 0.4)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UnreachableError, match="in time"):
        Registry(f"http://127.0.0.1:{silent.getsockname()[1]}").model("churn")


def test_a_write_whose_answer_is_lost_is_not_taken_for_a_lost_race(served_registry, mlflow_url, monkeypatch):
    project, send, sent = Project.start(served_registry, "stumbling", versions=1), stores.http_request, []
    project.gate(1)

    def losing_first_answers(credentials, endpoint, method, **options):
        answer = send(credentials, endpoint, method, **options)
        if method == "POST" and options not in sent:
            sent.append(options)
            answer.status_code, answer._content = 503, b""
        return answer

    monkeypatch.setattr(stores, "RETRY_SECONDS", 3)
    monkeypatch.setattr(stores, "http_request", losing_first_answers)
    assert project.promote(1).changed
    assert project.history() == [("pass", 1), ("promote", 1)]


def test_a_reader_who_may_not_write_still_sees_a_move_by_hand(served_registry, mlflow_url):
    project = Project.start(served_registry, "read-only")
    project.release()
    project.add(alias="champion")

    with proxy(mlflow_url, lambda request: request.command != "GET" and 403) as (url, _):
        assert Project.start(Registry(url), "read-only").history()[-1] == ("move_by_hand", 2)


def test_a_private_certificate_is_trusted_only_when_asked(mlflow_url, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    with proxy(mlflow_url, tls=tls) as (url, _):
        with pytest.raises(UnreachableError, match="certificate is not trusted"):
            Registry(url, access=Access()).ping()
        Registry(url, access=Access(server_cert_path=str(certificate))).ping()
        with pytest.warns(match="Unverified HTTPS"):
            Registry(url, access=Access(insecure_tls=True)).ping()


@pytest.mark.parametrize(
    "uri", ["", "http://", "http://host:port", f"https://ada:1/{SECRET}@host", f"http://a:#{SECRET}@host"]
)
def test_a_malformed_address_is_refused_without_being_shown(uri):
    with pytest.raises(UsageError, match="not a valid URL") as raised:
        Registry(uri)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_a_mistyped_model_is_an_error_and_never_no_champion(served_registry):
    with pytest.raises(UsageError, match="no registered model 'chrun'"):
        Project.start(served_registry, "chrun").gate(1)


def test_without_a_tracking_uri_no_local_store_is_invented(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._tracking_uri", None)
    with pytest.raises(UsageError, match="Set MLFLOW_TRACKING_URI"):
        Registry.from_environment()


def test_new_versions_are_listed_in_order_and_none_is_passed_over(registry, monkeypatch):
    monkeypatch.setattr("mlgate.registry.connection.VERSIONS_PER_PAGE", 2)
    Project.start(registry, "it's", versions=8)
    add_version(registry, "other")
    registry.models.delete_model_version("it's", 3)
    with Session(registry.models.engine) as session, session.begin():
        for version, status in {5: "FAILED_REGISTRATION", 7: "PENDING_REGISTRATION"}.items():
            session.query(SqlModelVersion).filter_by(version=version).update({"status": status})

    assert registry.versions_above("it's", 1) == [2, 4, 6]
