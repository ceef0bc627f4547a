"""What the explainers find, as plain figures."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict

Scale = Literal["prediction", "score", "log-odds", "label"]
"""What contributions are measured in. A `label` is 1 where the class is predicted, and 0 elsewhere."""
ShapMethod = Literal["linear", "tree", "kernel"]


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Effect(Result):
    """One way in which a feature moves the output."""

    level: str | None
    """A category. None stands for higher values."""
    raises: bool
    of_class: str | None
    """Whose score, if there are more than two classes."""

    def __str__(self) -> str:
        return f"{self.level or 'higher'} {'raises' if self.raises else 'lowers'} {self.of_class or 'it'}"


class FeatureImportance(Result):
    feature: str
    shap: float
    """The mean size of its contribution to a row's output."""
    direction: Literal[-1, 0, 1]
    """Whether higher values raise or lower the output. 0 if they do neither throughout, or have no order."""
    effects: tuple[Effect, ...] = ()
    """What most clearly raises the output and lowers it, also for categories and among many classes."""
    permutation: float | None = None
    """How much worse the metric gets when it is shuffled."""
    share: float | None = None
    """Of all the permutation importance, as the `importance` check has it."""


class Dependence(Result):
    """The output as one feature is set to each of some values."""

    feature: str
    values: tuple[float, ...] | tuple[str, ...]
    mean: tuple[float, ...]
    """The partial dependence."""
    rows: tuple[tuple[float, ...], ...]
    """Some rows' own (ICE) curves."""


class Branch(Result):
    """A node of the surrogate tree. A leaf has an outcome, and any other node two branches."""

    condition: str
    outcome: str | None = None
    branches: tuple[Branch, ...] = ()


class IfThen(Result):
    conditions: tuple[str, ...]
    outcome: str | float
    coverage: float
    """The share of held-out rows that meet the conditions."""
    fidelity: float | None
    """The share of those where the model agrees: for regression, to half a standard deviation of its predictions."""


class Surrogate(Result):
    """A small tree that imitates the model, and its leaves as rules."""

    tree: Branch
    rules: tuple[IfThen, ...]
    fidelity: float
    """On held-out rows, the share of the model's labels that it matches, or for regression R2."""
    baseline: float
    """The fidelity of always giving the same answer."""


class Contribution(Result):
    name: str
    """A column, or a word."""
    amount: float
    value: str | None = None


class TrainingRow(Result):
    row: int
    """Its position in the training data, from 0."""
    id: str | None
    label: str | float
    influence: float
    """Its pull on the output, as a share of all rows' pulls. Negative pulls it down."""


class Case(Result):
    """Why one row gets its output: `base` and the contributions add up to `total`."""

    name: str
    prediction: str | float
    score: float | None
    of_class: str | None
    method: ShapMethod
    scale: Scale
    base: float
    total: float
    contributions: tuple[Contribution, ...]
    """Largest first."""
    words: dict[str, tuple[Contribution, ...]] = {}
    """For each column of free text, what its words add to the output for an empty text."""
    training_rows: tuple[TrainingRow, ...] = ()
