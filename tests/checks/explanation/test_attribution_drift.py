import numpy as np
import pytest

import mlgate
from tests.checks.explanation.simulated import FEATURES, known, truth

POLICY = {"task": "regression", "features": FEATURES, "monitor": [{"check": "attribution_drift"}]}


@pytest.fixture(scope="module")
def reference():
    return mlgate.profile(known(5000), POLICY, model=truth)


def failed(report):
    return [finding.subject for finding in report.findings if finding.status != "pass"]


def test_the_shares_are_those_of_the_true_effects(reference):
    report = mlgate.monitor(known(1000, seed=1), POLICY, reference=reference)

    shares = {finding.subject: finding.details["reference_share"] for finding in report.findings}
    assert shares == pytest.approx({"strong": 0.75, "weak": 0.25, "unused": 0}, abs=0.02)


def test_a_shift_counts_by_how_much_the_model_relies_on_the_feature(reference):
    window = known(2000, seed=1)
    window[["weak", "unused"]] += 0.5

    report = mlgate.monitor(window, POLICY, reference=reference)

    assert failed(report) == ["weak"]
    # It moves the output by 0.5, and the mean size of the attributions is (3 + 1) * sqrt(2 / pi).
    assert report.findings[1].value == pytest.approx(0.5 / (4 * np.sqrt(2 / np.pi)), abs=0.03)
    assert "lowers the output" in report.findings[1].message


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_feature_that_stops_contributing_is_found(reference, value):
    report = mlgate.monitor(known(500, seed=1).assign(strong=value), POLICY, reference=reference)

    assert failed(report) == ["strong"]
    assert report.findings[0].details["window_share"] < 0.05


def test_quiet_windows_raise_nothing_and_a_saved_profile_serves(reference, tmp_path):
    reference.save(tmp_path)
    history = []
    for seed in range(1, 9):
        history.append(mlgate.monitor(known(100, seed), POLICY, reference=tmp_path, history=history))

    assert [failed(report) for report in history] == [[]] * 8


@pytest.mark.parametrize("output", ["score", "prediction"])
def test_categories_and_logged_outputs(output):
    def rows(seed, share):
        rng = np.random.default_rng(seed)
        frame = known(2000, seed).assign(plan=rng.choice(["a", "b"], 2000, p=[share, 1 - share]))
        frame["calls"] = rng.integers(4, size=2000)
        odds = frame.strong + 3 * (frame.plan == "a") + frame.calls - 3
        return frame.assign(**{output: 1 / (1 + np.exp(-odds)) if output == "score" else (odds > 0).astype(int)})

    policy = {"features": ["strong", "plan", "calls"], "monitor": POLICY["monitor"]}

    assert failed(mlgate.monitor(rows(1, 0.9), policy, reference=rows(0, 0.5))) == ["plan"]


def test_a_model_that_no_additive_one_resembles_is_inconclusive():
    reference = mlgate.profile(known(2000), POLICY, model=lambda rows: rows.strong * rows.weak)

    assert mlgate.monitor(known(500, seed=1), POLICY, reference=reference).verdict == "hold"


def test_a_reference_with_no_outputs_is_an_error_that_says_what_to_do():
    (finding,) = mlgate.monitor(known(500, seed=1), POLICY, reference=known(500)).findings

    assert finding.status == "error"
    assert "with the model or its logged outputs" in finding.message
