"""approve, adopt, rollback and history: the commands that work on the ledger."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from mlgate.cli.arguments import Json, Model, ModelPython, PolicyFile, Reference, Version
from mlgate.cli.output import exit_refused, quiet_output, show_result
from mlgate.phrases import one_line

if TYPE_CHECKING:
    from mlgate.policy import Policy
    from mlgate.registry.connection import Registry

app = Typer()


def connect(policy: Path, model: str | None) -> tuple[Registry, Policy]:
    from mlgate.policy import load_policy
    from mlgate.registry.connection import Registry

    rules = load_policy(policy, model=model)
    return Registry.from_environment(), rules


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
    from mlgate.registry.rules import NotAllowedError
    from mlgate.workflows.promote import promote
    from mlgate.workflows.standing import approve

    registry, rules = connect(policy, model)
    try:
        with quiet_output():
            approve(registry, rules, version, reason=reason)
            move = promote(registry, rules, version, reference=reference, model_python=model_python)
    except NotAllowedError as refusal:
        exit_refused(f"Not promoted. {refusal}")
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
    from mlgate.workflows.champions import adopt

    registry, rules = connect(policy, model)
    with quiet_output():
        entry = adopt(registry, rules, reference=reference, model_python=model_python)
    sentence = f"Version {entry.version} of {rules.model} is adopted, and can now be monitored."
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
    from mlgate.registry.rules import NotAllowedError
    from mlgate.workflows.promote import rollback

    try:
        move = rollback(*connect(policy, model), to=to, reason=reason)
    except NotAllowedError as refusal:
        exit_refused(f"Not rolled back. {refusal}")
    show_result(move.to_dict(), str(move), as_json=as_json)


@app.command()
def history(policy: PolicyFile, model: Model = None, as_json: Json = False) -> None:
    """Show the ledger: every verdict, approval and move, oldest first."""
    from mlgate.workflows.champions import history

    entries = history(*connect(policy, model))
    if as_json or not entries:
        show_result([entry.to_dict() for entry in entries], "Nothing is recorded yet.", as_json=as_json)
        return
    width = max(len(entry.action) for entry in entries)
    for entry in entries:
        version = f"v{entry.version}" if entry.version else "-"
        who = entry.actor.user if entry.actor else "unknown"
        print(one_line(f"{entry.time:%Y-%m-%d %H:%M}Z  {entry.action:{width}}  {version:5} {who}  {entry.reason}"))
