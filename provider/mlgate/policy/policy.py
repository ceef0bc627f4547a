"""The rules for one model."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, cast, overload

from pydantic import (
    BeforeValidator,
    Field,
    SerializationInfo,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from mlgate.checks.base import Check, Stage
from mlgate.errors import PolicyError
from mlgate.options import Duration, Options, PolicyPath, Several, mistake, read_beside_policy
from mlgate.phrases import listed, unknown
from mlgate.policy.catalogue import STAGES, built_in_checks, parse_check
from mlgate.roles import ROW_BY_ROW, Roles
from mlgate.tables.options import ReadOptions

if TYPE_CHECKING:
    from mlgate.checks.batch import DataCheck
    from mlgate.checks.trial import GateCheck
    from mlgate.checks.window import MonitorCheck


def _parse_entry(given: Any, info: ValidationInfo) -> Check:
    return parse_check(given, cast(Stage, info.field_name), info.context)


Entry = Annotated[Check, BeforeValidator(_parse_entry)]


class Promotion(Options):
    """What must happen between a passing gate and a move of the alias."""

    approval: Literal["never", "on_hold", "always"] = Field("never", description="When to ask a person.")
    approvers: Several[str] | None = Field(None, description="Only the Airflow users with these ids may approve.")
    expires: Duration | None = Field(None, description="How long after its result an approval can be given and used.")
    via: str | None = Field(
        None, description="An alias that a version must hold first. With `rollout:`, it is `challenger` by default."
    )
    rollout_for: Duration = Field(
        timedelta(days=30), description="How long after its first labels an undecided challenger is withdrawn."
    )
    guard_for: Duration | None = Field(
        None, description="How long after a promotion the former champion comes back if the new one proves worse."
    )


class Policy(Roles):
    """The rules for one model: what its data, its candidates and its production traffic must meet."""

    model: str | None = Field(None, description="The registered model in MLflow. Needed only for registry work.")
    alias: str = Field("champion", description="The alias that serving reads.")
    promotion: Promotion = Field(default_factory=Promotion, description="Approval, and how a rollout goes.")
    read: ReadOptions = Field(default_factory=ReadOptions, description="What settles a file that is ambiguous.")
    extends: PolicyPath | None = Field(None, description="A file of shared rules.")

    data: tuple[Entry, ...] = ()
    gate: tuple[Entry, ...] = ()
    rollout: tuple[Entry, ...] = ()
    monitor: tuple[Entry, ...] = ()

    @field_validator(*STAGES, mode="before")
    @classmethod
    def _allow_an_empty_section(cls, given: Any) -> Any:
        return () if given is None else given

    @model_validator(mode="after")
    def _refuse_repeated_names(self) -> Self:
        for stage in STAGES:
            names = Counter(check.name for check in getattr(self, stage) if check.name)
            if repeated := [repr(name) for name, count in names.items() if count > 1]:
                raise mistake(f"More than one {stage} check is named {listed(repeated)}.", at=stage)
        return self

    def refuse_misfits(self) -> None:
        """Once any shared rules are merged in, since the task and the checks may come from different files."""
        if fault := self._fault_in_roles():
            raise PolicyError(fault)
        for stage in STAGES:
            for check in getattr(self, stage):
                if misfit := check.misfit(self, stage):
                    raise PolicyError(f"{misfit} See `{check.check}` under `{stage}:`.")

    def _fault_in_roles(self) -> str | None:
        is_several = len(self.targets) > 1
        if self.task == "ranking" and not self.group:
            return "A ranking needs `group`: the column that says which rows were ranked together, such as the query."
        if self.task == "graded" and (self.target or self.labels.missing == "negative"):
            return "`task: graded` takes no `target` or `missing`. Grades are in `score`, and people's in `human`."
        if self.human and self.task != "graded":
            return "`human` is for the grades that people gave, under `task: graded`."
        if len({*self.human_columns, *self.human_columns.values()}) < 2 * len(self.human_columns):
            return "Each column in `human` holds one grader's grades for one model, so none can be named twice."
        if self.group and self.task not in ("regression", "ranking"):
            return "`group` is a forecast's series or a ranking's query. For rows that err together, use `cluster`."
        if self.quantiles and (self.task != "regression" or is_several):
            return "Quantiles in `prediction` need `task: regression`, and one target."
        if is_several and self.task not in ROW_BY_ROW:
            return f"`task: {self.task}` takes one target."
        if is_several and self.labels.missing == "negative":
            return "`missing: negative` is for one target. Give each row all its labels."
        return None

    def require_a_sound_rollout(self) -> None:
        self.checks("rollout")
        guard_for, mature_after = self.promotion.guard_for, self.labels.mature_after
        if guard_for and not any(
            (check.check, check.severity) == ("beats_champion", "block") for check in self.rollout
        ):
            raise PolicyError("`guard_for` needs a blocking `beats_champion` under `rollout:`, to tell which is worse.")
        if guard_for and mature_after and guard_for <= mature_after:
            raise PolicyError("`guard_for` would end before any label is mature. Make it longer than `mature_after`.")

    @field_serializer(*STAGES)
    def _spell_checks(self, checks: tuple[Check, ...], info: SerializationInfo) -> list[dict[str, Any]]:
        return [
            {"check": check.policy_name()}
            | check.model_dump(mode=info.mode, exclude_defaults=True, exclude={"check"}, context=info.context)
            for check in checks
        ]

    @overload
    def checks(self, stage: Literal["data"], only: Iterable[str] | None = None) -> tuple[DataCheck, ...]: ...
    @overload
    def checks(self, stage: Literal["gate", "rollout"], only: Iterable[str] | None = None) -> tuple[GateCheck, ...]: ...
    @overload
    def checks(self, stage: Literal["monitor"], only: Iterable[str] | None = None) -> tuple[MonitorCheck, ...]: ...
    def checks(self, stage: Stage, only: Iterable[str] | None = None) -> tuple[Check, ...]:
        """The checks of a stage, or of some of its families. Refuses a stage that could never stop anything."""
        checks: tuple[Check, ...] = getattr(self, stage)
        if not checks:
            raise PolicyError(f"The policy has no `{stage}:` checks.")
        if stage in ("gate", "rollout") and all(check.severity != "block" for check in checks):
            raise PolicyError(f"Every {stage} check is only a warning, so the {stage} could never refuse a model.")
        labelled = [check.check for check in checks if check.needs().labels]
        if labelled and self.target is None and self.task != "graded":
            raise PolicyError(f"The policy needs a `target` for {listed(dict.fromkeys(labelled))}.")
        if only is None:
            return checks

        wanted = [only] if isinstance(only, str) else list(only)
        families = {"custom", *(cls.family for cls in built_in_checks(stage).values())}
        for family in wanted:
            if family not in families:
                raise PolicyError(unknown("family of checks", family, sorted(families)))
        if chosen := tuple(check for check in checks if check.family in wanted):
            return chosen
        raise PolicyError(f"The policy has no {listed(wanted, joiner='or')} checks under `{stage}:`.")

    @property
    def registered_model(self) -> str:
        if self.model is None:
            raise PolicyError("The policy needs a `model` key with the registered model's name.")
        return self.model

    @property
    def via(self) -> str | None:
        """The alias that a version holds before it becomes champion."""
        via = self.promotion.via or ("challenger" if self.rollout else None)
        if self.rollout and via and via.casefold() == self.alias.casefold():
            raise PolicyError(f"A rollout needs two aliases, but `alias` and `promotion.via` are both {via!r}.")
        return via

    def rules_hash(self, stage: Stage) -> str:
        """A hash of all that decides this stage's findings, the content of its files included, and nothing else."""
        keys = {stage, "read", *Roles.model_fields}
        if stage not in ("monitor", "rollout"):
            keys -= {"labels", "scored_by"}
        rules = self.model_dump(mode="json", include=keys, exclude_defaults=True, context={"portable": True})
        digest = hashlib.sha256(json.dumps(rules, sort_keys=True).encode())
        for check in getattr(self, stage):
            for path in check.needs().files:
                digest.update(read_beside_policy(path))
        return digest.hexdigest()[:16]

    def extending(self, shared: Policy) -> Policy:
        """The shared rules with this policy laid over them."""
        own = {key: getattr(self, key) for key in self.model_fields_set}
        for stage in STAGES:
            merged = [*getattr(shared, stage), *getattr(self, stage)]
            own[stage] = tuple({check.name or index: check for index, check in enumerate(merged)}.values())
        for key in ("promotion", "labels", "read"):
            # Setting `expires` here must not drop a shared `approval: always`.
            section: Options = getattr(self, key)
            given = {name: getattr(section, name) for name in section.model_fields_set}
            own[key] = getattr(shared, key).model_copy(update=given)
        return shared.model_copy(update=own | {"extends": None})
