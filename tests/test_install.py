"""The two distributions, and the README's install command, resolved but not run."""

import re
import shlex
import subprocess
import sys
import tomllib

import pytest
from packaging.version import Version

from tests.airflow_fixtures import ROOT

PROVIDERS = [f"apache-airflow-providers-{name}" for name in ("fab", "amazon", "google", "snowflake", "databricks")]


def resolve(installed, *wanted):
    """As an installer does, it keeps the versions in the file `installed` where it can, and then writes that anew."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--output-file", installed, "-"]
    done = subprocess.run(command, input="\n".join(wanted), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {
        name: Version(version) for name, version in re.findall(r"^(\S+)==(\S+)", installed.read_text(), re.MULTILINE)
    }


def test_the_skinny_distribution_has_the_full_ones_version_and_bounds():
    full, skinny = (tomllib.loads((ROOT / at / "pyproject.toml").read_text())["project"] for at in (".", "skinny"))

    assert (skinny["version"], skinny["requires-python"]) == (full["version"], full["requires-python"])
    assert {wanted.replace("-skinny", "") for wanted in skinny["dependencies"]} < set(full["dependencies"])


@pytest.mark.slow
def test_installing_beside_the_usual_providers_lowers_none_of_them(tmp_path):
    ours = shlex.split(re.search(r"(?m)^pip install ([^#\n]+)", (ROOT / "README.md").read_text())[1])

    image = resolve(tmp_path / "image.txt", "apache-airflow", *PROVIDERS)
    with_ours = resolve(tmp_path / "image.txt", "apache-airflow", *PROVIDERS, *ours)

    assert "mlflow" in with_ours
    airflows = {name: version for name, version in image.items() if name.startswith("apache-airflow")}
    assert airflows.keys() >= {*PROVIDERS}
    assert {name: with_ours[name] for name in airflows} == airflows
