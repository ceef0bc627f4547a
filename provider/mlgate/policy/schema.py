"""The policy's JSON Schema, for editors. It is generated from the classes, so it cannot fall behind them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from mlgate.changes import built_in_changes
from mlgate.options import Options
from mlgate.policy.catalogue import STAGES, built_in_checks
from mlgate.policy.policy import Policy


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def policy_schema() -> dict[str, Any]:
    checks = dict.fromkeys(cls for stage in STAGES for cls in built_in_checks(stage).values())
    classes: list[type[Options]] = [Policy, *checks, *built_in_changes().values()]
    references, shared = models_json_schema([(cls, "validation") for cls in classes], schema_generator=_WithoutTitles)
    definitions = shared["$defs"]

    def chosen_by(key: str, choices: Iterable[type[Options]]) -> list[Any]:
        """One of these classes, or a user's own by import path."""
        built_in = [{**references[cls, "validation"], "required": [key]} for cls in choices]
        return [*built_in, {"type": "object", "properties": {key: {"pattern": "[.:]"}}, "required": [key]}]

    several_changes = {"type": "array", "items": {"$ref": "#/$defs/Change"}}
    definitions["Change"] = {"anyOf": [*chosen_by("kind", built_in_changes().values()), several_changes]}
    plain_values = {"type": ["string", "number", "boolean", "array"]}
    definitions["Condition"] = {"anyOf": [plain_values, definitions["Condition"]]}
    schema = definitions.pop("Policy")
    for stage in STAGES:
        entries = chosen_by("check", built_in_checks(stage).values())
        schema["properties"][stage] = {"type": ["array", "null"], "items": {"anyOf": entries}}
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": "mlgate policy", "$defs": definitions}
