from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate.judge import Finding
from mlgate.report import DataSummary, Report
from mlgate.report.contents import window_label
from mlgate.workflows.monitoring.monitor import monitor
from mlgate.workflows.validation.validate import validate
from tests.report.samples import MARKUP, TEMPLATE, Page, gated, monitored


@pytest.fixture(scope="module")
def windows():
    return monitored([0, 0.8, 0])


def report_of(*findings):
    return Report(stage="data", findings=findings, rules_hash="0", data=DataSummary(source="x", columns={}, rows=1))


def place(attribute):
    return float(attribute.removesuffix("%"))


def test_the_verdict_comes_first_then_what_blocks_then_warnings_then_the_rest():
    checks = [
        {"check": "row_count", "min": 1, "name": "passes"},
        {"check": "range", "column": "x", "max": 1, "name": "warns", "severity": "warn"},
        {"check": "not_null", "columns": ["x"], "name": "blocks"},
    ]
    report = validate(pl.DataFrame({"x": [1, 2, None]}), {"data": checks})

    text = Page(report.to_html()).text

    order = [f"✕ Fail {report.reason}", "blocks ✕ fail", "warns ! warn", "passes ✓ pass", "What was checked"]
    assert sorted(order, key=text.index) == order


def test_a_gain_is_drawn_to_scale_against_its_threshold():
    report = gated({"check": "beats_champion", "metric": "roc_auc", "by": 0.002})
    (finding,), page = report.findings, Page(report.to_html())

    (limit,), (span,) = page.all("line", "line limit"), page.all("line", "span main")
    (dot,) = page.all("circle", "dot main")

    drawn = [place(each) for each in (limit["x1"], span["x1"], dot["cx"], span["x2"])]
    figures = [0.002, finding.interval[0], finding.value, finding.interval[1]]
    assert np.corrcoef(drawn, figures)[0, 1] == pytest.approx(1)
    assert 0 < min(drawn) < max(drawn) < 100


def test_only_a_drifted_column_is_drawn_against_its_reference(windows):
    (drifted,) = [finding for finding in windows[1].findings if finding.subject == "usage"]

    bars = Page(windows[1].to_html()).all("line", "bar other")

    assert len(bars) == len(drifted.details["chart"]["bins"]) + 1  # One is the legend's.


def test_with_a_history_a_page_draws_each_window_once(windows):
    page = Page(windows[2].to_html(history=[windows[1], windows[0], windows[1]]))

    assert "3 windows, 1 Jan to 3 Jan 2026: 1 failed, 1 warned and 1 passed." in page.text
    assert "Normal range Reference Limit Measured Failed" in page.text


def test_later_windows_are_left_out_of_an_earlier_page(windows):
    assert "Over time" not in windows[0].to_html(history=windows)


def test_a_page_has_no_script_and_refers_to_nothing_outside(windows):
    page = Page(windows[2].to_html(history=windows))

    assert not page.all("script")
    assert [attrs[key] for _, attrs in page.elements for key in ("src", "href") if key in attrs] == ["data:,"]


@pytest.mark.parametrize("name", [MARKUP, TEMPLATE])
def test_a_column_category_or_model_with_markup_for_a_name_shows_as_text(name):
    rules = {"model": name, "monitor": [{"check": "feature_drift", "name": name}]}
    reference, window = (pl.DataFrame({name: [name] * count + ["b"] * (400 - count)}) for count in (100, 300))

    page = Page(monitor(window, rules, reference, window=name).to_html())

    assert f"Monitoring of {name}, window {name}" in page.text
    assert f"{name} 25% 75%" in page.text
    assert not page.all("script")


@pytest.mark.parametrize("columns", [20, 300])
def test_a_page_stays_small_when_every_column_drifts(columns):
    rng = np.random.default_rng(0)
    reference, window = (pl.DataFrame(rng.normal(mean, 1, (300, columns))) for mean in (0, 2))
    report = monitor(window, {"monitor": [{"check": "feature_drift"}]}, reference)

    html = report.to_html()

    assert sum(finding.is_problem for finding in report.findings) == columns
    assert f"column_{columns - 1} has moved up" in html
    assert len(html.encode()) < 400_000


def test_a_page_of_thousands_of_findings_stays_small_and_leaves_out_the_least_urgent():
    def finding(check, shop, status):
        message = f"For shop={shop}: {check} is {status}. {'Here are its figures. ' * 10}"
        return Finding(check=check, subject=str(shop), status=status, message=message)

    passes = [finding(check, shop, "pass") for check in ("metric", "bias") for shop in range(1000)]

    html = report_of(*passes, *(finding("bias", shop, "fail") for shop in range(200))).to_html()

    text = Page(html).text
    assert len(html.encode()) < 400_000
    assert (text.count("bias is fail"), "shop=0: bias is pass" in text) == (1 + 200, True)
    assert f"And {1000 - text.count('metric is pass'):,} more, which are in the report's JSON." in text


@pytest.mark.parametrize(
    "details",
    [
        {"chart": "pie", "reference": "last year", "in_group": [1], "metric": None},
        {"chart": {"bins": ["a", "b"], "reference": [0], "window": [0]}},
        {"reference": 1, "reference_interval": [None, None], "metric": "m", "in_group": 0},
    ],
)
def test_a_users_own_check_is_shown_whatever_its_details(details):
    finding = Finding(check="my.Check", status="fail", message="It broke.", details=details | {"owner": "billing"})

    text = Page(report_of(finding).to_html()).text

    assert "my.Check ✕ fail It broke." in text
    assert "ownerbilling" in text


def test_an_estimate_with_no_interval_on_its_limit_is_drawn():
    finding = Finding(check="metric", kind="claim", status="fail", value=0, threshold=0, message="It is 0.")

    (dot,) = Page(report_of(finding).to_html()).all("circle", "dot main")

    assert place(dot["cx"]) == 50


def test_a_notebook_gets_the_page_in_a_frame(windows):
    (frame,) = Page(windows[0]._repr_html_()).all("iframe")

    assert frame["srcdoc"] == windows[0].to_html()


@pytest.mark.parametrize(
    ("key", "label"),
    [
        ("2026-01-05T00:00:00Z", "2026-01-05"),
        ("2026-01-05T06:30:00Z", "2026-01-05 06:30 UTC"),
        ("2026-01-05T06:30:15Z", "2026-01-05 06:30:15 UTC"),
        ("2026-01-05T06:30:15.250000Z", "2026-01-05 06:30:15 UTC"),
        ("monday.csv", "monday.csv"),
    ],
)
def test_a_window_is_named_without_the_zeros_of_its_time(key, label):
    assert window_label(key) == label


def test_the_reason_does_not_count_a_skipped_check_as_one_that_did_not_pass():
    findings = [
        Finding(check="c", status=status, severity="warn", message="") for status in ("pass", "fail", "skipped")
    ]

    assert report_of(*findings).reason == "1 of 2 findings passed, with 1 warning; 1 more was skipped."


def test_a_refused_batch_tells_each_cause_once_with_like_figures_and_what_to_do():
    checks = [
        {"check": "schema", "columns": {"gone": "int"}},
        {"check": "not_null", "column": "gone"},
        {"check": "range", "column": "gone", "min": 0},
        {"check": "range", "column": "x", "max": 89, "mostly": 0.95},
    ]
    report = validate(pl.DataFrame({"x": range(100)}), {"data": checks})

    page, text = Page(report.to_html()).text, " ".join(report.to_text().split())

    assert [finding.status for finding in report.findings] == ["error"] * 3 + ["fail"]
    assert report.reason.endswith("That also stops not_null and range. (1 more in the report.)")
    for told in (page, text):
        assert told.count("There is no column") == 2  # As the reason, and as a finding.
        assert "in 10 of 100 rows; up to 5 (5%) are allowed" in told
        assert "broken_rows" in told


def test_a_report_says_when_it_was_made_and_keeps_that_when_stored():
    before = datetime.now(UTC)
    report = Report.from_json(report_of().to_json())

    assert before <= report.made <= datetime.now(UTC)
    assert f"Made on {report.made:%Y-%m-%d %H:%M} UTC" in Page(report.to_html()).text


def test_a_pass_leads_with_its_warning_and_tells_one_cause_of_skipping_once():
    rows = {"y": [0, 1] * 50, "score": [0.2, 0.9] * 50}
    checks = [{"check": "beats_champion", "metric": name} for name in ("roc_auc", "brier")]
    checks += [{"check": "metric", "metric": "accuracy", "min": 0.5}]
    checks += [{"check": "metric", "metric": "brier", "max": 0.01, "severity": "warn"}]

    report = mlgate.gate(mlgate.Scored(), {"target": "y", "gate": checks}, pl.DataFrame(rows))
    page = report.to_html()

    assert (report.verdict, "Pass, with 1 warning" in page, 'class="verdict pass"' in page) == ("pass", True, False)
    assert (page.count("There is no champion yet."), "2 skipped" in page) == (1, True)
