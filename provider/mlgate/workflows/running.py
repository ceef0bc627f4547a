"""Run checks so that none can vanish, and none can take the others down."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Callable, Iterable
from typing import TypeVar

from mlgate.checks.base import Check
from mlgate.column_names import unquoted
from mlgate.errors import CheckError, MlgateError
from mlgate.identifiers import masked
from mlgate.judge import Finding, judge
from mlgate.measurements import Errored, Measurement

log = logging.getLogger(__name__)

C = TypeVar("C", bound=Check)


def run_checks(checks: Iterable[C], measure: Callable[[C], Iterable[Measurement]]) -> tuple[Finding, ...]:
    """Judge all that each check measures. Every check leaves at least one finding."""
    return tuple(finding for check in checks for finding in _run_check(check, measure))


def require_measurement(yielded: object) -> Measurement:
    if not isinstance(yielded, Measurement):
        raise CheckError(f"`measure` must yield measurements such as Rule, not {type(yielded).__name__}.")
    return yielded


def _run_check(check: C, measure: Callable[[C], Iterable[Measurement]]) -> list[Finding]:
    def judged(measurement: Measurement) -> Finding:
        found = judge(measurement, check=check.check, severity=check.severity, name=check.name, identity=check.identity)
        told = {
            "subject": found.subject and unquoted(found.subject),
            "message": found.message,
            "details": found.details,
        }
        # Findings go to MLflow and into alerts, whoever wrote the check.
        return found.model_copy(update=masked(told))

    findings = []
    try:
        for measurement in measure(check):
            findings.append(judged(require_measurement(measurement)))
    except MlgateError:
        raise
    except CheckError as error:
        findings.append(judged(Errored(check.subject, str(error))))
    except Exception as error:
        # Other libraries quote rows in their messages, so only the type and the place are told.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("The check %s raised %s:\n%s", check.check, type(error).__name__, frames)
        findings.append(
            judged(Errored(check.subject, f"The check raised {type(error).__name__}; the log shows where."))
        )
    return findings or [judged(Errored(None, "The check measured nothing."))]
