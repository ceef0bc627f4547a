from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate.demo.customers import make_customers
from mlgate.registry import digest
from mlgate.registry.actor import Actor
from mlgate.registry.digest import read_figures, refresh_digest
from mlgate.registry.runs import find_runs
from mlgate.registry.timeline import Timeline
from mlgate.report.history import Figures
from mlgate.workflows.histories import Histories
from mlgate.workflows.windows import name_window
from tests.report.samples import monitored
from tests.workflows.monitoring.production import Production


@pytest.fixture(scope="module")
def reports():
    return monitored([0, 1])


@pytest.fixture(autouse=True)
def small_digests(monkeypatch):
    monkeypatch.setattr(digest, "REFRESH_EVERY", 3)
    monkeypatch.setattr(digest, "_OVERLAP", 2)
    monkeypatch.setattr("mlgate.workflows.monitoring.recorded.REFRESH_EVERY", 3)


def record(registry, report, number, run_id=None):
    placed = report.model_copy(update={"window": name_window(number), "model": "churn"})
    return Timeline(registry, "churn").record(placed, Actor(), run_id, labels_due=None, tags={"champion": "1"})


def tones(registry, most_runs=100):
    figures, is_whole = read_figures(registry, "churn", most_runs=most_runs)
    return [each.tone for each in sorted(figures.windows, key=lambda each: each.position)], is_whole


def test_a_reader_needs_only_the_runs_since_the_digest_and_sees_what_was_judged_again(registry, reports):
    good, bad = reports
    runs = [record(registry, good, number) for number in range(6)]
    assert tones(registry, most_runs=4) == (["pass"] * 4, False)

    refresh_digest(registry, "churn", Actor())
    record(registry, good, 6)
    record(registry, bad, 0, runs[0])

    assert tones(registry, most_runs=4) == (["fail", *["pass"] * 6], True)


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:99])])
def test_a_digest_that_is_lost_or_damaged_loses_no_window_and_is_made_again(registry, reports, damage):
    for number in range(4):
        record(registry, reports[0], number)
    refresh_digest(registry, "churn", Actor())
    (run,) = find_runs(registry, {"kind": "digest"})
    damage(Path(urlsplit(run.info.artifact_uri).path, "figures.json.gz"))

    assert tones(registry) == (["pass"] * 4, True)
    refresh_digest(registry, "churn", Actor())
    assert tones(registry, most_runs=2) == (["pass"] * 4, True)


def test_a_window_of_the_first_release_is_drawn_from_its_metrics(registry, reports):
    run_id = record(registry, reports[1], 0)
    registry.tracking.delete_tag(run_id, "mlgate.figures.0")
    values = {finding.subject: finding.value for finding in reports[1].findings}

    (window,) = read_figures(registry, "churn", most_runs=10).figures.windows

    assert (window.tone, window.rows, window.champion) == ("fail", 600, 1)
    assert window.metrics["roc_auc"].realised == pytest.approx(values["roc_auc"], abs=1e-5)
    assert window.columns["usage"].shift == pytest.approx(values["usage"], abs=1e-5)


def test_a_wide_window_comes_back_whole_and_so_does_a_narrow_one_stored_over_it(registry, reports):
    rng = np.random.default_rng(0)
    reference, rows = (pl.DataFrame(rng.normal(size=(300, 60))) for _ in range(2))
    wide, run_id = mlgate.monitor(rows, {"monitor": [{"check": "feature_drift"}]}, reference), None

    for report in (wide, reports[0]):
        run_id, expected = record(registry, report, 0, run_id), Figures.of([report])
        found = read_figures(registry, "churn", most_runs=1).figures

        assert (found.windows[0].columns, found.bins) == (expected.windows[0].columns, expected.bins)
    assert "mlgate.figures.1" in registry.tracking.get_run(run_id).data.tags


def test_monitoring_keeps_the_digest_and_each_time_that_an_alert_was_open(registry, tmp_path):
    production = Production(registry, tmp_path, monitor=[{"check": "feature_drift"}])
    for number in (1, 2, 3, 4):
        rows = make_customers(1200, seed=10 + number)
        production.run(number, rows if number % 2 else rows.assign(support_calls=0))

    episodes = Histories(registry, "churn").of("main").episodes

    assert tones(registry, most_runs=2) == (["pass", "fail", "pass", "fail"], True)
    assert [(each.since[:10], each.until and each.until[:10]) for each in episodes] == [
        ("2026-03-02", "2026-03-03"),
        ("2026-03-04", None),
    ]
