"""Checks that a user writes, from a policy file and as classes."""

import polars as pl
import pytest

import mlgate
from mlgate.checks.batch import DataCheck
from mlgate.checks.trial import GateCheck
from mlgate.checks.window import MonitorCheck
from mlgate.errors import PolicyError
from mlgate.measurements import Rule

ROWS = pl.DataFrame({"x": [0.1, 0.2, 0.3, 0.9], "y": [0, 0, 1, 1]})


class Flags(GateCheck):
    most: float

    def measure(self, trial):
        share = trial.candidate.predictions.mean()
        return Rule("flagged", "Some rows are flagged.", holds=share <= self.most, value=share)


class HasRows(DataCheck):
    def measure(self, batch):
        return Rule(None, "There are rows.", holds=True, value=batch.rows)


class YieldsTruth(GateCheck):
    def measure(self, trial):
        yield True


class YieldsTruthInProduction(MonitorCheck):
    def measure(self, window):
        yield True


def gate(check):
    return mlgate.gate(lambda rows: rows.x, mlgate.Policy(target="y", gate=[check]), data=ROWS)


def test_a_class_and_its_import_path_are_the_same_rule():
    built, named = gate(Flags(most=0.2)), gate({"check": f"{__name__}.Flags", "most": 0.2})

    assert (built.findings, built.rules_hash) == (named.findings, named.rules_hash)
    assert [(each.check, each.status, each.value) for each in built.findings] == [("Flags", "fail", 0.25)]


def test_a_data_check_may_return_its_one_measurement():
    assert mlgate.validate(ROWS, mlgate.Policy(data=[HasRows()])).findings[0].value == 4


def test_yielding_something_else_is_an_error_that_says_what_is_due():
    watched = mlgate.monitor(ROWS, mlgate.Policy(monitor=[YieldsTruthInProduction()]))

    for report in (gate(YieldsTruth()), watched):
        assert (report.verdict, report.reason) == ("fail", "`measure` must yield measurements such as Rule, not bool.")


def test_a_package_that_is_not_found_says_where_to_put_it():
    with pytest.raises(PolicyError, match="PYTHONPATH"):
        mlgate.load_policy({"gate": [{"check": "shop_that_is_not_installed.Flags"}]})
