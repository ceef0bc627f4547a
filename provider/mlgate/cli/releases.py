"""copy, approve, adopt, rollback, reset, history and card: the commands that work on the registry."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from mlgate.cli.arguments import Json, Model, ModelPython, PolicyFile, Reference, Version, connect
from mlgate.cli.output import perform, quiet_output, show_result, unless_refused, write_page
from mlgate.phrases import listed, one_line

app = Typer()


@app.command()
def copy(
    policy: PolicyFile,
    original: Annotated[str, Option("--from", metavar="NAME/VERSION", help="What to copy. NAME@ALIAS also does.")],
    from_registry: Annotated[
        str | None,
        Option(
            metavar="URI",
            help="The MLflow that has it. It is sent MLGATE_FROM_TOKEN, or MLGATE_FROM_USERNAME and "
            "MLGATE_FROM_PASSWORD, and never MLflow's own variables.",
        ),
    ] = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Bring a version from another model or registry into the policy's model, where it has yet to be gated."""
    from mlgate.jobs.releasing import Copy
    from mlgate.registry.access import Access
    from mlgate.registry.connection import Registry

    login: dict[str, Any] = {
        name: os.environ.get(f"MLGATE_FROM_{name.upper()}") or None
        for name in ("token", "username", "password", "workspace", "server_cert_path")
    }
    source = Registry(from_registry, access=Access(**login)) if from_registry else None
    copied = perform(Copy(policy=policy, model=model, original=original), source)
    show_result(asdict(copied), str(copied), as_json=as_json)


@app.command()
def approve(
    policy: PolicyFile,
    version: Version,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the ledger.")],
    reference: Reference = None,
    model: Model = None,
    model_python: ModelPython = None,
    as_json: Json = False,
) -> None:
    """Approve a version's recorded result, and promote it."""
    from mlgate.jobs.releasing import Answer, Promote

    request: dict[str, Any] = {"policy": policy, "model": model, "version": version}
    unless_refused(perform(Answer(action="approve", reason=reason, **request)))
    move = unless_refused(perform(Promote(reference=reference, model_python=model_python, **request)))
    show_result(move.to_dict(), str(move), as_json=as_json)


@app.command()
def adopt(
    policy: PolicyFile,
    reference: Annotated[str, Option(metavar="DATA", help="The data that monitoring compares production with.")],
    model: Model = None,
    model_python: ModelPython = None,
    as_json: Json = False,
) -> None:
    """Record the model that is already in production. Moves nothing."""
    from mlgate.workflows.promotion.champions import adopt

    registry, rules = connect(policy, model)
    with quiet_output():
        entry = adopt(registry, rules, reference=reference, model_python=model_python)
    sentence = f"Version {entry.version} of {rules.model} is adopted, and can now be monitored. {entry.reason}"
    show_result(entry.to_dict(), sentence, as_json=as_json)


@app.command()
def rollback(
    policy: PolicyFile,
    to: Annotated[int | None, Option(metavar="N", help="An earlier champion. By default, the last one.")] = None,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the ledger.")] = "",
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Put an earlier champion back."""
    from mlgate.jobs.releasing import Rollback

    move = perform(Rollback(policy=policy, model=model, to=to, reason=reason))
    show_result(move.to_dict(), str(move), as_json=as_json)


@app.command()
def reset(
    policy: PolicyFile,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the record.")],
    close_alerts: Annotated[
        str | None, Option(metavar="TIMELINE", help="Also end the open alerts of a timeline, such as main.")
    ] = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Start afresh where records were deleted or damaged. Moves nothing, and leaves what is whole."""
    from mlgate.workflows.reset import reset_alerts, reset_ledger

    registry, rules = connect(policy, model)
    entry = reset_ledger(registry, rules, reason=reason)
    sentence = f"The ledger of {rules.model} {'starts afresh' if entry else 'is whole, and stays as it is'}."
    if timelines := reset_alerts(registry, rules, reason=reason, close=close_alerts):
        sentence += f" The alerts of {listed(map(repr, timelines))} start afresh."
    show_result({"ledger": entry and entry.to_dict(), "alerts": timelines}, sentence, as_json=as_json)


@app.command()
def history(policy: PolicyFile, model: Model = None, as_json: Json = False) -> None:
    """Show the ledger: every verdict, approval and move, oldest first."""
    from mlgate.workflows.promotion.champions import history

    entries = history(*connect(policy, model))
    if as_json or not entries:
        show_result([entry.to_dict() for entry in entries], "Nothing is recorded yet.", as_json=as_json)
        return
    width = max(len(entry.action) for entry in entries)
    for entry in entries:
        version = f"v{entry.version}" if entry.version else "-"
        why = f"{listed(entry.obstacles)}: {entry.reason}" if entry.obstacles else entry.reason
        told = f"{why} [{entry.actor}]".strip()
        print(one_line(f"{entry.time:%Y-%m-%d %H:%M}Z  {entry.action:{width}}  {version:5} {told}"))


@app.command()
def card(
    policy: PolicyFile,
    version: Annotated[int | None, Option(metavar="N", help="By default, the champion.")] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write the page. By default, card-vN.html.")
    ] = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Write one page of evidence on a version: data, checks, approvals, monitoring, and what was not tested."""
    from mlgate.workflows.promotion.card import card

    evidence = card(*connect(policy, model), version)
    path = html or Path(f"card-v{evidence.version}.html")
    if html or not as_json:
        write_page(path, evidence.to_html())
    sentence = f"The card of {evidence.model} version {evidence.version} is in {path}."
    show_result(evidence.to_dict(), sentence, as_json=as_json)
