"""What every check has, whatever its stage."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from mlgate.judge import Kind
from mlgate.measurements import Severity
from mlgate.options import Options, mistake
from mlgate.roles import EVERY_TASK, Roles, TaskKind, misfit_for
from mlgate.tables.conditions import Where

if TYPE_CHECKING:
    import numpy as np

    from mlgate.models import Scored
    from mlgate.stats.metric_table import Grain
    from mlgate.tables.splitting import EachValue

Stage = Literal["data", "gate", "rollout", "monitor"]


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What the workflow must load for a check, so that it reads nothing else and can refuse at once."""

    columns: tuple[str, ...] = ()
    every_column: bool = False
    labels: bool = False
    train: bool = False
    tables: tuple[str | Path, ...] = ()
    """Other tables: by the name under which the caller gives them, or as a file beside the policy."""
    documents: tuple[Path, ...] = ()
    """Files to be read whole, such as a suite."""
    models: tuple[str, ...] = ()
    """Other models: a version of the policy's model, or an MLflow URI."""

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.documents, *(table for table in self.tables if isinstance(table, Path)))


@dataclass(frozen=True)
class Counted:
    """How rows must be counted for a gate check to be judged from the counts, as it is in a rollout."""

    reads: Grain
    rival: Literal["champion"] | Scored | None = None
    groups: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Columns whose values are kept apart, each with the edges of its bands if it has any."""
    cuts: tuple[float, ...] = ()
    """Outputs, or with a regression's labels errors, on either side of which rows are kept apart."""


class Check(Options):
    """Options, a docstring and a `measure` method. A check does no I/O, decides no status and catches no errors."""

    stage: ClassVar[Stage]
    kind: ClassVar[Kind]
    family: ClassVar[str]
    """What `only=` selects by, and the ledger stores. For a user's own check it is `custom`, whatever it extends."""
    tasks: ClassVar[frozenset[TaskKind]] = EVERY_TASK
    """Those that it applies to. A policy with another is refused."""
    takes_each: ClassVar[bool] = True
    """Not if it would find the same whichever rows it was given."""

    check: str
    name: str | None = Field(None, description="Shown in findings. It replaces a shared check of the same name.")
    severity: Severity = Field("block", description="Only `block` findings count towards the verdict.")
    where: Where | None = Field(None, description="The rows that the check applies to.")
    each: str | None = Field(None, min_length=1, description="A column. The check runs once for each of its values.")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("mlgate."):
            cls.family = "custom"
            cls.tasks = cls.tasks if "tasks" in vars(cls) else EVERY_TASK

    @model_validator(mode="before")
    @classmethod
    def _name_after_the_class(cls, given: Any) -> Any:
        is_unnamed = isinstance(given, Mapping) and cls.model_fields["check"].is_required()
        return {"check": cls.__name__, **given} if is_unnamed else given

    @model_validator(mode="after")
    def _refuse_a_senseless_each(self) -> Self:
        if self.each and not self.takes_each:
            raise mistake(f"`{self.check}` would find the same for every value, so it takes no `each`.", at="each")
        if self.each and self.needs().columns == (self.each,):
            raise mistake(f"The check looks only at {self.each}, so `each` must name another column.", at="each")
        return self

    @property
    def chosen_by(self) -> tuple[str, ...]:
        """The columns that `where` and `each` read."""
        return (*(self.where.columns if self.where else ()), *filter(None, [self.each]))

    def for_value(self, value: EachValue) -> Self:
        """This check with one value in its `where`, in place of `each`. It keeps its identity."""
        where = Where({**(self.where.root if self.where else {}), value.column: value.condition})
        return self.model_copy(update={"where": where, "each": None, "identity": self.identity})

    @property
    def subject(self) -> str | None:
        """What a finding is about when `measure` could not finish."""
        return getattr(getattr(self, "metric", None), "subject", None)

    def needs(self) -> Needs:
        """What this check reads, apart from the columns in `where` and `each`."""
        return Needs()

    def misfit(self, roles: Roles, stage: Stage) -> str | None:
        """Why a policy with these roles cannot have this check at that stage, if so."""
        from mlgate.stats.metrics import Metric

        if roles.kind not in self.tasks:
            return f"`{self.check}` {misfit_for(roles.kind, self.tasks)}"
        if self.each and [name.strip().casefold() for name in roles.ids] == [self.each.strip().casefold()]:
            return f"{self.each} is the `id`, which no finding may name, so `each` must be another column."
        metric = getattr(self, "metric", None)
        if not isinstance(metric, Metric):
            lacks_labels = roles.task == "graded" and self.needs().labels
            return f"`{self.check}` needs a target, and `task: graded` has none." if lacks_labels else None
        is_unchecked = roles.human and roles.prediction not in roles.human_columns
        if metric.name == "mean_grade" and stage == "monitor" and is_unchecked:
            return f"`human` names no column for the logged `{roles.prediction}`. Add one, or use `mean_judge_grade`."
        if metric.name == "mase" and stage != "gate":
            return "MASE is scaled on the training rows, which only the gate has. Here, use `pinball`, `mae` or `wape`."
        return metric.misfit(roles)

    def counted(self) -> Counted | None:
        """None if the check needs the rows themselves."""
        return None

    @classmethod
    def belongs_in(cls, stage: Stage) -> bool:
        return cls.stage == stage or (stage == "rollout" and cls.counted is not Check.counted)

    @classmethod
    def policy_name(cls) -> str:
        """What a policy writes after `check:`."""
        if cls.family == "custom":
            return f"{cls.__module__}.{cls.__qualname__}"
        return str(cls.model_fields["check"].default)

    @cached_property
    def identity(self) -> str:
        """A hash of what the check measures. Its name and severity play no part."""
        options = self.model_dump(
            mode="json", exclude_defaults=True, exclude={"name", "severity"}, context={"portable": True}
        )
        return hashlib.sha256(json.dumps([self.policy_name(), options], sort_keys=True).encode()).hexdigest()[:12]

    def rng(self) -> np.random.Generator:
        """Random draws of this check's own, so that adding a check changes no other figure."""
        import numpy as np

        return np.random.default_rng(int(self.identity, 16))
