"""`each: COLUMN` runs a check once for each value, as if its `where` named that value.

One failure fails the check, so the values share its chance of a false one (Bonferroni). A pass needs all of them to
pass, which luck makes no likelier than for one (Berger 1982), so a Claim is proven at its own confidence.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from mlgate.checks.base import Check
from mlgate.identifiers import masked
from mlgate.judge import Finding, judge
from mlgate.measurements import Comparison, Measurement, Worst
from mlgate.tables.splitting import EachValue
from mlgate.workflows.running import require_measurement, run_checks

C = TypeVar("C", bound=Check)
R = TypeVar("R")
Values = Collection[EachValue]


def run_each(
    check: Check,
    split: Callable[[str], Mapping[EachValue, R]],
    run: Callable[[EachValue, R, Values], Iterable[Finding]],
) -> Sequence[Finding]:
    """`split` gives the rows of each value of a column. `run` takes a value, its rows, and all the values."""
    try:
        parts = split(str(check.each))
    except Exception as error:
        return run_checks([check], partial(_fail, error))
    return [found.of_value(value.label) for value, rows in parts.items() for found in run(value, rows, parts.keys())]


def segment_name(check: Check) -> str:
    """That of the profile's segment which holds one of its own for each value, by their labels."""
    return str(masked(f"each {check.each} of {check.where or 'all rows'}"))


def _fail(error: Exception, _: Check) -> Iterable[Measurement]:
    raise error


def corrected(check: C, values: int, measure: Callable[[C], Iterable[Measurement]]) -> Iterator[Measurement]:
    """What a check with a `confidence` measures on one of so many values."""
    options: Any = check
    if values == 1 or not hasattr(check, "confidence"):
        yield from measure(check)
        return
    wary = check.model_copy(update={"confidence": 1 - (1 - options.confidence) / values})
    if check.kind != "claim" and getattr(check, "require", None) != "proof":
        yield from measure(wary)
        return
    again: dict[str | None, Measurement] = {}
    for measured in map(require_measurement, measure(check)):
        if isinstance(measured, Comparison | Worst) and judge(measured, check=check.check).status == "fail":
            again = again or {each.subject: each for each in measure(wary)}
            measured = _unless_by_luck(again.get(measured.subject, measured), values)
        yield measured


def _unless_by_luck(measured: Measurement, values: int) -> Measurement:
    """Some of many estimates will miss, so one fails only if its whole interval does."""
    if isinstance(measured, Worst):
        return replace(measured, among=[_unless_by_luck(each, values) for each in measured.among])
    if isinstance(measured, Comparison) and not measured.outlook:
        return replace(measured, outlook=f"of {values:,} values, one may miss by luck")
    return measured
