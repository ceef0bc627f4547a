"""rollout: the command that judges a challenger on live rows."""

import sys
from typing import Annotated

from typer import Exit, Option, Typer

from mlgate.cli.arguments import (
    CandidateScore,
    ChampionScore,
    Data,
    Html,
    Json,
    Labels,
    Model,
    ModelPython,
    PolicyFile,
    stored_outputs,
)
from mlgate.cli.output import perform, show_report
from mlgate.phrases import one_line

app = Typer()


@app.command()
def rollout(
    data: Data,
    policy: PolicyFile,
    labels: Labels = None,
    window: Annotated[
        str | None, Option(metavar="KEY", help="As for monitor. By default, the span of the rows' times.")
    ] = None,
    candidate_score: CandidateScore = None,
    champion_score: ChampionScore = None,
    former_score: Annotated[
        str | None, Option(metavar="COLUMN", help="The former champion's, for `guard_for`.")
    ] = None,
    model: Model = None,
    model_python: ModelPython = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Judge the challenger on one more window of live rows, and then promote it, withdraw it or wait.

    Exits 0 only on a promotion.
    """
    from mlgate.jobs.rollout import Rollout

    logged = stored_outputs(candidate=candidate_score, champion=champion_score, former=former_score)
    request = {"policy": policy, "model": model, "model_python": model_python}
    outcome = perform(Rollout(data=data, labels=labels, window=window, **logged, **request))
    for judged in outcome.judged[-1:] if as_json else outcome.judged:
        show_report(judged.report, as_json=as_json, html=html)
    if as_json and not outcome.judged:
        print("null")
    print(one_line(str(outcome)), file=sys.stderr if as_json else sys.stdout)
    for trouble in (*outcome.problems, *outcome.warnings, *outcome.setbacks):
        print(one_line(trouble), file=sys.stderr)
    raise Exit(0 if outcome.state == "promoted" else 1)
