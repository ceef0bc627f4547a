"""What each family's `cases.py` lists in `CASES`, for the test that runs over every check."""

from collections.abc import Callable
from dataclasses import dataclass

SECRET = "s3cr3t"
"""Part of every id, free text and offending value in a case's rows. No report may hold it."""


def size(scenario, otherwise=None):
    """How many rows the scenario has."""
    return {"empty": 0, "scant": 3}.get(scenario, otherwise)


@dataclass(frozen=True, eq=False)
class Case:
    stage: str
    entry: dict
    """The check as a policy writes it."""
    run: Callable
    """`run(entry, scenario)` gives the Report, where the scenario is "pass", "fail", "scant" or "empty"."""
    extra: bool = False
    """It needs a package that the quick tests do not install."""
    timed: bool = False
    """Its figures are timings, which differ from run to run."""
