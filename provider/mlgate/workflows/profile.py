"""Build the profile that windows of production are compared with."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from mlgate.errors import CheckError, DataError
from mlgate.policy import Policy, PolicyLike, load_policy
from mlgate.profiles import Profile
from mlgate.profiles.binning import Binning
from mlgate.profiles.building import as_table, distributions, sample_size
from mlgate.profiles.choosing import choose_for_feature, choose_for_numbers, finite_numbers
from mlgate.profiles.correlations import Correlations
from mlgate.profiles.distribution import Distribution
from mlgate.profiles.importance import by_association
from mlgate.profiles.outputs import with_negatives, with_predictions
from mlgate.profiles.sample import LabelledSample
from mlgate.profiles.times import with_times
from mlgate.roles import Roles, TopShare
from mlgate.stats.rows import class_key, class_name
from mlgate.tables.sources import open_table
from mlgate.tables.table import Table

MOST_CLASSES = 1_000


def profile(reference_data: Any, policy: PolicyLike, model: Any = None) -> Profile:
    """Reduce the reference to counts and a bounded sample. Without `model`, outputs are read from logged columns."""
    policy = load_policy(policy)
    table = open_table(reference_data, policy.read)
    if table.row_count == 0:
        raise DataError(f"The reference, {table.source}, has no rows.")
    try:
        wheres = {str(check.where): check.where for check in policy.monitor if check.where}
        parts = {name: table.filter(where.matches(table)) for name, where in wheres.items()}
        segments = {name: _profile(part, policy) for name, part in parts.items() if part.row_count}
        return _profile(table, policy).model_copy(update={"segments": segments})
    except CheckError as error:
        raise DataError(f"The reference cannot be profiled. {error}") from None


def _profile(table: Table, policy: Policy) -> Profile:
    classes = _classes(table, policy)
    class_scores = [f"{policy.score}_{class_name(each)}" for each in classes]
    taken = {table.find(name) for name in (*policy.columns_with_a_role, *class_scores)}
    features = list(policy.features or (name for name in table.schema if name not in taken))
    asked = [name for check in policy.monitor if check.check == "feature_drift" for name in check.needs().columns]
    watched = list(dict.fromkeys([*features, *asked]))
    with_a_role = [
        name
        for name in (policy.target, policy.prediction, policy.score, policy.time, policy.cluster or policy.id)
        if name and table.find(name)
    ]
    rows = table.sample([*watched, *with_a_role], sample_size(len(watched))).rows
    sample = as_table(rows, table)
    sample = with_times(sample, policy.time) or sample

    threshold = _threshold(rows, policy)
    negative = classes[0] if len(classes) == 2 else None
    table, sample = (
        with_predictions(with_negatives(each, policy, negative), policy, classes, threshold) for each in (table, sample)
    )

    binnings = [binning for name in watched for binning in choose_for_feature(rows[name], sample)]
    columns: dict[str, list[Distribution]] = {name: [] for name in watched}
    for distribution in distributions(table, sample, binnings, policy):
        columns[distribution.binning.column].append(distribution)
    output = next((name for name in (policy.score, policy.prediction) if name in rows.columns), None)
    importance = by_association(rows.select(*dict.fromkeys([*features, output])), output) if output else {}
    by_importance = sorted(features, key=lambda name: -importance.get(name, 0))
    return Profile(
        rows=table.row_count,
        features=features,
        columns=columns,
        importance=importance,
        correlations=Correlations.of(sample, [columns[name][0] for name in by_importance], policy.time),
        score=_output(table, sample, policy.score if policy.task == "classification" else None, (), policy),
        prediction=_output(table, sample, policy.prediction, classes, policy),
        label=_output(*(_labelled(each, policy) for each in (table, sample)), policy.target, classes, policy),
        classes=classes,
        threshold=threshold,
        sample=LabelledSample.build(table, policy, {name: columns[name] for name in features}, classes),
    )


def _labelled(table: Table, roles: Roles) -> Table:
    return table.filter(~table.column(roles.target).is_null()) if roles.target and table.find(roles.target) else table


def _output(
    table: Table, sample: Table, name: str | None, classes: tuple[Any, ...], roles: Roles
) -> Distribution | None:
    if name is None or not sample.find(name) or (values := sample.rows([name])[name]).drop_nulls().is_empty():
        return None
    if classes:
        binning = Binning(column=name, layout="levels", levels=classes)
    else:
        binning = choose_for_numbers(name, finite_numbers(values))
    return distributions(table, sample, [binning], roles)[0]


def _classes(table: Table, roles: Roles) -> tuple[Any, ...]:
    if roles.task == "regression":
        return ()
    columns = [name for name in (roles.target, roles.prediction) if name and table.find(name)]
    seen = [value for counts in table.frequent(columns, MOST_CLASSES).values() for value in counts] if columns else []
    spelled = {class_key(value): value for value in reversed(seen)}
    if set(spelled) <= {"0", "1"} and roles.positive is None:
        return spelled.get("0", 0), spelled.get("1", 1)
    return tuple(spelled[key] for key in sorted(spelled, key=lambda key: (key == class_key(roles.positive), key)))


def _threshold(rows: pl.DataFrame, roles: Roles) -> float | None:
    if isinstance(roles.threshold, TopShare) and roles.score in rows.columns:
        return float(np.quantile(finite_numbers(rows[roles.score]), 1 - roles.threshold.top))
    return roles.threshold if isinstance(roles.threshold, float) else None
