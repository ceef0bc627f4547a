import polars as pl
import pytest
from sklearn.metrics import brier_score_loss

from tests.workflows.rollout.live import day, policy, roll

EACH_PLAN = policy({"check": "beats_champion", "metric": "brier", "each": "plan"})


def test_each_value_is_judged_on_all_its_rows_so_far_even_if_a_window_lacks_it():
    days = [day(0, old=1).filter(plan="plus"), day(1, old=1), day(2, old=1).filter(plan="basic")]

    findings = roll(days, EACH_PLAN)[-1].findings

    for plan, found in zip(["basic", "plus"], findings, strict=True):
        rows = pl.concat(days).filter(plan=plan)
        gain = brier_score_loss(rows["y"], rows["old"]) - brier_score_loss(rows["y"], rows["new"])
        assert (found.subject, found.n) == (f"brier (plan={plan})", len(rows))
        assert found.value == pytest.approx(gain, abs=1e-4)


def test_a_candidate_that_harms_one_value_is_withdrawn():
    wrong_for_plus = pl.when(plan="plus").then(1 - pl.col("new")).otherwise("new")
    days = [day(number, 1000, new=0, old=3).with_columns(new=wrong_for_plus) for number in range(7)]

    report = roll(days, EACH_PLAN)[-1]

    assert [each.subject for each in report.findings if each.status == "fail"] == ["brier (plan=plus)"]
