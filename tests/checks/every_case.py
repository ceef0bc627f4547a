"""The cases of all families, for the tests that run over every check."""

from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

CASES = [
    case
    for path in sorted(Path(__file__).parent.glob("*/cases*.py"))
    for case in import_module(f"tests.checks.{path.parent.name}.{path.stem}").CASES
]
every_case = pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[pytest.mark.slow, pytest.mark.extras] if case.extra else ()) for case in CASES],
    ids=lambda case: f"{case.stage}-{case.entry['check']}",
)


@cache
def report_of(case, scenario):
    return case.run(case.entry, scenario)
