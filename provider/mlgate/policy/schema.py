"""The policy's JSON Schema, for editors. It is generated from the classes, so it cannot fall behind them."""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from mlgate.policy.catalogue import STAGES, built_in_checks
from mlgate.policy.model import Policy

_USERS_OWN_CHECK = {
    "type": "object",
    "description": "A check of your own, by import path.",
    "properties": {"check": {"type": "string", "pattern": "[.:]"}},
    "required": ["check"],
}


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def policy_schema() -> dict[str, Any]:
    classes = [Policy, *(cls for stage in STAGES for cls in built_in_checks(stage).values())]
    references, shared = models_json_schema([(cls, "validation") for cls in classes], schema_generator=_WithoutTitles)
    definitions = shared["$defs"]
    schema = definitions.pop("Policy")
    for stage in STAGES:
        entries = [references[cls, "validation"] for cls in built_in_checks(stage).values()]
        for entry in entries:
            definition = definitions[entry["$ref"].rpartition("/")[2]]
            definition["required"] = ["check", *definition.get("required", ())]
        schema["properties"][stage] = {"type": ["array", "null"], "items": {"anyOf": [*entries, _USERS_OWN_CHECK]}}
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": "mlgate policy", "$defs": definitions}
