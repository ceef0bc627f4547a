"""What holds for every check, whatever it measures."""

import io

from ruamel.yaml import YAML

import mlgate
from mlgate.checks.base import Check
from mlgate.policy.catalogue import STAGES, built_in_checks
from tests.checks.case import SECRET
from tests.checks.every_case import CASES, every_case, report_of


def statuses(report, case):
    return {finding.status for finding in report.findings if finding.check == case.entry["check"]}


def test_every_check_has_a_case_and_is_documented():
    checks = {(cls.stage, name): cls for stage in STAGES for name, cls in built_in_checks(stage).items()}

    assert {(case.stage, case.entry["check"]) for case in CASES} == set(checks)
    assert [name for name, cls in checks.items() if not (cls.__doc__ and cls.kind)] == []


@every_case
def test_it_round_trips_through_yaml(case, tmp_path):
    policy = mlgate.load_policy({case.stage: [case.entry]})
    written = io.StringIO()
    YAML().dump(policy.model_dump(mode="json", exclude_defaults=True), written)
    (tmp_path / "policy.yaml").write_text(written.getvalue())

    assert mlgate.load_policy(tmp_path / "policy.yaml").rules_hash(case.stage) == policy.rules_hash(case.stage)


@every_case
def test_it_can_pass(case):
    assert statuses(report_of(case, "pass"), case) == {"pass"}


@every_case
def test_it_can_fail_the_same_way_twice_and_shows_no_row(case):
    first, second = report_of(case, "fail"), case.run(case.entry, "fail")

    assert "fail" in statuses(first, case)
    assert case.timed or first.findings == second.findings
    assert SECRET not in first.to_json()
    assert mlgate.Report.from_json(first.to_json()) == first


def crashes(report):
    return [finding.message for finding in report.findings if "The check raised" in finding.message]


@every_case
def test_no_rows_is_never_a_pass_and_three_are_never_a_crash(case):
    empty, scant = (report_of(case, scenario) for scenario in ("empty", "scant"))

    assert empty.verdict != "pass"
    assert crashes(empty) + crashes(scant) == []


@every_case
def test_three_rows_prove_nothing_that_needs_an_interval_or_a_test(case):
    passed = [finding for finding in report_of(case, "scant").findings if finding.status == "pass"]

    assert [finding.message for finding in passed if finding.kind != "rule" and finding.n <= 3] == []


@every_case
def test_three_rows_reach_the_check_so_that_a_broken_one_is_noticed(case, monkeypatch):
    def broken(*_):
        raise ZeroDivisionError

    built_in_checks(case.stage)  # Their files are imported on demand.
    family = [Check]
    for cls in family:
        family += cls.__subclasses__()
    for cls in {cls for cls in family if "measure" in vars(cls)}:
        monkeypatch.setattr(cls, "measure", broken)

    assert crashes(case.run(case.entry, "scant"))
