"""Build the profile that windows of production are compared with."""

from __future__ import annotations

from typing import Any

from mlgate.checks.monitoring.variation import MIN_ROWS
from mlgate.checks.scored_rows import ScoredRows
from mlgate.errors import CheckError, DataError
from mlgate.identifiers import masked
from mlgate.models.model import Model
from mlgate.policy import Policy, PolicyLike, load_policy
from mlgate.profiles import Profile
from mlgate.profiles.reference import Reference
from mlgate.tables.holding import held
from mlgate.tables.sources import open_table
from mlgate.tables.table import Table
from mlgate.workflows.each import segment_name


def profile(reference_data: Any, policy: PolicyLike, model: Any = None) -> Profile:
    """Reduce the reference to counts and a bounded sample. Without `model`, outputs are read from logged columns."""
    policy = load_policy(policy)
    gated = reference_data if isinstance(reference_data, ScoredRows) else None
    table = open_table(reference_data, policy.read) if gated is None else gated.table
    if table.row_count == 0:
        raise DataError(f"The reference, {table.source}, has no rows.")
    named = _named_columns(policy)
    attribute = any(check.check == "attribution_drift" for check in policy.monitor)
    wheres = {masked(str(check.where)): check.where for check in policy.monitor if check.where and not check.each}
    try:
        if gated is not None:
            reference = Reference.with_outputs(
                gated.predictions, gated.candidate, gated.outputs(gated.candidate), gated.read
            )
        elif model is None:
            reference = Reference.logged(held(table), policy)
        else:
            reference = Reference.scored(table, policy, _open(model))
        reference = reference.under_pseudonyms()
        watched = {table.find(name) for name in (*reference.features, *named)}
        named += [name for name, field in table.fields.items() if field.path[0] in watched]
        parts = {name: reference.where(where) for name, where in wheres.items()}
        segments = {
            name: part.profile(named, attribute=attribute) for name, part in parts.items() if part.rows.table.row_count
        }
        for name, check in {segment_name(check): check for check in policy.monitor if check.each}.items():
            kept = reference.where(check.where) if check.where else reference
            by_value = kept.by_value(str(check.each)).items()
            # The quantiles of fewer rows would be those rows' own values.
            large = ((value, part) for value, part in by_value if part.rows.table.row_count >= MIN_ROWS)
            own = {value.label: part.profile(named, attribute=attribute) for value, part in large}
            segments[name] = Profile(rows=0, features=(), columns={}, segments=own)
        return reference.profile(named, attribute=attribute).model_copy(update={"segments": segments})
    except CheckError as error:
        raise DataError(f"The reference cannot be profiled. {error}") from None


def profiled_columns(policy: Policy) -> list[str]:
    """What a gate must read, beside the roles and the model's inputs, for its rows to serve as a reference."""
    in_wheres = (name for check in policy.monitor for name in check.chosen_by)
    return [*(policy.features or ()), *_named_columns(policy), *in_wheres]


def _named_columns(policy: Policy) -> list[str]:
    return [name for check in policy.monitor if check.check == "feature_drift" for name in check.needs().columns]


def open_reference(reference: Any, policy: Policy) -> Profile | Table:
    """A Profile, the folder of a saved one, or data."""
    if isinstance(reference, Profile):
        return reference
    return Profile.load(reference) if Profile.is_saved_in(reference) else open_table(reference, policy.read)


def lacks_outputs(reference: Profile | Table, policy: Policy) -> bool:
    logged = (*policy.prediction_columns, *policy.score_columns, policy.score)
    return isinstance(reference, Table) and not any(map(reference.find, logged))


def as_profile(reference: Any, policy: Policy, model: Any = None) -> Profile:
    """The rows of a reference that is data stay at hand, for the checks that can use them."""
    opened = open_reference(reference, policy)
    return (
        opened if isinstance(opened, Profile) else profile(opened, policy, model).model_copy(update={"origin": opened})
    )


def _open(model: Any) -> Model:
    from mlgate.registry.models import open_model

    return open_model(model)
