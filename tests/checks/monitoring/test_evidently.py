import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from mlgate.errors import UsageError
from mlgate.workflows.monitoring.drill_down import drill_down
from mlgate.workflows.monitoring.monitor import monitor
from mlgate.workflows.profile import profile
from tests.checks.monitoring.traffic import about, policy, problems, traffic

REFERENCE, WINDOW = traffic(400, seed=1), traffic(300, seed=2, shift=1)


def evidently(reference=REFERENCE, **options):
    return monitor(WINDOW, policy({"check": "evidently", **options}), reference)


def test_a_metric_is_judged_by_the_policys_limit():
    (finding,) = evidently(metric="MeanValue", options={"column": "usage"}, max=0.5).findings

    assert (finding.subject, finding.status) == ("MeanValue(usage)", "fail")
    assert finding.value == pytest.approx(WINDOW["usage"].mean())


def test_a_preset_is_judged_by_its_own_tests():
    report = evidently(metric="DataDriftPreset", options={"columns": ["usage", "age", "plan"], "threshold": 0.001})

    assert problems(report) == ["ValueDrift(usage)"]
    assert about(report, "DriftedColumnsCount").value == pytest.approx(1 / 3)


def test_a_metric_can_use_the_labels():
    (finding,) = evidently(metric="RocAuc", labels=True, min=0.5).findings

    assert finding.value == pytest.approx(roc_auc_score(WINDOW["churn"] == "Yes", WINDOW["score"]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metric": "MeanValeu"}, "the nearest is 'MeanValue'"),
        ({"metric": "os.getcwd"}, "There is no Evidently metric"),
        ({"metric": "MeanValue"}, "does not take these options"),
        ({"metric": "ValueDrift", "options": {"column": "age"}}, "a profile holds no rows"),
    ],
)
def test_what_cannot_run_is_an_error_that_names_the_cause(options, cause):
    (finding,) = evidently(profile(REFERENCE, policy("feature_drift")), **options).findings

    assert finding.status == "error"
    assert cause in finding.message


def test_the_drill_down_page_shows_the_drifted_columns_and_keeps_their_text_as_text():
    rules = policy("feature_drift")
    window = WINDOW.with_columns(plan=pl.lit("</script><b>new"))
    report = monitor(window, rules, REFERENCE)

    page = drill_down(report, window, rules, REFERENCE)

    assert '"column_name": "usage"' in page
    assert '"column_name": "age"' not in page
    assert "b>new" in page
    assert "</script><b>new" not in page
    with pytest.raises(UsageError, match="needs the reference as data"):
        drill_down(report, window, rules, profile(REFERENCE, rules))
