"""validate, gate and monitor: the commands that give a report."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option, Typer

from mlgate.cli.arguments import (
    CandidateScore,
    ChampionScore,
    Data,
    Html,
    Json,
    Labels,
    Markdown,
    Model,
    ModelPython,
    PolicyFile,
    Reference,
    Tables,
    has_registry,
    named_tables,
    stored_outputs,
)
from mlgate.cli.output import exit_by_verdict, perform, quiet_output, show_report, unless_refused
from mlgate.errors import UnreachableError, UsageError
from mlgate.phrases import one_line

if TYPE_CHECKING:
    from mlgate.report.history import History
    from mlgate.workflows.results import Monitored

app = Typer()


@app.command()
def validate(
    data: Data,
    policy: PolicyFile,
    table: Tables = None,
    broken_rows: Annotated[str | None, Option(metavar="FILE", help="Write the rows that broke a rule.")] = None,
    clean_rows: Annotated[str | None, Option(metavar="FILE", help="Write the rows that broke none.")] = None,
    as_json: Json = False,
    html: Html = None,
    markdown: Markdown = None,
) -> None:
    """Run the policy's data checks."""
    from mlgate.jobs.checking import Validate

    job = Validate(policy=policy, data=data, tables=named_tables(table), broken_rows=broken_rows, clean_rows=clean_rows)
    report = perform(job).report
    show_report(report, as_json=as_json, html=html, markdown=markdown)
    exit_by_verdict(report)


@app.command()
def gate(
    policy: PolicyFile,
    data: Annotated[str, Option(metavar="DATA", help="The test rows.")],
    version: Annotated[int | None, Option(metavar="N", help="The registered version.")] = None,
    candidate: Annotated[
        str | None, Option(metavar="URI", help="A model's folder or URI, in place of --version.")
    ] = None,
    champion: Annotated[
        str | None, Option(metavar="URI", help="What --candidate or a dry run is compared with.")
    ] = None,
    candidate_score: CandidateScore = None,
    champion_score: ChampionScore = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Record nothing, and count no attempt.")] = False,
    train: Annotated[str | None, Option(metavar="DATA", help="The rows that the version was trained on.")] = None,
    labels: Annotated[str | None, Option(metavar="DATA", help="The test rows' labels, joined on `id`.")] = None,
    refit_of: Annotated[
        int | None, Option(metavar="N", min=1, help="The gated version that this one repeats, with the test rows.")
    ] = None,
    promote: Annotated[bool, Option("--promote", help="Move the alias if the results allow it.")] = False,
    only: Annotated[list[str] | None, Option(metavar="FAMILY", help="Run only this family of checks.")] = None,
    counterexamples: Annotated[str | None, Option(metavar="FILE", help="Write the rows that broke a relation.")] = None,
    table: Tables = None,
    reference: Reference = None,
    model: Model = None,
    model_python: ModelPython = None,
    as_json: Json = False,
    html: Html = None,
    markdown: Markdown = None,
) -> None:
    """Judge a registered version, and record the result. With --candidate or --dry-run, nothing is recorded."""
    from mlgate.jobs.checking import DryRun, Gate
    from mlgate.jobs.releasing import Promote

    is_recorded = version is not None and not dry_run
    if (candidate and candidate_score) or (champion and champion_score):
        raise UsageError("Give a model's URI or the column with its outputs, not both.")
    if (version is not None and candidate) or (version is None and not (candidate or candidate_score)):
        raise UsageError("Give either --version or --candidate.")
    if promote and not is_recorded:
        raise UsageError("Only a recorded result can be promoted, so --promote needs --version, and no --dry-run.")
    if champion and is_recorded:
        raise UsageError("A recorded result is about the registry's champion. Add --dry-run to compare with another.")
    if reference and not promote:
        raise UsageError("--reference is recorded with a promotion, so it needs --promote.")
    request: dict[str, Any] = {"policy": policy, "model": model, "version": version, "model_python": model_python}
    if refit_of and not is_recorded:
        raise UsageError("A refit stands on a recorded result, so --refit-of needs --version, and no --dry-run.")
    inputs: dict[str, Any] = dict(data=data, train=train, labels=labels, tables=named_tables(table))
    inputs |= dict(only=only or None, counterexamples=counterexamples)
    inputs |= stored_outputs(candidate=candidate_score, champion=champion_score)
    uris: dict[str, Any] = {"candidate": candidate, "champion": champion}
    job = Gate(refit_of=refit_of, **inputs, **request) if is_recorded else DryRun(**uris | inputs, **request)
    report = perform(job).report
    show_report(report, as_json=as_json, html=html, markdown=markdown)
    if not promote:
        exit_by_verdict(report)
    move = unless_refused(perform(Promote(reference=reference, **request)))
    print(one_line(str(move)), file=sys.stderr if as_json else sys.stdout)
    # Promoting the champion always succeeds, which must not hide that it failed.
    raise Exit(1 if report.verdict == "fail" else 0)


@app.command()
def monitor(
    data: Data,
    policy: PolicyFile,
    labels: Labels = None,
    reference: Reference = None,
    window: Annotated[
        str | None,
        Option(
            metavar="KEY",
            help="A name for all of DATA, such as 2026-03-02. START/END takes only the rows between two times.",
        ),
    ] = None,
    timeline: Annotated[str, Option(metavar="NAME", help="Keeps these windows and alerts apart from others.")] = "main",
    model: Model = None,
    as_json: Json = False,
    html: Html = None,
    markdown: Markdown = None,
) -> None:
    """Judge a window of production data.

    With MLFLOW_TRACKING_URI set and a model named, the window is recorded, and evidence builds up over windows.
    Without --window it is a run by hand, which changes no alert.
    """
    from mlgate.jobs.monitoring import Monitor
    from mlgate.policy import load_policy
    from mlgate.workflows.monitoring.monitor import monitor

    rules, history, setbacks = load_policy(policy, model=model), None, []
    given: dict[str, Any] = {"data": data, "policy": rules, "reference": reference, "labels": labels, "window": window}
    if has_registry(rules, reference):
        outcome = perform(Monitor(timeline=timeline, **given))
        report, setbacks, history = (
            outcome.report,
            outcome.setbacks,
            _history(rules.registered_model, outcome) if html else None,
        )
    else:
        with quiet_output():
            report = monitor(**given)
    show_report(report, as_json=as_json, html=html, markdown=markdown, history=history)
    if setbacks:
        raise UnreachableError(" ".join(setbacks))
    exit_by_verdict(report)


def _history(model: str, last: "Monitored") -> "History | None":
    """The recorded windows up to this one."""
    from mlgate.registry.connection import Registry
    from mlgate.workflows.histories import ON_A_REPORT, Histories

    assert last.report.window
    return Histories(Registry.from_environment(), model, last=ON_A_REPORT).of(
        last.timeline, up_to=last.report.window.key
    )
