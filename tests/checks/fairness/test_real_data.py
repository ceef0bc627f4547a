import polars as pl
import pytest
from fairlearn import metrics
from sklearn.metrics import accuracy_score, precision_score

from mlgate.models import Scored
from mlgate.workflows.gate.gate import gate
from tests.checks.adult import NUMBERS, POLICY, boosted, read_adult
from tests.checks.fairness.people import by_subject


@pytest.mark.parametrize(
    ("metric", "black", "white", "worse_off"),
    [("false_positive_rate", 44.85, 23.45, "African-American"), ("false_negative_rate", 27.99, 47.72, "Caucasian")],
)
def test_compas_gives_propublicas_rates_and_fails_on_their_gap(real_data, metric, black, white, worse_off):
    rows = pl.read_csv(real_data / "compas.csv").with_columns(prediction=pl.col("score_text") != "Low")
    policy = {
        "target": "two_year_recid",
        "gate": [{"check": "fairness", "by": "race", "metric": metric, "max_gap": 0.1}],
    }

    findings = by_subject(gate(Scored(), policy, rows))

    rates = [round(100 * findings[f"race={race}"].details["in_group"], 2) for race in ("African-American", "Caucasian")]
    assert rates == [black, white]
    assert findings[f"race={worse_off}"].status == "fail"


@pytest.fixture(scope="module")
def adult(real_data):
    rows = read_adult(real_data, "test")
    return rows.assign(prediction=boosted(real_data, NUMBERS).predict(rows[NUMBERS]))


@pytest.mark.parametrize(
    ("metric", "theirs"),
    [
        ("selection_rate", metrics.selection_rate),
        ("true_positive_rate", metrics.true_positive_rate),
        ("false_positive_rate", metrics.false_positive_rate),
        ("false_negative_rate", metrics.false_negative_rate),
        ("precision", precision_score),
        ("accuracy", accuracy_score),
    ],
)
@pytest.mark.parametrize("weight", [None, "fnlwgt"])
def test_group_figures_equal_fairlearns_on_adult(adult, metric, theirs, weight):
    frame = metrics.MetricFrame(
        metrics=theirs,
        y_true=(adult.income == ">50K") * 1,
        y_pred=(adult.prediction == ">50K") * 1,
        sensitive_features=adult[["sex", "race"]],
        sample_params={"sample_weight": adult[weight]} if weight else None,
    )
    entry = {"check": "fairness", "by": ["sex", "race"], "metric": metric, "max_gap": 0.1}

    findings = by_subject(gate(Scored(), {**POLICY, "weight": weight, "gate": [entry]}, adult))

    for (sex, race), expected in frame.by_group.items():
        assert findings[f"sex={sex} & race={race}"].details["in_group"] == pytest.approx(expected)


def test_the_worst_gap_in_odds_is_fairlearns_equalized_odds_difference(adult):
    entry = {"check": "fairness", "by": "sex", "metric": "equalised_odds", "max_gap": 0.01}
    expected = metrics.equalized_odds_difference(
        adult.income == ">50K", adult.prediction == ">50K", sensitive_features=adult.sex
    )

    findings = gate(Scored(), {**POLICY, "gate": [entry]}, adult).findings

    assert max(each.value for each in findings) == pytest.approx(expected)
