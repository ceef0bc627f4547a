"""Candidate beside champion. The expected figures are scikit-learn's, or counted here."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score

import mlgate
from mlgate.models import Scored
from mlgate.report.beside import pairs
from mlgate.report.outline import outline
from tests.checks.monitoring.traffic import traffic
from tests.report.samples import Page

ROWS = traffic(4000, seed=1).with_columns(
    side=pl.when(pl.col("usage") > 0).then(pl.lit("high")).otherwise(pl.lit("low"))
)
ROWS = ROWS.with_columns(old=pl.col("score") ** 2, y=pl.col("churn") == "Yes")
CHECKS = [
    {"check": "beats_champion", "metric": "roc_auc"},
    {"check": "metric", "metric": "roc_auc", "min": 0.6},
    {"check": "metric", "metric": "recall", "min": 0.99},
    {"check": "calibration"},
    {"check": "bias", "max": 0.1},
    {"check": "fairness", "by": ["side", "plan"]},
    {"check": "slices", "metric": "accuracy", "max_drop": 0.5, "search": False, "slices": {"pro": {"plan": "pro"}}},
]
POLICY = {"target": "churn", "positive": "Yes", "gate": CHECKS}


@pytest.fixture(scope="module")
def report():
    return mlgate.Report.from_json(mlgate.gate(Scored(score="score"), POLICY, ROWS, Scored(score="old")).to_json())


def charts(report):
    blocks = [block for blocks in outline(report).values() for block in blocks]
    drawn = [chart for block in blocks for chart in (*block.charts, *(item.chart for item in block.items)) if chart]
    return {chart.title: chart for chart in drawn}


def of_both(figure, rows=ROWS):
    return pytest.approx([figure(rows["y"].to_numpy(), rows[name].to_numpy()) for name in ("score", "old")])


def flagged(side, name="score"):
    return (ROWS.filter(side=side)[name] >= 0.5).mean()


def test_each_figure_is_given_once_for_both_models(report):
    table = {pair.label: [pair.candidate, pair.champion] for pair in pairs(report.findings)}

    assert [pair.label for pair in pairs(report.findings)].count("ROC AUC") == 1
    assert table["ROC AUC"] == of_both(roc_auc_score)
    assert table["Recall"] == of_both(lambda y, score: recall_score(y, score >= 0.5))
    assert table["Bias"] == of_both(lambda y, score: score.mean() - y.mean())
    assert table["Accuracy for pro"] == of_both(lambda y, s: accuracy_score(y, s >= 0.5), ROWS.filter(plan="pro"))
    ratios = [flagged("low", name) / flagged("high", name) for name in ("score", "old")]
    assert table["Fairness to side=low: the ratio in selection rate"] == pytest.approx(ratios)
    assert "Robustness to noisy inputs: no robustness check was run." in Page(report.to_html()).text


def test_each_comparison_of_groups_has_its_own_chart_with_its_limit(report):
    by_group = {title: chart for title, chart in charts(report).items() if "selection rate" in title}
    by_side = by_group["The selection rate by side, with intervals"]

    assert sorted(len(chart.rows) for chart in by_group.values()) == [2, 3, 6]
    assert [mark.value for row in by_side.rows for mark in row.marks] == pytest.approx(
        [flagged(side, name) for side in ("high", "low") for name in ("score", "old")]
    )
    assert [(limit.value, limit.refused) for limit in by_side.limits] == [
        (pytest.approx(0.8 * flagged("high")), "under")
    ]


def test_calibration_is_drawn_as_both_models_rates_against_their_scores(report):
    lines = {line.name: line.points for line in charts(report)["Do the probabilities come true?"].layers}

    for whose, name in (("Candidate", "score"), ("Champion", "old")):
        rates, scores = calibration_curve(ROWS["y"], ROWS[name], n_bins=10, strategy="quantile")
        assert np.array(lines[whose]) == pytest.approx(np.column_stack([scores, rates]))


def test_a_champion_that_cannot_score_changes_no_check_that_does_not_compare():
    rules = POLICY | {"gate": CHECKS[1:]}

    alone, beside = (mlgate.gate(Scored(score="score"), rules, ROWS, each) for each in (None, lambda rows: 1 / 0))

    assert beside.findings == alone.findings


def test_a_sweep_is_drawn_with_the_rows_that_go_the_wrong_way():
    rows = pl.DataFrame({"x": [0, 1, 2] * 20, "odd": [0] * 45 + [1] * 15, "y": 0.5})
    check = {"check": "direction", "sweep": {"column": "x"}, "expect": "never_down", "max_share": 0.1}
    rules = {"task": "regression", "target": "y", "gate": [check]}

    drawn = charts(mlgate.gate(lambda rows: rows.x * (1 - 2 * rows.odd), rules, rows))

    share, response = drawn.values()
    assert [line.points for line in response.layers] == [[(0, 0), (1, 0.5), (2, 1)], [(0, 0), (1, -1), (2, -2)]]
    assert (share.rows[0].marks[0].value, share.limits[0].value) == (0.25, 0.1)


@pytest.mark.slow
def test_on_a_phone_no_words_of_a_chart_run_together_and_on_paper_nothing_is_folded(report):
    from tests.stack.browser import browser_at

    def overlap(one, other):
        return all(
            one[low] + 1 < other[high] and other[low] + 1 < one[high]
            for low, high in [("left", "right"), ("top", "bottom")]
        )

    with browser_at("http://127.0.0.1") as (page, complaints):
        page.set_viewport_size({"width": 360, "height": 700})
        page.set_content(report.to_html())
        words = "figure => [...figure.querySelectorAll('.ticks span, .axis, .label, .value, .key, strong')]"
        for figure in page.locator("figure").all():
            boxes = figure.evaluate(f"{words}.map(each => each.getBoundingClientRect().toJSON())")
            assert not any(overlap(*two) for two in combinations(boxes, 2)), figure.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        folded = page.locator(".more li").first
        assert not folded.is_visible()
        page.emulate_media(media="print")
        assert folded.evaluate("item => item.checkVisibility()")
    assert complaints == []
