"""What the commands print and write."""

from __future__ import annotations

import json
import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import typer

from mlgate.errors import UsageError
from mlgate.phrases import one_line

if TYPE_CHECKING:
    from mlgate.jobs.job import Job
    from mlgate.registry.connection import Registry
    from mlgate.report import Report
    from mlgate.report.history import History
    from mlgate.workflows.results import Refusal

T = TypeVar("T")


def quiet_output() -> AbstractContextManager[Any]:
    """Keep what a model or a user's check prints out of standard output, which may be parsed as JSON."""
    return redirect_stdout(sys.stderr)


def perform(job: Job[T], source: Registry | None = None) -> T:
    from mlgate.jobs.job import Connections

    with quiet_output():
        return job.run(Connections(source=source))


def show_report(
    report: Report, *, as_json: bool, html: Path | None, markdown: Path | None = None, history: History | None = None
) -> None:
    if as_json:
        print(report.to_json(indent=2))
    else:
        from rich.console import Console

        from mlgate.report.text import plain_text, render_text

        if sys.stdout.isatty():
            Console().print(render_text(report))
        else:
            # Through a pipe, a message stays on one line, where grep can find it.
            print(plain_text(report, width=1000))
    if html:
        from mlgate.report.html import report_page

        write_page(html, report_page(report, history))
    if markdown:
        write_page(markdown, report.to_markdown())


def show_result(fields: Any, sentence: str, *, as_json: bool) -> None:
    print(json.dumps(fields, indent=2, allow_nan=False) if as_json else one_line(sentence))


def write_page(path: Path, page: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None


def exit_by_verdict(report: Report) -> NoReturn:
    raise typer.Exit(0 if report.verdict == "pass" else 1)


def unless_refused(outcome: T | Refusal) -> T:
    from mlgate.workflows.results import Refusal

    if isinstance(outcome, Refusal):
        print(one_line(f"Not promoted. {outcome.reason}"), file=sys.stderr)
        raise typer.Exit(1)
    return outcome
