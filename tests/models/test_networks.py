import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.special import expit
from sklearn.metrics import log_loss

import mlgate
from mlgate.changes import Rotate
from mlgate.models.networks import Network
from tests.digits import NEEDS_EXTRAS, digits, logits, network, policy, train
from tests.models.exports import exported
from tests.registry_fixtures import add_version

pytestmark = NEEDS_EXTRAS

ACCURACY = {"check": "metric", "metric": "accuracy", "min": 0.9}
TURN = {"kind": "rotate", "column": "image", "strength": 4}


def accuracy(model, rows):
    return np.mean(logits(model, rows["image"].to_numpy()).argmax(axis=1) == rows["digit"].to_numpy())


def test_a_network_is_gated_end_to_end_and_left_as_it_was():
    training, test, _ = digits()
    checks = [
        ACCURACY,
        {"check": "valid_output"},
        {"check": "beats_baseline", "metric": "accuracy", "by": 0.5},
        {"check": "invariance", "change": {"kind": "pixel_noise", "column": "image", "strength": 1}, "max_share": 0.03},
        {"check": "robustness", "change": TURN | {"strength": 1}, "metric": "accuracy", "max_drop": 0.05},
        {"check": "adversarial", "attack": "pgd", "budget": 0.01, "min": 0.85, "sample_size": 100},
        {"check": "coverage", "min": 0.3},
        {"check": "membership_inference", "max_auc": 0.6},
        {"check": "poisoning"},
        {"check": "latency", "of": "size", "max": 1},
    ]

    report = mlgate.gate(network(), policy(*checks), test, train=training)

    assert report.verdict == "pass", str(report)
    assert report.findings[0].value == pytest.approx(accuracy(network(), test))
    assert all(layer.training for layer in network().modules())


def test_retraining_with_the_counterexamples_raises_accuracy_under_rotation_on_fresh_images(tmp_path):
    training, test, fresh = digits()
    check = {"check": "robustness", "change": TURN, "metric": "accuracy", "max_drop": 0.05}
    report = mlgate.gate(network(), policy(check), test, counterexamples=tmp_path / "found.parquet")
    found = pl.read_parquet(tmp_path / "found.parquet").select("image", "digit")
    more, plain = (pl.concat([training.drop("id"), extra]) for extra in (found, test.drop("id")))
    turned = Rotate(column="image", strength=4).apply(fresh, fresh, np.random.default_rng(1))

    before, control = accuracy(network(), turned), accuracy(train(plain, plain["digit"]), turned)
    retrained = train(more, more["digit"])
    after = accuracy(retrained, turned)

    assert report.verdict == "fail"
    assert after > max(before, control) + 0.1
    assert accuracy(retrained, fresh) > accuracy(network(), fresh) - 0.03


def quickly(features, labels, seed):
    return train(features, labels, seed, steps=40)


def test_seeds_are_compared_under_an_image_change():
    training, test, _ = digits()
    check = {"check": "seed_stability", "metric": "accuracy", "seeds": 5, "trainer": f"{__name__}.quickly"}

    (finding,) = mlgate.gate(
        network(), policy(check | {"stress": {"turned": {"change": TURN}}}), test, train=training
    ).findings

    assert finding.details["disagreement"] > finding.details["test_disagreement"] > 0


def test_files_of_any_size_and_mode_score_as_their_arrays_do(tmp_path):
    test = digits()[1].head(60)
    levels = np.rint(test["image"].to_numpy()[:, 0] * 255).astype(np.uint8)
    paths = [str(tmp_path / f"{index}.png") for index in range(len(test))]
    for index, path in enumerate(paths):
        Image.fromarray(levels[index]).convert("RGBA" if index % 2 else "L").save(path)
    rules = policy({"check": "metric", "metric": "log_loss", "max": 1})
    expected = log_loss(
        test["digit"], np.exp(z := logits(network(), levels[:, None] / np.float32(255))) / np.exp(z).sum(1)[:, None]
    )

    for images in (paths, levels):
        (finding,) = mlgate.gate(network(), rules, test.with_columns(image=pl.Series(images))).findings
        assert finding.value == pytest.approx(expected, rel=1e-3)

    Image.fromarray(levels[0]).resize((16, 16)).save(paths[0])
    files = test.with_columns(image=pl.Series(paths))
    assert "size=" in mlgate.gate(network(), rules, files).findings[0].message
    assert mlgate.gate(Network(network(), size=8), rules, files).findings[0].value < 0.5


@pytest.mark.parametrize("saved_as", ["pickle", "pt2", "onnx", "onnx file", "onnx for one row"])
def test_a_saved_network_scores_as_the_module_does(saved_as, tmp_path):
    import mlflow
    import onnx

    test = digits()[1]
    example, path = test["image"].to_numpy()[:2].copy(), tmp_path / "model"
    if saved_as in ("pickle", "pt2"):
        mlflow.pytorch.save_model(
            network().eval(), path, serialization_format=saved_as, input_example=example, pip_requirements=[]
        )
        network().train()
    elif saved_as == "onnx":
        mlflow.onnx.save_model(onnx.load(exported(network(), example, tmp_path)), path, pip_requirements=[])
    else:
        is_fixed = saved_as == "onnx for one row"
        path = exported(network(), example[:1], tmp_path, is_fixed=is_fixed)

    (finding,) = mlgate.gate(path, policy(ACCURACY), test).findings

    assert finding.value == pytest.approx(accuracy(network(), test)), finding.message


@pytest.mark.parametrize("ends_in_sigmoid", [False, True])
def test_one_output_is_a_logit_or_a_probability_for_classes_and_a_value_for_regression(ends_in_sigmoid):
    import torch

    line = torch.nn.Linear(2, 1)
    line.load_state_dict({"weight": torch.tensor([[2.0, -1.0]]), "bias": torch.zeros(1)})
    model = torch.nn.Sequential(line, torch.nn.Sigmoid()) if ends_in_sigmoid else line
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    rows = pl.DataFrame(
        {"a": a, "b": b, "y": 2 * a - b + noise > 0, "value": expit(2 * a - b) if ends_in_sigmoid else 2 * a - b}
    )

    def value(metric, **roles):
        rules = {"features": ["a", "b"], "gate": [{"check": "metric", "metric": metric, "max": 1}]} | roles
        return mlgate.gate(model, rules, rows).findings[0].value

    assert value("log_loss", target="y") == pytest.approx(log_loss(rows["y"], expit(2 * a - b)), rel=1e-4)
    assert value("mae", target="value", task="regression") < 1e-5


def test_a_column_that_a_network_cannot_take_is_named():
    test = digits()[1].with_columns(source=pl.lit("s3cr3t"))

    (finding,) = mlgate.gate(network(), policy(ACCURACY), test).findings

    assert finding.status == "error"
    assert "`features`" in finding.message


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    example = re.search(
        r"```py\n(.*?)```", (Path(__file__).parents[2] / "docs/reference/images.md").read_text(), re.DOTALL
    )[1]
    monkeypatch.chdir(tmp_path)

    exec(example, names := {})

    assert names["report"].verdict == "fail"
    assert "Grad-CAM" in names["page"]
    assert len(pl.read_parquet("turned.parquet")) > 0


def test_a_registered_network_is_gated_and_promoted(registry, tmp_path):
    import mlflow

    number = add_version(registry, "digits")
    folder = registry.models.get_model_version_download_uri("digits", str(number)).removeprefix("file://")
    options = {"serialization_format": "pickle", "pip_requirements": [], "metadata": {"mlgate": {"inputs": "image"}}}
    mlflow.pytorch.save_model(network(), folder, **options)
    digits()[1].with_columns(scanner=pl.lit("a")).write_parquet(tmp_path / "test.parquet")
    checks = ACCURACY, {"check": "coverage", "min": 0.3}, {"check": "latency", "of": "memory", "max": 10_000}
    rules = policy(*checks) | {"model": "digits", "monitor": [{"check": "prediction_drift"}]}
    (tmp_path / "policy.yaml").write_text(json.dumps(rules))

    command = ["gate", "--policy", "policy.yaml", "--version", str(number), "--data", "test.parquet", "--promote"]
    done = subprocess.run([sys.executable, "-m", "mlgate", *command], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert registry.model("digits").aliases == {"champion": number}


def test_the_order_of_a_tables_columns_is_not_taken_for_the_order_of_training():
    import torch

    first_only = torch.nn.Linear(2, 1)
    first_only.load_state_dict({"weight": torch.tensor([[1.0, 0.0]]), "bias": torch.zeros(1)})
    rows = pl.DataFrame({"b": 0.0, "a": np.arange(50.0), "y": np.arange(50.0)})
    rules = {"task": "regression", "target": "y", "gate": [{"check": "metric", "metric": "mae", "max": 1}]}

    (guessed,), (told,) = (
        mlgate.gate(first_only, rules | more, rows).findings for more in ({}, {"features": ["a", "b"]})
    )

    assert (guessed.status, "`features`" in guessed.message, told.value) == ("error", True, 0)
