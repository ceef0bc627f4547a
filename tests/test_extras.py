import json

import polars as pl
import pytest

import mlgate
from mlgate.checks.trial import GateCheck
from mlgate.extras import import_extra


class NeedsALibrary(GateCheck):
    def measure(self, trial):
        yield import_extra("a_library_that_nobody_has", "explain")


def test_an_installed_module_is_returned():
    assert import_extra("json", "explain") is json


def test_a_missing_one_stops_a_run_with_the_install_command():
    with pytest.raises(mlgate.MlgateError, match=r'needs a_library_that_nobody_has.*pip install "\.\[explain\]"'):
        import_extra("a_library_that_nobody_has", "explain")


def test_in_a_gate_it_is_an_error_finding():
    policy = {"gate": [NeedsALibrary(check="needs_a_library")]}
    (finding,) = mlgate.gate(lambda rows: rows.x, policy, data=pl.DataFrame({"x": [0.1, 0.9]})).findings

    assert finding.status == "error"
    assert 'pip install ".[explain]"' in finding.message
