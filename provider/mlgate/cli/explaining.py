"""explain and inspect: the commands that show why a model decides."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from mlgate.cli.arguments import Html, Json, Model, ModelPython, PolicyFile
from mlgate.cli.output import quiet_output, write_page
from mlgate.errors import CheckError, UsageError

if TYPE_CHECKING:
    from mlgate.policy import Policy

app = Typer()

Rows = Annotated[str, Option("--data", metavar="DATA", help="Rows like those that the model is given.")]
Version = Annotated[int | None, Option(metavar="N", help="The registered version. By default, the champion.")]
Candidate = Annotated[str | None, Option(metavar="URI", help="In place of a version: an MLflow model's URI or folder.")]


@app.command()
def explain(
    policy: PolicyFile,
    data: Rows,
    version: Version = None,
    candidate: Candidate = None,
    row: Annotated[list[int] | None, Option(metavar="N", help="Also explain this row, counting from 0.")] = None,
    ids: Annotated[list[str] | None, Option("--id", metavar="ID", help="Also explain the row with this id.")] = None,
    train: Annotated[
        str | None, Option(metavar="DATA", help="Name the training rows that those predictions owe most to.")
    ] = None,
    of_class: Annotated[str | None, Option("--class", metavar="CLASS", help="One of more than two classes.")] = None,
    model: Model = None,
    model_python: ModelPython = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Show what a model relies on, and why it decides as it does."""
    from mlgate.policy import load_policy
    from mlgate.workflows.explain import explain

    rules = load_policy(policy, model=model)
    with quiet_output():
        explanation = explain(
            _uri(rules, version, candidate),
            rules,
            data,
            rows=row or (),
            ids=ids or (),
            train=train,
            of_class=of_class,
            model_python=model_python,
        )
    print(explanation.to_json(indent=2) if as_json else explanation)
    if html:
        write_page(html, explanation.to_html())


@app.command()
def inspect(
    policy: PolicyFile,
    data: Rows,
    version: Version = None,
    candidate: Candidate = None,
    champion: Annotated[
        str | None, Option(metavar="URI", help="The model to show beside it. By default, a version's champion.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="By default, any that is free.")] = 0,
    model: Model = None,
    model_python: ModelPython = None,
) -> None:
    """Serve a page on which to edit a row, see the models' outputs change, and save it as an example."""
    from mlgate.inspection.editor import RowEditor
    from mlgate.inspection.server import InspectServer
    from mlgate.policy import load_policy
    from mlgate.registry.connection import Registry
    from mlgate.workflows.explain import open_trial

    rules = load_policy(policy, model=model)
    uri = _uri(rules, version, candidate)
    if version is not None and champion is None:
        number = Registry.from_environment().model(rules.registered_model).aliases.get(rules.alias)
        champion = None if number in (None, version) else _uri(rules, number, None)
    try:
        with quiet_output():
            editor = RowEditor(open_trial(uri, rules, data, champion, model_python=model_python), rules)
    except CheckError as error:
        raise UsageError(str(error)) from None
    server = InspectServer(editor, port)
    with suppress(KeyboardInterrupt):
        print(f"Open {server.url} on this machine. Ctrl-C stops it.", flush=True)
        server.serve_forever()


def _uri(policy: Policy, version: int | None, candidate: str | None) -> str:
    if candidate and version is not None:
        raise UsageError("Give either --version or --candidate.")
    return candidate or f"models:/{policy.registered_model}{f'@{policy.alias}' if version is None else f'/{version}'}"
