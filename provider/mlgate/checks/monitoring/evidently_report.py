"""Run Evidently on samples of a window and its reference."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlgate.errors import CheckError
from mlgate.options import imported
from mlgate.phrases import unknown
from mlgate.predictions.task import Binary

if TYPE_CHECKING:
    from mlgate.checks.window import Window
    from mlgate.tables.table import Table

SAMPLE_ROWS = 10_000


def build_metric(name: str, options: Mapping[str, Any]) -> Any:
    from evidently import metrics, presets
    from evidently.core.container import MetricContainer
    from evidently.core.metric_types import Metric

    known = {each: getattr(module, each) for module in (metrics, presets) for each in module.__all__}
    try:
        cls = imported(name) if "." in name or ":" in name else known.get(name)
    except ValueError as error:
        raise CheckError(str(error)) from None
    if not (isinstance(cls, type) and issubclass(cls, (Metric, MetricContainer))):
        raise CheckError(unknown("Evidently metric or preset", name, known))
    try:
        return cls(**options)
    except (TypeError, ValueError) as error:
        raise CheckError(f"{name} does not take these options: {' '.join(str(error).split())}.") from None


def run_evidently(
    metrics: Sequence[Any],
    window: Window,
    rows: int,
    *,
    only: Sequence[str] = (),
    labels: bool = False,
    tests: bool = False,
) -> Any:
    """Evidently's snapshot. It is shown `only` these columns, or else all but the id, the time and the target.

    With `labels`, it is also shown the target and the logged outputs.
    """
    from evidently import DataDefinition, Dataset, Report

    table, reference, roles = window.table, window.reference_rows, window.roles
    hidden = {table.find(name) for name in (*roles.ids, roles.time, *(() if labels else roles.targets)) if name}
    columns = [name for name in table.schema if name not in hidden and (reference is None or reference.find(name))]
    if only:
        outputs = (*roles.targets, roles.prediction, roles.score) if labels else ()
        named = {*map(table.require, only), *(table.find(name) for name in outputs if name)}
        columns = [name for name in columns if name in named]
    definition = DataDefinition(
        numerical_columns=[name for name in columns if table.kind(name) in ("int", "float")],
        categorical_columns=[name for name in columns if table.kind(name) in ("text", "bool")],
        **(_task(window, columns) if labels else {}),
    )

    def dataset(source: Table) -> Any:
        return Dataset.from_pandas(source.sample(columns, rows).rows.to_pandas(), data_definition=definition)

    current, compared = dataset(table), reference and dataset(reference)
    try:
        with warnings.catch_warnings(action="ignore"):
            return Report(list(metrics), include_tests=tests).run(current, compared)
    except Exception as error:
        # Evidently's messages can quote rows.
        hint = " If it compares with the reference, give that as data: a profile holds no rows." * (reference is None)
        raise CheckError(f"Evidently raised {type(error).__name__}.{hint}") from None


def _task(window: Window, columns: Sequence[str]) -> dict[str, list[Any]]:
    from evidently import BinaryClassification, MulticlassClassification, Regression

    roles = window.roles
    target, prediction = window.table.require(roles.sole_target), window.table.require(roles.prediction)
    if roles.task == "regression":
        return {"regression": [Regression(target=target, prediction=prediction)]}
    if not isinstance(window.profile.task, Binary):
        return {"classification": [MulticlassClassification(target=target, prediction_labels=prediction)]}
    positive = window.table.value(target, window.profile.classes[1])
    score = roles.score if roles.score in columns else None
    task = BinaryClassification(
        target=target, prediction_labels=prediction, prediction_probas=score, pos_label=positive
    )
    return {"classification": [task]}
