"""What the policy says about the table: which column plays which part."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from mlgate.options import Duration, Options, Several

TaskName = Literal["classification", "regression"]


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
    overdue_after: Duration | None = Field(None, description="Labels still absent after this long are a problem.")


class Roles(Options):
    """The part that each column plays, and how scores become labels."""

    task: TaskName = "classification"
    target: str | None = Field(None, description="The column to predict.")
    positive: bool | int | float | str | None = Field(
        None, description="The positive one of two classes. May be left out for 0/1 and true/false."
    )
    id: str | None = Field(None, description="The column that identifies a row.")
    features: Several[str] | None = Field(
        None, description="By default the model's inputs, else every column with no role."
    )
    time: str | None = Field(None, description="When a row happened. Intervals then take each day as one unit.")
    weight: str | None = Field(None, description="The column that says how much a row counts.")
    cluster: str | None = Field(None, description="Rows that share this column's value are one unit in intervals.")
    prediction: str = Field("prediction", description="The column with the logged label or value.")
    score: str = Field("score", description="The column with the logged probability of the positive class.")
    scored_by: str | None = Field(None, description="The column with the model version that scored the row.")
    threshold: float | TaggedThreshold | TopShare = Field(
        0.5,
        description="Where scores become positive labels: a number, `{tag: NAME}` on each version, or `{top: 0.01}`.",
    )
    labels: Labels = Field(default_factory=Labels, description="How labels arrive in production.")

    @property
    def columns_with_a_role(self) -> tuple[str, ...]:
        named = self.target, self.id, self.time, self.weight, self.cluster, self.prediction, self.score, self.scored_by
        return tuple(dict.fromkeys(name for name in named if name is not None))
