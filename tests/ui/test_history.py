from itertools import combinations

import polars as pl
import pytest

import mlgate
from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.timeline import Timeline
from mlgate.workflows.monitoring.alerts import Evidence
from mlgate_ui.app import app
from tests.checks.monitoring.traffic import policy, traffic
from tests.registry.project import Project, task
from tests.report.samples import MARKUP, Page
from tests.ui.unguarded import client_of

SITE, MODEL_PAGE = "http://127.0.0.1", "/mlgate/model?name=churn"
COLUMN = f"{MARKUP} & a/b?"


@pytest.fixture(scope="module")
def reports():
    """Ten days. On the seventh, a column is lost."""
    rules = policy("volume", "feature_drift", {"check": "performance", "metric": "roc_auc"}, model="churn")
    days = [traffic(400, seed=day + 1, day=day) for day in range(10)]
    days[6] = days[6].with_columns(age=pl.lit(None, pl.Float64))
    reference, rows = (each.rename({"age": COLUMN}) for each in (traffic(3000, 0, day=-7, days=7), pl.concat(days)))
    return list(mlgate.replay(rows, rules, reference))


@pytest.fixture
def visitor(registry, reports):
    """The main timeline is the DAG `release`'s. The DAG `other` has one window on a timeline of its own."""
    Project.start(registry).release(task())
    for report in reports:
        run_id = Timeline(registry, "churn").record(report, task(), labels_due=None, tags={"champion": "1"})
        evidence = Evidence(report=report, checks=(), now=report.window.end, run_id=run_id, actor=task())
        ProblemStore(registry, "churn", "main").change(evidence.apply)
    other = task().model_copy(update={"dag_id": "other"})
    Timeline(registry, "churn", "weekly").record(reports[0], other, labels_due=None, tags={"champion": "1"})
    yield lambda *dag_ids: client_of(lambda: registry, dag_ids)
    app.dependency_overrides = {}


def test_a_user_sees_the_timelines_of_their_own_dags_only(visitor):
    both, other = (Page(visitor(*dags).get(MODEL_PAGE).text).text for dags in (["release", "other"], ["other"]))

    assert ("Timeline main weekly" in both, "10 windows" in both, "broken data" in both) == (True, True, True)
    assert ("Timeline" in other, "1 window, 5 Jan 2026" in other, "broken data" in other) == (False, True, False)
    assert visitor("other").get("/mlgate/column?name=churn&column=usage&timeline=main").status_code == 404


@pytest.mark.slow
def test_on_a_phone_the_map_leads_to_a_column_and_its_chart_to_that_days_report(visitor):
    from playwright.sync_api import expect

    from tests.stack.browser import browser_at

    def serve(route):
        answer = visitor("release").get(route.request.url.removeprefix(SITE))
        route.fulfill(status=answer.status_code, headers=dict(answer.headers), body=answer.content)

    def overlap(one, other):
        sides = [("left", "right"), ("top", "bottom")]
        return all(one[low] + 1 < other[high] and other[low] + 1 < one[high] for low, high in sides)

    def assert_readable():
        words = "figure => [...figure.querySelectorAll('.ticks span, .axis, .lane-name, .key, strong')]"
        for figure in page.locator("figure").all():
            boxes = figure.evaluate(f"{words}.map(each => each.getBoundingClientRect().toJSON())")
            assert not any(overlap(*two) for two in combinations(boxes, 2)), figure.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    with browser_at(SITE) as (page, complaints):
        page.route(f"{SITE}/**", serve)
        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(MODEL_PAGE)
        assert_readable()

        page.locator(".lane-name", has_text=COLUMN).locator("+ .lane").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(f"{COLUMN} over time")
        assert_readable()

        chart = page.locator(".area").first
        chart.click(position={"x": 0.65 * chart.bounding_box()["width"], "y": 50})
        expect(page.get_by_role("heading", level=1)).to_contain_text("2026-01-11/2026-01-12")
        expect(page.locator(".verdict")).to_contain_text(f"{COLUMN} is missing in 100% of rows")
    assert complaints == []
