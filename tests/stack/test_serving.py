import re
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import takewhile

import httpx
import psutil
import pytest

from tests.servers import wait_until

pytestmark = pytest.mark.slow


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_the_demo_serves_its_history_on_loopback_until_ctrl_c(tmp_path):
    command = [
        sys.executable,
        "-c",
        "from mlgate.cli import main; main()",
        "demo",
        "--serve",
        "--folder",
        tmp_path / "demo",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = "".join(takewhile(lambda line: "Ctrl-C" not in line, demo.stdout))
            shown = dict(re.findall(r"^(Airflow|Login|MLflow) +(.+)$", printed, re.M))
            assert len(shown) == 3, printed
            servers = psutil.Process(demo.pid).children(recursive=True)
            sockets = [socket for server in servers if is_alive(server) for socket in server.net_connections()]

            with httpx.Client(base_url=shown["Airflow"], timeout=120, trust_env=False) as client:
                login = dict(zip(("username", "password"), shown["Login"].split(" / "), strict=True))
                client.headers["Authorization"] = (
                    f"Bearer {client.post('/auth/token', json=login).json()['access_token']}"
                )
                page = client.get("/mlgate/model?name=churn").text
        finally:
            demo.send_signal(signal.SIGINT)

    assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert "What needs attention" in page
    assert "6 windows" in page
    assert demo.returncode == 0
    wait_until(lambda: not any(map(is_alive, servers)), seconds=30)
