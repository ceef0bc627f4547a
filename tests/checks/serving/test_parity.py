import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

import mlgate
from tests.digits import NEEDS_EXTRAS, digits, network, policy
from tests.models.exports import exported, quantised

PARITY = {"check": "parity", "metric": "accuracy"}


def by_subject(candidate, rules, rows, source):
    return {finding.subject: finding for finding in mlgate.gate(candidate, rules, rows, champion=source).findings}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.random(6000), "plan": np.where(rng.random(6000) < 0.015, "rare", "usual")})
    return rows.assign(y=rows.x > 0.5, logged=rows.x)


def source(rows):
    return rows.x


def test_a_fault_in_one_slice_fails_though_the_whole_passes(rows):
    rare = rows.plan == "rare"

    def export(rows):
        return rows.x.where(rows.plan != "rare", 0.0)

    found = by_subject(export, {"target": "y", "features": ["x", "plan"], "gate": [PARITY]}, rows, source)

    assert [found[subject].status for subject in ("disagreement", "difference", "accuracy")] == ["pass"] * 3
    assert found["disagreement"].value == pytest.approx((rare & rows.y).mean())
    assert found["difference"].value == pytest.approx((rare * rows.x).mean())
    for gap in ("disagreement", "difference", "accuracy"):
        assert any(subject.startswith(f"{gap}: ") and "plan=rare" in subject for subject in found), list(found)


def test_rounding_passes_against_stored_outputs_and_for_regression(rows):
    stored = {"gate": [{"check": "parity", "source": {"score": "logged"}}]}
    values = {"task": "regression", "gate": [{"check": "parity"}]}

    assert mlgate.gate(lambda rows: rows.x.round(3), stored, rows).verdict == "pass"
    assert mlgate.gate(lambda rows: (1e4 * rows.x).round(), values, rows, lambda rows: 1e4 * rows.x).verdict == "pass"
    assert mlgate.gate(lambda rows: rows.x / 2e4, values, rows, lambda rows: rows.x / 1e4).verdict == "fail"


@pytest.mark.parametrize(
    ("champion", "cause"), [(None, "name the `source`"), (lambda rows: rows.none, "AttributeError")]
)
def test_without_a_source_that_works_it_is_an_error(champion, cause, rows):
    (finding,) = mlgate.gate(source, {"gate": [{"check": "parity"}]}, rows, champion).findings

    assert finding.status == "error"
    assert cause in finding.message


class TestOnnx:
    pytestmark = NEEDS_EXTRAS

    def test_an_int8_export_of_an_image_model_passes(self, tmp_path):
        test = digits()[1]
        export = quantised(exported(network(), test["image"].to_numpy()[:2], tmp_path))
        smaller = {"check": "latency", "of": "size", "max_ratio": 0.4}

        report = mlgate.gate(export, policy(PARITY, smaller), test, champion=network())

        assert report.verdict == "pass"
        assert report.findings[1].value > 0

    def test_an_int8_export_of_a_table_model_passes_and_one_with_two_inputs_exchanged_fails(self, tmp_path):
        import torch

        features, labels = load_breast_cancer(return_X_y=True, as_frame=True)
        features = features.iloc[:, :6].pipe(lambda rows: (rows - rows.mean()) / rows.std()).astype("float32")
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(6, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2))
        optimiser, given = torch.optim.Adam(model.parameters(), 0.02), torch.tensor(features.to_numpy())
        for _ in range(60):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(given), torch.tensor(labels.to_numpy())).backward()
            optimiser.step()

        class Exchanged(torch.nn.Sequential):
            def forward(self, x):
                return super().forward(x[:, [1, 0, 2, 3, 4, 5]])

        def report(module):
            export = quantised(exported(module, features.to_numpy()[:2], tmp_path))
            rules = {"target": "y", "features": list(features), "gate": [PARITY]}
            return mlgate.gate(export, rules, features.assign(y=labels), champion=model)

        faithful, exchanged = report(model), report(Exchanged(model))

        assert (faithful.verdict, exchanged.verdict) == ("pass", "fail")
        assert [finding.status for finding in exchanged.findings[:2]] == ["fail", "fail"]

    def test_named_inputs_are_matched_to_columns_and_labels_to_classes(self):
        """As a classifier that was converted from scikit-learn has them."""
        import onnx

        graph = onnx.parser.parse_model("""
            <ir_version: 9, opset_import: ["": 17, "ai.onnx.ml": 3]>
            model (float[N, 1] a, float[N, 1] b) => (string[N] label, seq(map(string, float)) chances) {
                both = Concat<axis = 1>(a, b)
                label, scores = ai.onnx.ml.LinearClassifier<
                    classlabels_strings = ["churn", "stay"], coefficients = [1.0, -2.0, -1.0, 2.0],
                    intercepts = [0.0, 0.0], post_transform = "LOGISTIC">(both)
                chances = ai.onnx.ml.ZipMap<classlabels_strings = ["churn", "stay"]>(scores)
            }""")
        rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["other", "b", "a"])
        rows["y"] = np.where(rows.a > 0, "churn", "stay")
        rules = {"target": "y", "positive": "churn", "gate": [{"check": "parity", "max_difference": 1e-6}]}

        report = mlgate.gate(graph, rules, rows, champion=lambda rows: 1 / (1 + np.exp(2 * rows.b - rows.a)))

        assert report.verdict == "pass", str(report)
        assert report.findings[0].value == 0


def test_a_season_is_no_source():
    with pytest.raises(mlgate.MlgateError, match="takes no `season`"):
        mlgate.load_policy({"target": "y", "gate": [{"check": "parity", "source": {"season": 7}}]})
