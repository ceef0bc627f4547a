"""status and ack: the commands of the person on call."""

import json
from collections import Counter
from typing import Annotated

from typer import Argument, Option, Typer

from mlgate.cli.arguments import Json, Model, PolicyFile, connect
from mlgate.cli.output import show_result
from mlgate.errors import UsageError
from mlgate.phrases import ago, counted, listed, one_line

app = Typer()


@app.command()
def status(as_json: Json = False) -> None:
    """Show every model: its champion, last window, open alerts, and what waits. The gravest come first."""
    from mlgate.registry.connection import Registry
    from mlgate.report.contents import window_start
    from mlgate.workflows.status import statuses

    found = statuses(Registry.from_environment())
    if as_json:
        print(json.dumps([each.to_dict() for each in found], indent=2))
        return
    lines = []
    for each in found:
        facts = [f"{alias} v{version}" for alias, version in each.champions.items()]
        if (last := each.last_window) and last.window:
            facts.append(f"last monitored {ago(each.now - last.time)} ({window_start(last.window.key)})")
        lines.append(f"{each.state:13}{each.name}{': ' if facts else ''}{', '.join(facts)}")
        lines += [f"{'':15}{concern.text}" for concern in each.attention]
    states = listed(f"{count:,} {state}" for state, count in Counter(each.state for each in found).items())
    lines.append(f"{counted(len(found), 'model')}: {states}." if found else "Nothing is recorded yet.")
    print("\n".join(map(one_line, lines)))


@app.command()
def ack(
    check: Annotated[str, Argument(metavar="CHECK", help="The check that the alert names, or the alert's key.")],
    policy: PolicyFile,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for the record.")],
    lasting: Annotated[
        str | None, Option("--for", metavar="DURATION", help="How long to silence it. By default, 7d.")
    ] = None,
    accept: Annotated[bool, Option("--accept", help="The break is normal from now on, and its alert ends.")] = False,
    timeline: Annotated[str | None, Option(metavar="NAME", help="Only on this timeline.")] = None,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Acknowledge an open alert: no reminders or repeats for a while. Its end, or its spreading, is still told."""
    from mlgate.options import parse_duration
    from mlgate.workflows.monitoring.acknowledging import acknowledge

    try:
        duration = None if lasting is None else parse_duration(lasting)
    except ValueError as mistake:
        raise UsageError(str(mistake)) from None
    registry, rules = connect(policy, model)
    problems = acknowledge(
        registry, rules.registered_model, check, reason=reason, lasting=duration, accept=accept, timeline=timeline
    )
    told = [
        f"{each.title}. It is silenced until {each.acknowledged.until:%Y-%m-%d %H:%M} UTC."
        if each.acknowledged
        else f"{each.title}."
        for each in problems
    ]
    fields = {"key", "check", "name", "title", "action", "acknowledged", "accepted"}
    show_result([each.model_dump(mode="json", include=fields) for each in problems], " ".join(told), as_json=as_json)
