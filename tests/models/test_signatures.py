"""An MLflow model gets through the gate the figures of what it would answer when served."""

import sys

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, Schema, TensorSpec
from scipy.special import expit

from tests.models.test_adapter import NUMBERS, X, Y, expected, figures

pytestmark = pytest.mark.filterwarnings("ignore")

SCORES = expit(X["monthly bill"])


@pytest.fixture
def saved(tmp_path):
    def save(function, signature):
        class Custom(mlflow.pyfunc.PythonModel):
            def predict(self, context, model_input, params=None):
                return function(model_input)

        mlflow.pyfunc.save_model(tmp_path / "m", python_model=Custom(), signature=signature, pip_requirements=[])
        return tmp_path / "m"

    return save


@pytest.mark.parametrize("example", [NUMBERS.to_numpy("float32"), NUMBERS["monthly bill"].to_numpy("float32")])
def test_a_tensor_signature_gets_an_array_of_its_type_and_shape(saved, example):
    model = saved(lambda values: expit(values.reshape(len(values), -1)[:, -1]), infer_signature(example))

    assert figures(model, X.assign(y=Y), features=list(NUMBERS)[2 - example.ndim :]) == expected(SCORES)


def test_one_named_tensor_is_made_of_the_features_or_is_a_column_of_that_name(saved):
    inputs = Schema([TensorSpec(np.dtype("float32"), (-1, 2), "dense")])
    model = saved(lambda tensors: expit(tensors["dense"][:, 1]), ModelSignature(inputs))

    assert figures(model, X.assign(y=Y), features=list(NUMBERS)) == expected(SCORES)
    assert figures(model, X.assign(y=Y, dense=NUMBERS.to_numpy().tolist())) == expected(SCORES)
    assert "List them in the policy's `features`" in figures(model, NUMBERS.assign(y=Y))[0]


@pytest.mark.parametrize("python", [None, sys.executable])
def test_an_optional_input_may_be_absent(saved, python):
    inputs = Schema([ColSpec("double", "monthly bill"), ColSpec("string", "coupon", required=False)])
    model = saved(lambda rows: 1 / (1 + np.exp(-rows["monthly bill"])), ModelSignature(inputs))

    assert figures(model, X.assign(y=Y), model_python=python) == expected(SCORES)


def test_codes_that_were_read_as_numbers_keep_their_spelling_beside_a_missing_one(saved):
    codes = X.age.astype("Int64").where(X.age > 20)
    model = saved(lambda rows: rows.age.isin(["30", "31", "32"]) * 0.9, infer_signature(X[["age"]].astype(str)))

    assert figures(model, X.assign(age=codes, y=Y)) == expected(X.age.between(30, 32) * 0.9)


def test_zeros_and_ones_serve_for_a_boolean_input(saved):
    flags = pd.DataFrame({"is_a": X.plan == "a"})
    model = saved(lambda rows: rows.is_a * 0.9, infer_signature(flags))

    assert figures(model, flags.astype(int).assign(y=Y)) == expected(flags.is_a * 0.9)


def test_a_model_with_type_hints_gets_a_list(tmp_path):
    class Hinted(mlflow.pyfunc.PythonModel):
        def predict(self, model_input: list[str], params=None) -> list[float]:
            return [0.9 if plan == "a" else 0.1 for plan in model_input]

    mlflow.pyfunc.save_model(tmp_path / "m", python_model=Hinted(), pip_requirements=[])

    assert figures(tmp_path / "m", X[["plan"]].assign(y=Y)) == expected((X.plan == "a") * 0.8 + 0.1)


@pytest.mark.parametrize("python", [None, sys.executable])
def test_the_score_of_a_transformers_pipeline_belongs_to_its_label(saved, python):
    def classify(rows):
        chances = 1 / (1 + np.exp(-rows["monthly bill"]))
        return [{"label": "POSITIVE" if p > 0.5 else "NEGATIVE", "score": max(p, 1 - p)} for p in chances]

    rows = X.assign(y=Y.map({0: "NEGATIVE", 1: "POSITIVE"}))

    assert figures(saved(classify, None), rows, positive="POSITIVE", model_python=python) == expected(SCORES)
