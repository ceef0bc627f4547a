import os
import shutil
import subprocess

import pytest

from mlgate.demo.stack import COMMANDS, SETTINGS
from tests.stack.deployment import COMPOSE, ROOT, places

SERVICES = COMPOSE["services"]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_container_has_the_command_and_settings_that_the_stack_is_tested_with(name):
    environment = SERVICES[name]["environment"]
    only_between_containers = {"MLFLOW_SERVER_ALLOWED_HOSTS", "PGPASSWORD"}

    assert SERVICES[name]["command"] == COMMANDS[name]
    assert SETTINGS.items() <= environment.items()
    assert environment.keys() - SETTINGS.keys() - only_between_containers == places("", "", 0).keys()


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]

    assert sorted(ports) == ["127.0.0.1:5000:5000", "127.0.0.1:8080:8080"]


def test_every_server_has_a_health_check():
    assert {name for name, service in SERVICES.items() if "healthcheck" not in service} == {"migrate", "seed"}


def test_no_secret_has_a_fixed_value():
    settings = [setting for service in SERVICES.values() for setting in service["environment"].items()]
    secrets = {value for name, value in settings if name.endswith(("PASSWORD", "SECRET", "KEY", "TOKEN"))}

    assert [secret.split("?")[0] for secret in secrets] == ["${POSTGRES_PASSWORD:"]


@pytest.mark.slow
def test_compose_accepts_the_file_once_there_is_a_password():
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    assert shutil.which(compose[0]), "Docker Compose is not on PATH."

    def check(password):
        environment = os.environ | {"POSTGRES_PASSWORD": password}
        return subprocess.run([*compose, "config", "-q"], cwd=ROOT, env=environment, capture_output=True, text=True)

    assert check("chosen").returncode == 0
    assert "choose one" in check("").stderr
