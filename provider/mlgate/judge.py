"""The one place where measurements become findings, and findings a verdict."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import cache
from typing import Any, Literal, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field, field_validator

from mlgate.charts import Chart, Required, read_chart
from mlgate.measurements import (
    Comparison,
    Errored,
    Guard,
    Measurement,
    Rule,
    Scope,
    Search,
    Severity,
    Skipped,
    State,
    Unmeasured,
    Worst,
)
from mlgate.phrases import counted, figure

Status = Literal["pass", "fail", "inconclusive", "error", "skipped"]
Verdict = Literal["pass", "hold", "fail"]
Kind = Literal["rule", "claim", "guard", "search"]

S = TypeVar("S", bound=State)

_PLAIN = frozenset({int, str, bool, type(None)})
_ROOM_FOR_LUCK = (1.96 + 1.28) / 1.96
"""New rows then settle a true figure 90% of the time, which leaves room for the luck in one that was measured."""


class Finding(BaseModel):
    """What one check found about one subject."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    check: str
    subject: str | None = None
    status: Status
    severity: Severity = "block"
    value: int | float | None = None
    interval: tuple[float, float] | None = None
    threshold: int | float | None = None
    n: int | None = None
    message: str
    details: dict[str, Any] = Field(default_factory=dict)
    kind: Kind | None = None
    name: str | None = Field(None, description="The name that the policy gives the check.")
    identity: str = Field("", description="A hash of the check's options, which tells it from others of its type.")

    @field_validator("value", "interval", "threshold", "details", mode="before")
    @classmethod
    def _keep_to_strict_json(cls, given: Any) -> Any:
        plain = _plain(given)
        return None if isinstance(plain, list) and None in plain else plain

    @property
    def is_problem(self) -> bool:
        return self.status in ("fail", "error")

    @property
    def chart(self) -> Chart | None:
        return read_chart(self.check, self.details)

    @property
    def required(self) -> Required | None:
        """For an estimate that is held against a limit. The first release did not store it."""
        stored = self.details.get("required") if self.kind in ("claim", "guard") else None
        return Required(*stored) if isinstance(stored, list) and len(stored) == len(Required._fields) else None

    @property
    def scope(self) -> Scope:
        return Scope(*map(self.details.get, Scope._fields))

    def of_value(self, label: str) -> Finding:
        """As one of the findings of a check with `each`."""
        subject = f"{self.subject} ({label})" if self.subject else label
        message = f"For {label}: {self.message}"
        details = self.details | {"each": label}
        if gist := details.get("gist"):
            details["gist"] = f"For {label}: {gist}"
        return self.model_copy(update={"subject": subject, "message": message, "details": details})

    @property
    def plain_subject(self) -> str | None:
        """The subject without the value that `each` added to it."""
        if (label := self.details.get("each")) is None:
            return self.subject
        return None if self.subject == label else str(self.subject).removesuffix(f" ({label})")

    def state(self, kind: type[S]) -> S | None:
        """What the measurement left for later windows, if it left one of this kind."""
        names, details = _names_in(cast(Any, kind)), self.details
        return kind(**{name: details[name] for name in names}) if details.keys() >= names else None


@cache
def _names_in(kind: Any) -> frozenset[str]:
    return frozenset(each.name for each in fields(kind))


def _plain(value: Any) -> Any:
    """NumPy's values as Python's, and NaN and infinity as None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [item if type(item) in _PLAIN else _plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): item if type(item) in _PLAIN else _plain(item) for key, item in value.items()}
    return value


def judge(
    measurement: Measurement, *, check: str, severity: Severity = "block", name: str | None = None, identity: str = ""
) -> Finding:
    """Decide a measurement's status by its kind."""
    stated = {"check": check, "name": name, "identity": identity, "severity": severity}
    return Finding.model_validate(stated | _decide(measurement))


def _decide(measured: Measurement) -> dict[str, Any]:
    decided = {"message": measured.message, **_decide_by_kind(measured), "subject": measured.subject}
    if measured.blind_spot and decided["status"] != "fail":
        decided = {key: decided.get(key) for key in ("subject", "value", "n")}
        decided |= {"status": "inconclusive", "message": measured.blind_spot}
    if measured.doubt_only_warns and decided["status"] == "inconclusive":
        decided["severity"] = "warn"
    elif measured.severity:
        decided["severity"] = measured.severity
    chart, state = measured.chart and measured.chart.as_details(), measured.state and vars(measured.state)
    scope = {key: value for key, value in measured.scope._asdict().items() if value is not None}
    details = {**measured.details, **scope, **(chart or {}), **(state or {}), **decided.get("details", {})}
    return decided | {"details": details}


def _decide_by_kind(measured: Measurement) -> dict[str, Any]:
    match measured:
        case Rule(holds=holds, value=value, threshold=threshold, n=n, broken_rows=broken):
            status, details = "pass" if holds else "fail", {} if broken is None else {"broken_rows": broken}
            return dict(kind="rule", status=status, value=value, threshold=threshold, n=n, details=details)
        case Comparison(no_interval=str(why), estimate=estimate):
            return dict(status="inconclusive", value=estimate.value, n=estimate.n, message=f"{measured.message} {why}")
        case Comparison():
            return _decide_comparison(measured)
        case Search():
            return _decide_search(measured)
        case Worst():
            return _decide_worst(measured)
        case Unmeasured(value=value, n=n):
            return dict(status="inconclusive", value=value, n=n)
        case Skipped():
            return dict(status="skipped")
        case Errored():
            return dict(status="error")
    raise TypeError(f"A check must yield a kind of measurement, not {type(measured).__name__}.")


def _decide_comparison(measured: Comparison) -> dict[str, Any]:
    estimate, limit = measured.estimate, measured.limit
    if not math.isfinite(estimate.value):
        return dict(status="error", n=estimate.n, message=f"The {measured.quantity} is not defined on these rows.")

    guard = measured if isinstance(measured, Guard) else None
    kind = "guard" if guard and not guard.proof else "claim"
    clears = limit.allows(estimate.value)
    surely_clears = clears and limit.allows(estimate.low) and limit.allows(estimate.high)
    surely_misses = not clears and (limit.is_under(estimate.high) or limit.is_over(estimate.low))

    quantity = f"The {measured.quantity} of {figure(estimate.value)}"
    basis = f" on {_units(estimate.evidence.count, estimate.evidence.name)}" if estimate.evidence else ""
    span = f"({figure(estimate.low)} to {figure(estimate.high)}{basis and ',' + basis})"
    spanned = quantity if estimate.low == estimate.high else f"{quantity} {span}"
    if guard and guard.is_blind and not surely_misses:
        status, conclusion = "inconclusive", f"{spanned} rests on too few rows to judge."
    elif surely_clears:
        status, conclusion = "pass", f"{spanned} is {limit}, as required."
    elif surely_misses or (kind == "claim" and not clears and not measured.outlook):
        status, conclusion = "fail", f"{spanned} should be {limit}."
    elif kind == "guard" and clears:
        status, conclusion = "pass", f"{quantity} is {limit}, though its interval {span} crosses that limit."
    elif guard and guard.without_luck is not None and limit.allows(guard.without_luck):
        left = f"without the luck of picking from so many, it is {figure(guard.without_luck)}"
        status, conclusion = "pass", f"{spanned} should be {limit}; {left}."
    else:
        doubt = f"may be noise{basis}" if clears else f"should be {limit}, but may be noise{basis}"
        status, conclusion = "inconclusive", f"{quantity} {doubt}; {measured.outlook or _what_would_settle(measured)}."

    sentences = measured.message, measured.if_unproven if clears and not surely_clears else "", conclusion
    return dict(
        kind=kind,
        status=status,
        value=estimate.value,
        interval=(estimate.low, estimate.high),
        threshold=limit.nearest_bound(estimate.value),
        n=estimate.n,
        message=" ".join(filter(None, sentences)) if measured.quantity else measured.message,
        details={"required": Required(measured.quantity, *limit.span)},
    )


def _what_would_settle(measured: Comparison) -> str:
    """In rows, or in the units that count. Assumes that an interval narrows with the square root of their number."""
    estimate, evidence = measured.estimate, measured.estimate.evidence
    bound = measured.limit.nearest_bound(estimate.value)
    if bound is None or math.isclose(bound, estimate.value, abs_tol=1e-9):
        return "it lies on the limit, so more rows may not settle it"
    reach = estimate.value - estimate.low if bound < estimate.value else estimate.high - estimate.value
    count, name, reach = (
        (evidence.count, evidence.name, evidence.reach or reach) if evidence else (estimate.n, "row", reach)
    )
    if not math.isfinite(reach):
        return "that is too little to bound it" if evidence else "there are too few rows to bound it"
    # Guenther's correction: two more units make up for Student's t.
    needed = count * max((_ROOM_FOR_LUCK * reach / (bound - estimate.value)) ** 2, 1.1) + (2 if evidence else 0)
    return f"about {_units(math.ceil(float(f'{needed:.2g}')), name)} would settle it"


def _units(count: int, name: str) -> str:
    """The name may be a column's, which can be a plural already."""
    return counted(count, name, name if name.endswith("s") else re.sub(r"(?<=[^aeiou])ys$", "ies", f"{name}s"))


def _decide_search(measured: Search) -> dict[str, Any]:
    if math.isnan(measured.size) or math.isnan(measured.p_value):
        message = f"{measured.subject or 'The effect'} cannot be measured on these rows."
        return dict(status="error", n=measured.n, message=message)
    return dict(
        kind="search",
        status="fail" if measured.stands_out else "inconclusive" if measured.doubt else "pass",
        value=measured.value,
        interval=measured.interval,
        threshold=measured.limit.nearest_bound(measured.size),
        n=measured.n,
        message=(measured.if_found if measured.stands_out else measured.doubt) or measured.message,
        details={"p_value": measured.p_value},
    )


def _decide_worst(measured: Worst) -> dict[str, Any]:
    worst = max(((_decide(each), each) for each in measured.among), key=lambda pair: _gravity(*pair))[0]
    if not measured.withheld:
        return worst | {"message": measured.message + worst["message"]}
    if worst["status"] in ("fail", "error"):
        return dict(kind="rule", status="fail", message=f"{measured.message} At least one surely misses the limit.")
    doubt = dict(status="inconclusive", message=f"{measured.message} That is too little to judge.")
    return doubt | {key: worst[key] for key in worst.keys() & {"severity"}}


def _gravity(decided: Mapping[str, Any], measured: Measurement) -> tuple[bool, bool, bool, float]:
    """Problems, then doubts that block, then other doubts; and within each, how far towards the wrong side."""
    doubtful, value = decided["status"] == "inconclusive", _plain(decided.get("value")) or 0
    has_floor = isinstance(measured, Comparison) and measured.limit.is_under(-math.inf)
    blocks = doubtful and decided.get("severity") != "warn"
    return decided["status"] in ("fail", "error"), blocks, doubtful, -value if has_floor else value


def decide(findings: Iterable[Finding]) -> tuple[Verdict, list[Finding]]:
    """The verdict on a stage, from its blocking findings, and those that stand in the way of a pass."""
    blocking = [finding for finding in findings if finding.severity == "block"]
    if problems := [finding for finding in blocking if finding.is_problem]:
        return "fail", problems
    if doubts := [finding for finding in blocking if finding.status == "inconclusive"]:
        return "hold", doubts
    skipped = [finding for finding in blocking if finding.status == "skipped"]
    if skipped and len(skipped) == len(blocking):
        return "hold", skipped
    unopposed = [finding for finding in skipped if finding.check == "beats_champion"]
    if unopposed and not any(finding.kind == "claim" and finding.status == "pass" for finding in blocking):
        return "hold", unopposed
    return "pass", []
