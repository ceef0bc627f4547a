"""The counts of all windows so far, as the Trial that the gate's checks take."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from mlgate.checks.base import Needs
from mlgate.checks.scored_rows import ScoredRows
from mlgate.checks.trial import Trial
from mlgate.models import Scored
from mlgate.models.classes import ABSENT
from mlgate.models.model import adapt
from mlgate.predictions.blocks import even_count
from mlgate.predictions.units import COUNT, UNIT
from mlgate.roles import Roles
from mlgate.stats.rows import Truth, class_key
from mlgate.tables.sources import open_table
from mlgate.workflows.rollout.counting import BUCKETS, DAY, WEIGHT, Counts
from mlgate.workflows.rollout.outputs import ARM, BY_PEOPLE
from mlgate.workflows.rollout.rare_groups import by_name_where_known


class _Arms(Trial):
    """Both models read the same columns, and a metric takes each one's own rows."""

    @cached_property
    def truth(self) -> Truth:
        return replace(super().truth, served_by_new=self.column(ARM).to_numpy() == 1)


@dataclass(frozen=True, eq=False)
class Pool:
    entries: pl.DataFrame
    roles: Roles
    """The policy's own."""
    models: list[Scored]

    @classmethod
    def of(cls, windows: Mapping[str, Counts], roles: Roles) -> Pool:
        """By each window's key, newest first. Those that were logged in another form than the newest are left out."""
        newest = next(iter(windows.values()))
        form = newest.outputs, ARM in newest.counts
        alike = {
            each.batch or key: pl.DataFrame(
                {DAY: f"window {key}", WEIGHT: each.counts[COUNT]} | each.counts, strict=False
            )
            for key, each in windows.items()
            if (each.outputs, ARM in each.counts) == form
        }
        entries = pl.concat(alike.values(), how="diagonal_relaxed").with_columns(pl.col(WEIGHT).cast(pl.Float64))
        entries = by_name_where_known(entries)
        models = [Scored(**each) for each in newest.outputs]
        if roles.task != "classification" and roles.target in entries.columns:
            errors = {name for model in models for name in model.columns}
            entries = entries.with_columns(entries[name] + entries[roles.sole_target] for name in errors)
        if roles.task == "classification":
            entries = _with_one_negative(entries, [*roles.targets, *(model.prediction for model in models)], roles)
        if entries[DAY].dtype.is_numeric():
            entries = entries.with_columns(pl.col(DAY).cast(pl.Int32).cast(pl.Date))
        if UNIT in entries.columns:
            entries = entries.with_columns(pl.col(UNIT).fill_null(pl.int_range(pl.len()) % BUCKETS))
        return cls(entries, roles, models)

    @property
    def is_canary(self) -> bool:
        return ARM in self.entries.columns

    @property
    def of_candidate(self) -> Pool:
        return replace(self, entries=self.entries.filter(pl.col(ARM) == 1).drop(ARM)) if self.is_canary else self

    @property
    def with_even_arms(self) -> Pool:
        """Each day weighs the same in both arms, so that a canary whose share grows is not judged on other days.

        So does each class, since which arm drew more of the hard class is most of the luck in a canary.
        """
        if not self.is_canary:
            return self
        weight, days = pl.col(WEIGHT), self.entries.filter(pl.col(ARM).n_unique().over(DAY) == 2)
        day, arm = weight.sum().over(DAY), weight.sum().over(DAY, ARM)
        # In proportion to what the day says about the difference, which rests on its smaller arm.
        even = days.with_columns(weight * (day - arm) / day)
        if self.roles.task == "classification":
            label = str(self.roles.target)
            by_rows = weight * pl.col(COUNT).sum().over(ARM) / pl.col(COUNT).sum()
            even = even.with_columns(weight * by_rows.sum().over(label) / weight.sum().over(label, ARM))
        return replace(self, entries=even)

    @property
    def rows(self) -> int:
        return int(self.entries[COUNT].sum())

    @property
    def unit(self) -> str:
        return "day" if self.entries[DAY].dtype == pl.Date else "period" if self.roles.time else "window"

    @cached_property
    def days(self) -> int:
        """As many of equal size as would say the same, so that a few stray rows do not make a day."""
        return round(even_count(self.entries.group_by(DAY).agg(pl.col(WEIGHT).sum())[WEIGHT].to_numpy()))

    @property
    def lacks_a_class(self) -> bool:
        if self.roles.task != "classification" or self.roles.target not in self.entries.columns:
            return False
        arms = self.entries.partition_by(ARM) if self.is_canary else [self.entries]
        return any(arm[self.roles.sole_target].n_unique() < 2 for arm in arms)

    def trial(self, *, by_day: bool = True) -> Trial:
        cluster = UNIT if UNIT in self.entries.columns else None
        own = {"weight": WEIGHT, "cluster": cluster, "time": DAY if by_day else None, "logged": self.roles.prediction}
        own |= dict.fromkeys(("id", "group", "features"))
        human = self.roles.human and {each.columns[0]: BY_PEOPLE(each.columns[0]) for each in self.models}
        # Any other threshold was applied before the rows were counted.
        threshold = self.roles.threshold if isinstance(self.roles.threshold, float) else 0.5
        roles = self.roles.model_copy(update=own | {"threshold": threshold, "human": human})
        candidate, *rivals = map(adapt, self.models)
        needs = [Needs(every_column=True)]
        scored = ScoredRows(open_table(self.entries), roles, needs, candidate, next(iter(rivals), None))
        return (_Arms if self.is_canary else Trial)(scored)


def _with_one_negative(entries: pl.DataFrame, names: list[Any], roles: Roles) -> pl.DataFrame:
    """A window that showed only the positive class could not tell what the other is called."""
    texts = [entries[name] for name in dict.fromkeys(names) if name and entries.schema.get(name) == pl.String]
    others = (each for values in texts for each in values.unique().sort() if each != ABSENT)
    negative = next((each for each in others if class_key(each) != class_key(roles.positive)), ABSENT)
    return entries.with_columns(values.replace(ABSENT, negative) for values in texts)
