"""From a path, a dict or a Policy to a Policy with its shared rules merged in."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mlgate.errors import PolicyError
from mlgate.policy.catalogue import STAGES
from mlgate.policy.document import Document, read_document
from mlgate.policy.policy import Policy

PolicyLike = Policy | Mapping[str, Any] | str | os.PathLike[str]

MAX_EXTENDS = 10


def load_policy(policy: PolicyLike, *, model: str | None = None) -> Policy:
    """Read and check a policy. `model` takes the place of the one that it names."""
    loaded = merged(policy_chain(policy), model)
    loaded.refuse_misfits()
    return loaded


def load_without_checks(policy: PolicyLike, *, model: str | None = None) -> Policy:
    """For its other keys, where the checks' libraries or the user's own classes may not be installed."""
    return merged(policy_chain(policy, without=STAGES), model)


def merged(chain: list[Policy], model: str | None = None) -> Policy:
    *overlays, loaded = chain
    for own in reversed(overlays):
        loaded = own.extending(loaded)
    return loaded.model_copy(update={"model": model}) if model else loaded


def policy_chain(policy: PolicyLike, without: Collection[str] = ()) -> list[Policy]:
    """A policy as it is written, then the one that it extends, and so on."""
    chain = [_parse(policy, without)]
    while (shared := chain[-1].extends) is not None:
        if len(chain) > MAX_EXTENDS:
            raise PolicyError(f"`extends` runs in a circle, or through more than {MAX_EXTENDS} files, at {shared}.")
        chain.append(_parse(shared, without))
    return chain


def _parse(policy: PolicyLike, without: Collection[str]) -> Policy:
    if isinstance(policy, Policy):
        return policy
    if not isinstance(policy, Mapping | str | os.PathLike):
        raise PolicyError(f"A policy is a path, a dict or a Policy, not {type(policy).__name__}.")
    document = None if isinstance(policy, Mapping) else read_document(Path(policy))
    values = document.values if document else policy
    if not isinstance(values, Mapping):
        raise PolicyError(f"{policy} is not a policy, which has keys such as `target:` and `data:`.")
    wanted = {key: value for key, value in values.items() if key not in without}
    try:
        return Policy.model_validate(wanted, context={"folder": document.path.parent if document else Path()})
    except ValidationError as error:
        raise PolicyError(_explain(error.errors(), values, document)) from None


def _explain(errors: list[ErrorDetails], values: Any, document: Document | None) -> str:
    """One sentence on the first mistake. Where several types were tried, our own validators know best."""
    place = _place(errors[0]["loc"], values)
    rivals = [error for error in errors if _place(error["loc"], values)[: len(place)] == place]
    error = max(rivals, key=lambda rival: rival["type"] in ("mistake", "value_error") and rival["input"] is not None)
    place = _place(error["loc"], values)
    context = error.get("ctx", {})

    key = next((step for step in reversed(place) if isinstance(step, str)), "the policy")
    if error["type"] == "mistake":
        sentence = context["sentence"]
    elif error["type"] == "value_error":
        sentence = str(context["error"])
    elif error["type"] == "missing":
        sentence = f"The key {error['loc'][-1]!r} is required."
    else:
        complaint = error["msg"].replace("a valid tuple", "a list").replace("Tuple", "List").split(" or instance of")[0]
        complaint = complaint.split(", unable to parse")[0]
        shown = f", not {error['input']!r}" if isinstance(error["input"], str | int | float) else ""
        sentence = f"`{key}`: {complaint}{shown}."

    if document:
        return f"{document.path}, line {document.line([*place, context.get('key')])}: {sentence}"
    return f"In the policy{' at ' if place else ''}{'.'.join(map(str, place))}: {sentence}"


def _place(location: tuple[int | str, ...], values: Any) -> list[int | str]:
    """The steps of pydantic's location that the user wrote, without its names for the types that it tried."""
    place = []
    for step in location:
        in_list = isinstance(values, list | tuple) and isinstance(step, int) and step < len(values)
        if in_list or (isinstance(values, Mapping) and step in values):
            place.append(step)
            values = values[step]
    return place
