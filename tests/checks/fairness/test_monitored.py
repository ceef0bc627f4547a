import numpy as np
import polars as pl
import pytest

from mlgate.report import Report
from mlgate.workflows.monitoring.monitor import monitor
from mlgate.workflows.profile import profile
from tests.checks.fairness.people import exactly, gated, selected

REFERENCE = exactly(a=(100, 50, 50, 300), b=(100, 50, 50, 300))


def watched(windows, **options):
    policy = {"target": "y", "monitor": [{"check": "fairness", "by": "group", **options}]}
    reference, history = profile(REFERENCE, policy), []
    for rows in windows:
        history.append(Report.from_json(monitor(rows, policy, reference, history=history).to_json()))
    return history


def verdicts(windows, **options):
    return [report.verdict for report in watched(windows, **options)]


@pytest.mark.parametrize("metric", ["selection_rate", "equalised_odds", "precision", "accuracy"])
def test_one_window_has_the_gates_figures_and_wider_intervals(metric):
    rows, entry = exactly(a=(900, 100, 100, 900), b=(500, 500, 200, 800)), dict(metric=metric, max_gap=0.05)

    here = watched([rows], **entry)[0].findings[1]
    there = gated(rows, {"check": "fairness", "by": "group", **entry}).findings[1]

    assert (here.subject, here.value, here.status) == (there.subject, there.value, "fail")
    assert here.interval[0] < there.interval[0]


def test_a_fair_model_raises_no_alert():
    rng = np.random.default_rng(0)

    assert "fail" not in verdicts(selected(rng, [300, 120, 10], [0.3] * 3) for _ in range(40))


def test_a_disparity_too_slight_for_one_window_adds_up():
    reports = watched(exactly(a=(60 + day, 0, 0, 140 - day), b=(33, 0, 0, 167)) for day in range(8))

    assert [reports[0].verdict, reports[-1].verdict] == ["hold", "fail"]
    assert (reports[-1].findings[1].details["windows"], reports[-1].findings[1].n) == (8, 1600)


def test_a_batch_that_is_read_again_does_not_add_up():
    last = watched([exactly(a=(60, 0, 0, 140), b=(33, 0, 0, 167))] * 8)[-1]

    assert (last.verdict, last.findings[1].n) == ("hold", 200)


def test_a_sudden_disparity_shows_at_once_and_so_does_its_end():
    selections = enumerate([300] * 6 + [120] * 2 + [300])
    days = [exactly(a=(300, 0, 0, 700 + day), b=(hits, 0, 0, 1000 - hits)) for day, hits in selections]

    assert verdicts(days) == ["pass"] * 6 + ["fail"] * 2 + ["pass"]


def test_selection_is_judged_before_labels_come_and_error_rates_wait():
    unlabelled = exactly(a=(300, 0, 0, 700), b=(100, 0, 0, 900)).drop("y")

    assert verdicts([unlabelled]) == ["fail"]
    assert watched([unlabelled], metric="precision", max_gap=0.1)[0].findings[0].status == "skipped"


def test_a_prediction_that_is_no_class_is_an_error():
    (finding,) = watched([REFERENCE.with_columns(pl.col("prediction") * 7)])[0].findings

    assert (finding.status, finding.message) == ("error", "prediction has other values than the reference's 0 and 1.")


def test_a_number_needs_bands_so_that_groups_stay_the_same():
    rows = REFERENCE.with_row_index("age")

    assert "`bands: {age: [...]}`" in watched([rows], by="age")[0].reason
    assert [each.subject for each in watched([rows], by="age", bands={"age": [500]})[0].findings] == [
        "age<500",
        "age>=500",
    ]


def test_a_group_of_one_is_not_named_in_any_window():
    reports = watched([exactly(a=(300, 0, 0, 700), b=(300, 0, 0, 700), someone=(1, 0, 0, 0))] * 6)

    assert [report.findings[-1].subject for report in reports] == ["group=(withheld)"] * 6
    assert "someone" not in "".join(report.to_json() for report in reports)


@pytest.mark.parametrize(
    ("role", "values", "said"),
    [
        ("weight", [1, None], "missing or negative"),
        ("weight", [1, -1], "missing or negative"),
        ("cluster", [1, None], "missing"),
    ],
)
def test_rows_without_a_weight_or_a_cluster_are_an_error_as_at_the_gate(role, values, said):
    policy = {"target": "y", role: "unit", "monitor": [{"check": "fairness", "by": "group"}]}
    reference = profile(REFERENCE.with_row_index("unit", 1), policy)

    (found,) = monitor(REFERENCE.with_columns(unit=pl.Series(values * 500)), policy, reference).findings

    assert (found.status, f"is {said} in 500 rows" in found.message) == ("error", True)
