"""A change of concept in the user's terms: for which rows, which way, and at what cost."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mlgate.phrases import figure, listed, percent, sentences, significant
from mlgate.stats.metrics import Metric

if TYPE_CHECKING:
    from mlgate.outcomes.comparison import Comparison, ConceptChange
    from mlgate.outcomes.expected_labels import Outcome
    from mlgate.profiles.coding import Coding

_MAX_TOLD = 2
"""An alert should be read at a glance. The details have the rest."""


class Account(NamedTuple):
    words: str
    details: dict[str, Any]


def account_of(
    change: ConceptChange, comparison: Comparison, costs: Sequence[str], target: str, codings: Sequence[Coding]
) -> Account:
    """Each figure on the window's labels stands beside what its inputs would have given under the old concept."""
    outcomes, weights = comparison.outcomes, comparison.window.truth.row_weights
    outcome = next((each for each in outcomes if each.name == change.outcome), outcomes[0])
    name, spell = outcome.name.replace("{}", target, 1), percent if comparison.window.task.has_classes else _rounded

    def moved(realised: float, estimate: float, **_: object) -> str:
        return f"the {name} is {'up' if realised > estimate else 'down'} from {spell(estimate)} to {spell(realised)}."

    changes = _changes(change, comparison, outcome, codings)
    means = (float(np.average(each, weights=weights)) for each in (outcome.seen, outcome.foreseen))
    overall: dict[str, Any] = {"of": f"The {name}", "realised": next(means), "estimate": next(means)}
    told = changes[:_MAX_TOLD]
    untold = [each for each in change.features if all(each != one["feature"] for one in told)]
    cost = [_cost(Metric(name=metric), comparison) for metric in costs[:1]]
    words = sentences(
        *(f"Where {each['where']}, {moved(**each)}" for each in told),
        "" if told else f"For the same inputs, {moved(**overall)}",
        f"The effect of {listed(untold)} is not what it was." if untold else "",
        *(_beside(**each) for each in cost),
    )
    return Account(words, {"features": change.features, "changes": changes, "costs": [overall, *cost]})


def _changes(
    change: ConceptChange, comparison: Comparison, outcome: Outcome, codings: Sequence[Coding]
) -> list[dict[str, Any]]:
    from mlgate.outcomes.differences import differences

    features, weights = comparison.window.features, comparison.window.truth.row_weights
    return [
        {"feature": features.names[column], "where": codings[column].describe(each.codes, features.columns[column])}
        | {"rows": each.rows, "realised": each.realised, "estimate": each.estimate}
        for column in map(features.names.index, change.features)
        for each in differences(outcome, features, column, weights)
    ]


def _cost(metric: Metric, comparison: Comparison) -> dict[str, Any]:
    rows = comparison.window
    expected = comparison.reference.metric(metric, 0.95).value + comparison.plain_change(metric, 0.95).value
    realised, estimate = metric.value(rows.truth, rows.require_outputs()), np.clip(expected, *metric.definition.bounds)
    return {"of": metric.heading, "realised": realised, "estimate": estimate}


def _beside(of: str, realised: float, estimate: float) -> str:
    return f"{of} is {figure(realised)}, where these inputs would have given {figure(estimate)}."


def _rounded(value: float) -> str:
    return figure(significant(value, 3))
