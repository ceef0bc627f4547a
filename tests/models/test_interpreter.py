import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from mlgate.errors import UsageError
from tests.models.test_adapter import X, Y, boosters, expected, findings

WORKER = """
import importlib.util, json, sys, mlgate
assert importlib.util.find_spec("lightgbm") is None
policy = {"target": "y", "gate": [{"check": "metric", "metric": name, "min": 0} for name in ("f1", "roc_auc")]}
reports = [mlgate.gate("model", policy, data="test.parquet", model_python=python) for python in (None, sys.argv[1])]
print(json.dumps([report.to_dict() for report in reports]))
"""


def python_without(folder, *prefixes):
    """A real interpreter with every package of this one but some."""
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/python*/site-packages"))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(prefix in package.name.lower() for prefix in prefixes):
            (packages / package.name).symlink_to(package)
    return folder / "bin" / "python"


@pytest.fixture
def scores(tmp_path):
    """Of a LightGBM model that is saved in `model`."""
    import mlflow.lightgbm

    _, (model, _), scores = next(boosters())
    mlflow.lightgbm.save_model(model, tmp_path / "model", pip_requirements=["lightgbm>=4", "numpy==1.0"])
    return scores


def test_lightgbm_is_gated_from_a_worker_without_it(tmp_path, scores):
    X.assign(y=Y).to_parquet(tmp_path / "test.parquet")
    worker = python_without(tmp_path / "worker", "lightgbm")
    model_python = python_without(tmp_path / "own", "mlgate", "polars", "airflow")

    printed = subprocess.check_output([worker, "-c", WORKER, model_python], cwd=tmp_path)

    alone, helped = json.loads(printed)
    assert alone["verdict"] == "fail"
    assert "lightgbm is not installed; `model_python`" in alone["findings"][0]["message"]
    assert "lightgbm>=4 (not installed)" in alone["candidate"]["mismatched_requirements"]
    assert [finding["value"] for finding in helped["findings"]] == expected(scores)
    assert [line.split()[0] for line in helped["candidate"]["mismatched_requirements"]] == ["numpy==1.0"]
    assert "numpy==1.0" in helped["notes"][0]


@pytest.mark.usefixtures("scores")
def test_an_interpreter_that_is_missing_or_lacks_mlflow_is_named(tmp_path):
    for python in (tmp_path / "nothing", python_without(tmp_path / "bare", "")):
        with pytest.raises(UsageError, match="`model_python` is"):
            findings(tmp_path / "model", X.assign(y=Y), model_python=python)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_model_that_prints_raises_and_then_dies(tmp_path):
    import mlflow

    from mlgate.models.interpreter import OtherInterpreter
    from mlgate.models.predictors import Refusal

    class Unruly(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            print("chatter")
            return [1 / (len(model_input) - 1)] if len(model_input) < 3 else sys.exit(3)

    mlflow.pyfunc.save_model(tmp_path / "m", python_model=Unruly(), pip_requirements=[])
    model = OtherInterpreter(sys.executable, tmp_path / "m").load()

    with pytest.raises(Refusal, match="it raised ZeroDivisionError"):
        model.predict(X[:1])
    assert model.predict(X[:2]).unnamed.tolist() == [1]
    with pytest.raises(Refusal, match="ended with status 3"):
        model.predict(X[:3])
