"""What the policy says about the table: which column plays which part."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field

from mlgate.column_names import quoted
from mlgate.errors import CheckError
from mlgate.options import Duration, Options, Several

TaskName = Literal["classification", "regression", "ranking", "graded"]
TaskKind = Literal[TaskName, "forecast", "multilabel", "multioutput"]
"""The policy's `task`, told apart further by its quantiles or its several targets."""

DEFAULT_THRESHOLD = 0.5
EVERY_TASK: frozenset[TaskKind] = frozenset(get_args(TaskKind))
WITH_A_TARGET = EVERY_TASK - {"graded"}
"""A graded model's answers are not in the rows, and mlgate never runs it."""
OF_CLASSES: frozenset[TaskKind] = frozenset({"classification"})
OF_VALUES: frozenset[TaskKind] = frozenset({"regression", "forecast"})
OF_SEVERAL: frozenset[TaskKind] = frozenset({"multilabel", "multioutput"})
ROW_BY_ROW = OF_CLASSES | OF_VALUES
"""Each row has one label, and one answer that is right or wrong by itself."""

_SPELLED: dict[TaskKind, str] = {
    **{name: f"`task: {name}`" for name in get_args(TaskName)},
    "forecast": "quantiles in `prediction`",
    "multilabel": "several labels as its `target`",
    "multioutput": "several numbers as its `target`",
}


def _one_or_several(names: str | tuple[str, ...]) -> str | tuple[str, ...]:
    if not isinstance(names, str) and (not names or len(set(names)) < len(names)):
        raise ValueError("Name at least one column, and none twice.")
    return names if isinstance(names, str) or len(names) > 1 else names[0]


def _in_rising_order(given: str | dict[float, str]) -> str | dict[float, str]:
    if isinstance(given, str):
        return quoted(given)
    if not given or not all(0 < level < 1 for level in given) or len(set(given.values())) < len(given):
        raise ValueError("Quantiles lie between 0 and 1, and each has a column of its own, as in {0.1: p10, 0.9: p90}.")
    return {level: quoted(given[level]) for level in sorted(given)}


Names = Annotated[str | tuple[str, ...], AfterValidator(_one_or_several)]


class TaggedThreshold(Options):
    """Each model version brings its own threshold."""

    tag: str = Field(description="The model version's tag that holds it.")


class TopShare(Options):
    """Each model flags the same share of rows."""

    top: float = Field(gt=0, lt=1, description="The share of rows to flag, highest scores first.")


class Labels(Options):
    """How labels arrive in production."""

    missing: Literal["unknown", "negative"] = Field("unknown", description="What a row without a label means.")
    mature_after: Duration | None = Field(None, description="A window's labels are judged this long after its end.")
    overdue_after: Duration | None = Field(
        None, description="Labels still absent after this long are a problem. Without it, 45 days with no labels are."
    )


class Roles(Options):
    """The part that each column plays, and how scores become labels."""

    task: TaskName = "classification"
    target: Names | None = Field(None, description="The column to predict, or several. In a ranking, the relevance.")
    positive: bool | int | float | str | None = Field(
        None, description="The positive one of two classes. May be left out for 0/1 and true/false."
    )
    id: Names | None = Field(None, description="The column that identifies a row, or several that do so together.")
    group: str | None = Field(None, description="The column with a forecast's series, or a ranking's query.")
    features: Several[str] | None = Field(
        None, description="By default the model's inputs, else every column with no role."
    )
    time: str | None = Field(None, description="When a row happened. Intervals then take each day as one unit.")
    weight: str | None = Field(None, description="The column that says how much a row counts.")
    cluster: str | None = Field(None, description="Rows that share this column's value are one unit in intervals.")
    logged: Annotated[str | dict[float, str], AfterValidator(_in_rising_order)] = Field(
        "prediction",
        alias="prediction",
        description="The column with the logged label or value, or a forecast's quantiles: `{0.1: p10, 0.9: p90}`.",
    )
    score: str = Field("score", description="The column with the logged probability of the positive class, or grade.")
    human: str | dict[str, str] | None = Field(
        None,
        description="People's grades for some rows, which correct the judge's: the column that goes with `score`, or "
        "one for each of the judge's columns, as in `{new: new_checked, old: old_checked}`.",
    )
    scored_by: str | None = Field(None, description="The column with the model version that scored the row.")
    threshold: float | TaggedThreshold | TopShare = Field(
        DEFAULT_THRESHOLD,
        description="Where scores become positive labels: a number, `{tag: NAME}` on each version, or `{top: 0.01}`.",
    )
    labels: Labels = Field(default_factory=Labels, description="How labels arrive in production.")

    @property
    def kind(self) -> TaskKind:
        if len(self.targets) > 1:
            return "multilabel" if self.task == "classification" else "multioutput"
        return "forecast" if self.quantiles else self.task

    @property
    def ids(self) -> tuple[str, ...]:
        return _all_of(self.id)

    @property
    def targets(self) -> tuple[str, ...]:
        return _all_of(self.target)

    @property
    def sole_target(self) -> str:
        if not isinstance(self.target, str):
            raise CheckError(
                "This is for a policy with one `target`." if self.target else "The policy has no `target`."
            )
        return self.target

    @property
    def quantiles(self) -> Mapping[Any, str]:
        """A forecast's columns, by rising level."""
        return {} if isinstance(self.logged, str) else self.logged

    @property
    def middle(self) -> float:
        """The level of the quantile that stands for the forecast where one number is needed."""
        return float(min(self.quantiles, key=lambda level: abs(level - 0.5)))

    @property
    def parts(self) -> tuple[Any, ...]:
        """Where a model gives several numbers a row, what each is for: a target, or a quantile's level."""
        return self.targets if self.kind in OF_SEVERAL else tuple(self.quantiles)

    @property
    def prediction(self) -> str:
        """The column with the logged label or value. A task with no such thing has its `score` in its place."""
        if not isinstance(self.logged, str):
            return self.logged[self.middle]
        has_only_scores = self.task not in ROW_BY_ROW and self.logged == "prediction"
        return self.score if has_only_scores else self.logged

    @property
    def prediction_columns(self) -> tuple[str, ...]:
        """For several targets they are `prediction_a`, `prediction_b` and so on."""
        several = self.kind in OF_SEVERAL
        return tuple(f"{self.prediction}_{name}" for name in self.parts) if several else (self.prediction,)

    @property
    def score_columns(self) -> tuple[str, ...]:
        """Of the `parts`. Those of classes are the task's to say."""
        if self.kind == "multilabel":
            return tuple(f"{self.score}_{name}" for name in self.parts)
        return tuple(self.quantiles.values())

    @property
    def human_columns(self) -> dict[str, str]:
        """By the judge's column that each goes with."""
        named = {self.prediction: self.human} if isinstance(self.human, str) else self.human or {}
        return {quoted(judge): quoted(people) for judge, people in named.items()}

    @property
    def label_columns(self) -> tuple[str, ...]:
        """What may come later than the rows, to be joined by id."""
        return self.targets or tuple(self.human_columns.values())

    @property
    def columns_with_a_role(self) -> tuple[str, ...]:
        about_rows = *self.label_columns, *self.ids, self.group, self.time, self.weight, self.cluster
        named = *about_rows, *self.prediction_columns, *self.score_columns, self.score, self.scored_by
        named += tuple(self.human_columns)
        return tuple(dict.fromkeys(name for name in named if name is not None))


def _all_of(names: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names or ()


def misfit_for(kind: TaskKind, fitting: frozenset[TaskKind]) -> str:
    """The end of a sentence on a check or a metric that is only for other tasks."""
    nearest = next(each for each in _SPELLED if each in fitting)
    return f"is not for a policy with {_SPELLED[kind]}, but for one with {_SPELLED[nearest]}."
