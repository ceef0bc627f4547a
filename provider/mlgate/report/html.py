"""Pages that stand alone: one file each, with no script and nothing to fetch."""

from __future__ import annotations

from collections import Counter
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from mlgate.phrases import counted, figure, listed, percent
from mlgate.report.beside import not_run, pairs
from mlgate.report.contents import Contents, moment, window_label
from mlgate.report.history import History
from mlgate.report.history.periods import period_label
from mlgate.report.outline import outline

CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"


@cache
def templates(*packages: str) -> Environment:
    """The report's templates, and those of other packages that build on them."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "mlgate.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,  # Most processes draw one page, and compiling takes longer than drawing.
    )
    environment.filters.update(counted=counted, figure=figure, listed=listed, percent=percent, moment=moment)
    environment.filters.update(period=period_label, window=window_label)
    environment.globals.update(
        outline=outline, pairs=pairs, not_run=not_run, tally=_tally, content_policy=CONTENT_POLICY
    )
    return environment


def report_page(report: Contents, history: History | None) -> str:
    return templates().get_template("report.html").render(report=report, history=history)


def _tally(report: Contents) -> Counter[str]:
    words = {"pass": "passed", "fail": "failed", "error": "could not run"}
    return Counter(
        "warned"
        if (finding.status, finding.severity) == ("fail", "warn")
        else words.get(finding.status, finding.status)
        for finding in sorted(report.findings, key=lambda finding: finding.status == "pass")
    )
