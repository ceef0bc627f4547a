"""card: the evidence on one version."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from mlgate.cli.arguments import Json, Model, PolicyFile
from mlgate.cli.output import show_result, write_page
from mlgate.cli.releases import connect

app = Typer()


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
    from mlgate.workflows.card import card

    evidence = card(*connect(policy, model), version)
    path = html or Path(f"card-v{evidence.version}.html")
    if html or not as_json:
        write_page(path, evidence.to_html())
    sentence = f"The card of {evidence.model} version {evidence.version} is in {path}."
    show_result(evidence.to_dict(), sentence, as_json=as_json)
