"""The arguments that several commands share."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mlgate.errors import UsageError

if TYPE_CHECKING:
    from mlgate.policy import Policy
    from mlgate.registry.connection import Registry

Data = Annotated[str, Argument(metavar="DATA", help="A file, folder, glob or URI, or DATABASE_URL#table.")]
PolicyFile = Annotated[Path, Option("--policy", metavar="FILE", help="The policy.")]
Model = Annotated[str | None, Option("--model", metavar="NAME", help="In place of the policy's registered model.")]
Version = Annotated[int, Option("--version", metavar="N", help="The registered version.")]
Reference = Annotated[
    str | None, Option("--reference", metavar="DATA", help="The data that monitoring compares production with.")
]
Labels = Annotated[str | None, Option("--labels", metavar="DATA", help="Labels that came later, joined on `id`.")]
ModelPython = Annotated[
    str | None, Option("--model-python", metavar="PATH", help="Another interpreter, with the model's libraries.")
]
CandidateScore = Annotated[
    str | None, Option("--candidate-score", metavar="COLUMN", help="The new version's stored output, or its grades.")
]
ChampionScore = Annotated[str | None, Option("--champion-score", metavar="COLUMN", help="The champion's.")]
Tables = Annotated[list[str] | None, Option("--table", metavar="NAME=DATA", help="A table that a check refers to.")]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]
Html = Annotated[Path | None, Option("--html", metavar="FILE", help="Write the report as a page.")]
Markdown = Annotated[Path | None, Option("--markdown", metavar="FILE", help="Write the report for a pull request.")]


def connect(policy: Path, model: str | None) -> tuple[Registry, Policy]:
    from mlgate.policy import load_policy
    from mlgate.registry.connection import Registry

    rules = load_policy(policy, model=model)
    return Registry.from_environment(), rules


def has_registry(policy: Policy, reference: str | None) -> bool:
    """Whether windows can be held against the champion's profile. If not, they need a reference."""
    found = bool(policy.model and os.environ.get("MLFLOW_TRACKING_URI"))
    if not (found or reference):
        raise UsageError("Give --reference, or name a `model` and set MLFLOW_TRACKING_URI to use its champion's.")
    return found


def stored_outputs(**columns: str | None) -> dict[str, Any]:
    from mlgate.models import Scored

    return {role: Scored(score=column) for role, column in columns.items() if column}


def named_tables(pairs: list[str] | None) -> dict[str, str]:
    if any("=" not in pair for pair in pairs or ()):
        raise UsageError("Give each --table as NAME=DATA.")
    return dict(pair.split("=", 1) for pair in pairs or ())
