import shutil

import polars as pl
import pytest

from mlgate.errors import MissingError, UsageError
from mlgate.judge import Finding
from mlgate.registry.actor import Actor
from mlgate.registry.runs import (
    describe_report,
    find_reports,
    load_profile,
    load_report,
    save_profile,
    save_report,
    start_run,
)
from mlgate.report import DataSummary, Report
from mlgate.workflows.profile import profile


def report(model="churn", status="pass"):
    findings = [Finding(check="row_count", status=status, message="Größe.")]
    data = DataSummary(source="batch.csv", columns={"a": "int"}, rows=3)
    return Report(stage="data", model=model, findings=findings, rules_hash="abc", data=data)


def test_a_report_comes_back_with_who_made_it(registry):
    actor = Actor(user="ada", authenticated=True, dag_id="daily", run_id="manual__1", task_id="check", map_index=0)
    run_id = save_report(registry, saved := report(), actor)

    assert load_report(registry, run_id) == saved
    assert describe_report(registry, run_id).actor == actor
    assert [found.run_id for found in find_reports(registry, key=actor.key)] == [run_id]


def test_a_report_saved_over_another_keeps_its_run(registry):
    run_id = save_report(registry, report(), Actor(), metrics={"position": 1})
    save_report(registry, report(status="fail"), Actor(), run_id=run_id)

    [found] = find_reports(registry)
    assert (found.run_id, found.verdict, found.metrics) == (run_id, "fail", {"position": 1})
    assert load_report(registry, run_id).verdict == "fail"


def test_a_search_treats_names_as_text_and_finds_only_whole_reports(registry):
    odd = """x' and tags.a != "y"""
    assert find_reports(registry) == []
    saved = [save_report(registry, report(model), Actor(dag_id=model)) for model in (odd, "a", "a", "b")]
    unfinished = start_run(registry, "cut short", {"kind": "ledger", "model": "a"}).run_id

    assert [found.run_id for found in find_reports(registry, model=odd)] == saved[:1]
    assert [found.run_id for found in find_reports(registry, dag_id="a", limit=1)] == [saved[2]]
    assert find_reports(registry, stage="gate") == []
    with pytest.raises(UsageError, match="not a report"):
        describe_report(registry, unfinished)


@pytest.mark.parametrize("loss", ["run", "folder", "file", b"", b"\xff{", b'{"format": 1, "findings": 3}'])
def test_a_record_that_is_gone_or_damaged_is_missing_and_its_run_is_named(registry, tmp_path, loss):
    built = profile(pl.DataFrame({"a": range(50)}), {"monitor": [{"check": "feature_drift"}]})
    stored = {
        load_report: save_report(registry, report(), Actor()),
        load_profile: save_profile(registry, built, Actor(), model="churn", version=1),
    }
    for load, run_id in stored.items():
        [file] = tmp_path.glob(f"**/{run_id}/**/*.json")
        if loss == "run":
            registry.tracking._hard_delete_run(run_id)
        elif loss == "folder":
            shutil.rmtree(file.parent)
        elif loss == "file":
            file.unlink()
        else:
            file.write_bytes(loss)

        with pytest.raises(MissingError, match=run_id):
            load(registry, run_id)
