"""Write the reference and the JSON Schema from the classes: `make docs`."""

import inspect
import json
from pathlib import Path

from mlgate.changes import built_in_changes
from mlgate.checks.base import Check
from mlgate.policy import Policy, Promotion
from mlgate.policy.catalogue import STAGES, built_in_checks
from mlgate.policy.schema import policy_schema
from mlgate.roles import Labels
from mlgate.stats.metric_table import METRICS
from mlgate.tables.options import ReadOptions

DOCS = Path(__file__).parent


def options(cls, *, without=()):
    rows = []
    for name, field in cls.model_fields.items():
        if name not in without:
            rows.append(f"| `{field.alias or name}` | {default(cls, name)} | {meaning(field)} |")
    return ["| Key | Default | Meaning |", "|---|---|---|", *rows, ""] if rows else []


def default(cls, name):
    field = cls.model_fields[name]
    if field.is_required():
        return "required"
    value = cls.model_construct().model_dump(mode="json", include={name}, warnings=False)[field.alias or name]
    return "" if value in (None, []) or isinstance(value, dict) else f"`{json.dumps(value).strip(chr(34))}`"


def meaning(field):
    types = (field.annotation, *getattr(field.annotation, "__args__", ()))
    choices = [each for part in types for each in getattr(part, "__args__", ()) if type(each) is str]
    listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    return f"{field.description or ''}{listed}".replace("|", "\\|").strip()


def reference():
    yield from ["# Reference", "", "Generated from the classes by `make docs`.", ""]
    yield from ["## Top-level keys", "", *options(Policy, without=STAGES)]
    for key, cls in {"labels": Labels, "promotion": Promotion, "read": ReadOptions}.items():
        yield from [f"### `{key}`", "", *options(cls)]
    for stage in STAGES:
        yield from [f"## Checks under `{stage}`", ""]
        if stage == "rollout":
            yield from [f"These checks of the gate: {', '.join(f'`{name}`' for name in built_in_checks(stage))}.", ""]
            continue
        for name, cls in sorted(built_in_checks(stage).items(), key=lambda item: (item[1].family, item[0])):
            family = f", in the family `{cls.family}`" if stage == "gate" else ""
            yield from [f"### `{name}`", "", f"*A {cls.kind.title()}{family}.* {inspect.getdoc(cls)}", ""]
            yield from options(cls, without=Check.model_fields)
    yield from ["## Changes", ""]
    for kind, cls in built_in_changes().items():
        yield from [f"### `{kind}`", "", inspect.getdoc(cls), "", *options(cls, without=["kind"])]
    yield from ["## Metrics", "", "| Name | Is | Better | Reads | Options |", "|---|---|---|---|---|"]
    for name, metric in METRICS.items():
        better = "higher" if metric.higher_is_better else "lower"
        takes = ["class", "average"] * metric.per_class + [metric.option] * bool(metric.option)
        yield f"| `{name}` | {metric.title} | {better} | {metric.reads} | {', '.join(f'`{key}`' for key in takes)} |"


def pages():
    return {
        DOCS / "reference" / "checks.md": "\n".join(reference()) + "\n",
        DOCS / "policy.schema.json": json.dumps(policy_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
