"""backtest: what a policy would have told over a history."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from mlgate.cli.arguments import Data, Html, Json, Labels, Model, PolicyFile, Reference, has_registry
from mlgate.cli.output import quiet_output, write_page

app = Typer()


@app.command()
def backtest(
    data: Data,
    policy: PolicyFile,
    reference: Reference = None,
    labels: Labels = None,
    every: Annotated[str, Option(metavar="LENGTH", help="Of a window: a duration, or a number of rows.")] = "1d",
    timezone: Annotated[str, Option(metavar="ZONE", help="Whose midnights begin the days.")] = "UTC",
    against: Annotated[Path | None, Option(metavar="OLD_POLICY", help="A policy to set beside it.")] = None,
    model: Model = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Show the alerts that a policy would have sent over a history. Records nothing, and tells nobody."""
    from mlgate.policy import load_policy
    from mlgate.workflows.monitoring.backtest import backtest

    rules, other = load_policy(policy, model=model), against and load_policy(against, model=model)
    compared: object = reference
    if has_registry(rules, reference) and reference is None:
        from mlgate.registry.connection import Registry
        from mlgate.workflows.promotion.champions import recorded_profile

        compared = recorded_profile(Registry.from_environment(), rules)
    length = int(every) if every.isdecimal() else every
    with quiet_output():
        result = backtest(data, rules, compared, labels, every=length, timezone=timezone, against=other)
    print(json.dumps(result.to_dict(), indent=2) if as_json else result.to_text())
    if html:
        write_page(html, result.to_html())
