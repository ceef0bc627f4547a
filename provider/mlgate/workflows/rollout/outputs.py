"""Both models' outputs as columns of the live rows, in whichever of the three forms they came."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw
import polars as pl

from mlgate.checks.base import Needs
from mlgate.checks.scored_rows import ScoredRows
from mlgate.errors import CheckError
from mlgate.models import Scored
from mlgate.models.model import Model
from mlgate.models.scorer import Scorer, logged_as
from mlgate.predictions.human import human_grades
from mlgate.roles import OF_SEVERAL, Roles
from mlgate.tables.keys import joined_by
from mlgate.tables.table import Table, count_of

ARM = "mlgate arm"
"""In a canary, 1 for the rows that the candidate served and 0 for the champion's."""
BY_PEOPLE = "{} by people".format
"""From a column of a judge's grades to the one with people's, once the rows are paired or counted."""


class LiveRows(NamedTuple):
    table: Table
    candidate: Scored
    champion: Scored
    is_canary: bool = False
    """Each row has one model's output, in the columns that both name."""


def live_rows(table: Table, roles: Roles, candidate: Model, champion: Model, columns: Iterable[str]) -> LiveRows:
    """Logged outputs stay in their engine. Of rows that must be scored, only `columns` and the roles are kept."""
    new, old = (_logged(model, table, roles) for model in (candidate, champion))
    if new and old and new.columns == old.columns:
        return _by_version(table, roles, new, old)
    if champion.version and roles.scored_by and isinstance(champion.source, Scored) and not champion.source.columns:
        table = table.filter(table.is_in(roles.scored_by, [champion.version]))
    if new and old and all(each.prediction or isinstance(roles.threshold, float) for each in (new, old)):
        return LiveRows(table, new, old)

    stored = [name for each in (new, old) if each for name in each.columns]
    table = table.filter(has_values(table, stored)) if stored else table
    scored = ScoredRows(table, roles, [Needs(columns=tuple(columns))], candidate, champion)
    assert scored.champion
    (new, ours), (old, theirs) = _score(scored, scored.candidate, "new"), _score(scored, scored.champion, "old")
    frame = nw.from_native(scored.table.frame.to_native().with_columns(*ours, *theirs))
    return LiveRows(replace(scored.table, frame=frame), new, old)


def has_values(table: Table, names: Iterable[str]) -> nw.Expr:
    return nw.all_horizontal(*(~table.is_missing(name) for name in names), ignore_nulls=False)


def _logged(model: Model, table: Table, roles: Roles) -> Scored | None:
    if not isinstance(model.source, Scored):
        return None
    logged = logged_as(model.source, roles, list(table.schema))
    for name in set(map(table.require, logged.columns)).intersection(map(table.find, roles.targets)):
        raise CheckError(f"{name} is the target, so it cannot also be a model's output.")
    if roles.task != "classification" and isinstance(logged.score, str):
        logged = Scored(prediction=logged.prediction or logged.score)
    return replace(logged, version=model.version)


def _by_version(table: Table, roles: Roles, new: Scored, old: Scored) -> LiveRows:
    """Pairs where most of the candidate's ids were scored by the champion too, and otherwise a canary's two arms."""
    if not (roles.scored_by and new.version and old.version) or new.version == old.version:
        raise CheckError(
            "Both models read the same columns. Name a column for each, or give each its `version` and the policy"
            " a `scored_by`."
        )
    if not (new.prediction or isinstance(roles.threshold, float)):
        raise CheckError("Each version has a threshold of its own, so the log needs their predictions too.")
    is_new, is_old = (table.is_in(roles.scored_by, [each.version]) for each in (new, old))
    ours, theirs = table.filter(is_new), table.filter(is_old)
    # An id that one version scored several times is a customer's, say, and tells no two rows to be the same request.
    if (
        roles.id
        and all(map(table.find, roles.ids))
        and not any(each.repeats(roles.ids).shared for each in (ours, theirs))
    ):
        beside = old.renamed("mlgate old {}".format)
        theirs = theirs.with_columns(**dict(zip(beside.columns, map(table.column, old.columns), strict=True)))
        human = {BY_PEOPLE(beside.columns[0]): human_grades(theirs, roles, old.columns[0])} if roles.human else {}
        pairs = joined_by(roles.ids, ours, theirs.with_columns(**human) if human else theirs, (*beside.columns, *human))
        if 2 * pairs.aggregate({0: count_of(has_values(pairs, beside.columns))})[0] > pairs.row_count:
            return LiveRows(pairs, new, beside)
    return LiveRows(table.filter(is_new | is_old).with_columns(**{ARM: is_new.cast(nw.Int32)}), new, old, True)


def _score(scored: ScoredRows, scorer: Scorer, role: str) -> tuple[Scored, list[pl.Series]]:
    task, (predictions, scores) = scored.task, scored.outputs(scorer).columns
    if task.has_classes:
        predictions = [
            pl.Series(predictions[0]).replace_strict(dict(enumerate(task.classes)), default="(another class)")
        ]
    series: list[pl.Series] = []

    def named(what: str, columns: list[Any], owners: Sequence[Any]) -> str | dict[Any, str] | None:
        is_single = len(columns) == 1 and len(owners) != 1
        names = [f"mlgate {role} {what}"] if is_single else [f"mlgate {role} {what} of {owner}" for owner in owners]
        series.extend(map(pl.Series, names, columns))
        return names[0] if is_single else dict(zip(owners, names, strict=True)) if columns else None

    targets = task.parts if task.kind in OF_SEVERAL else ()
    return Scored(
        prediction=named("prediction", predictions, targets), score=named("score", scores, task.classes or task.parts)
    ), series
