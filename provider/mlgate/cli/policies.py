"""init, lint and schema: the commands that help to write a policy."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from mlgate.cli.arguments import Data
from mlgate.errors import DataError, MlgateError, UsageError
from mlgate.phrases import counted, one_line

app = Typer()


@app.command()
def init(
    data: Data,
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The column to predict. Repeat it for several.")
    ] = None,
    task: Annotated[
        str | None, Option(metavar="NAME", help="classification, regression (both guessed), ranking or graded.")
    ] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="A forecast's series, or a ranking's query.")] = None,
    quantile: Annotated[
        list[float] | None, Option(metavar="LEVEL", help="One that a forecast gives, such as 0.9. Repeat it.")
    ] = None,
    score: Annotated[str | None, Option(metavar="COLUMN", help="The logged score or grade, if not `score`.")] = None,
    human: Annotated[
        list[str] | None,
        Option(metavar="[JUDGE=]COLUMN", help="People's grades, for `score` or another of the judge's columns."),
    ] = None,
    positive: Annotated[str | None, Option(metavar="VALUE", help="The positive one of two classes.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="The registered model.")] = None,
    retraining: Annotated[bool, Option("--retraining", help="Let a fresh model that is no worse take over.")] = False,
    policy: Annotated[Path | None, Option(metavar="FILE", help="A policy whose `read` key settles the file.")] = None,
) -> None:
    """Print a starting policy, from a sample of your data."""
    from mlgate.policy import load_policy
    from mlgate.workflows.starting_policy import starting_policy

    read = load_policy(policy).read if policy else None
    try:
        kind: dict[str, Any] = {"target": target or (), "task": task, "group": group, "quantiles": quantile or ()}
        kind |= {"score": score, "human": _human_columns(human or [], score or "score")}
        text = starting_policy(data, **kind, positive=positive, model=model, retraining=retraining, read=read)
    except DataError as error:
        if policy or "`read" not in str(error):
            raise
        raise DataError(f"{error} Write `read` in a YAML file, and give that as --policy.") from None
    print(text, end="")


def _human_columns(given: list[str], score: str) -> str | dict[str, str] | None:
    named = {judge or score: people for judge, _, people in (each.rpartition("=") for each in given)}
    if len(named) < len(given):
        raise UsageError("Say which of the judge's columns each --human goes with, as in --human new=new_checked.")
    return named[score] if list(named) == [score] else named or None


@app.command()
def lint(files: Annotated[list[Path], Argument(metavar="FILE...", help="The policies.")]) -> None:
    """Check policies for mistakes, and name what they lack. Needs no data."""
    from mlgate.policy.advice import advice
    from mlgate.policy.linting import lint_policies

    sound = True
    for file, outcome in lint_policies(files).items():
        if isinstance(outcome, MlgateError):
            sound = False
            print(one_line(str(outcome) if str(file) in str(outcome) else f"{file}: {outcome}"), file=sys.stderr)
        else:
            checks = counted(len(outcome.data + outcome.gate + outcome.rollout + outcome.monitor), "check")
            print(one_line(f"{file}: {checks}, no mistakes."))
            for sentence in advice(outcome):
                print(f"  {sentence}")
    raise Exit(0 if sound else 2)


@app.command()
def schema() -> None:
    """Print the policy's JSON Schema, for editors."""
    from mlgate.policy.schema import policy_schema

    print(json.dumps(policy_schema(), indent=2))
