"""A metric as a policy names it, with its value, its interval and its paired gain."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, GetJsonSchemaHandler, model_validator

from mlgate.errors import CheckError
from mlgate.measurements import Estimate
from mlgate.options import Options, imported, mistake
from mlgate.phrases import figure, percent, unknown
from mlgate.roles import OF_SEVERAL, ROW_BY_ROW, Roles, misfit_for
from mlgate.stats import targets
from mlgate.stats.confusion import Average
from mlgate.stats.functions import call, flawless
from mlgate.stats.intervals import Linearised, share_interval, student_interval, unseen_share, weighted_mean
from mlgate.stats.losses import OUTCOMES
from mlgate.stats.metric_table import METRICS, RECALL_AT_K, Definition, Grain, Reads
from mlgate.stats.resampling import bootstrap
from mlgate.stats.rows import Array, Outputs, Truth, class_name

ClassName = Annotated[str, BeforeValidator(class_name)]

_FEW_ROWS = 10
_AVERAGED = [
    f"{name}_{way}"
    for name, row in METRICS.items()
    if row.tasks & OF_SEVERAL
    for way in ("macro", "micro", "weighted")[: 2 + row.per_class]
]


class Paired(NamedTuple):
    """A metric for two models on the same rows."""

    new: float
    old: float
    gain: Estimate


class Metric(Options):
    """`f1`, `f1_macro`, `{name: fbeta, beta: 2}`, or the import path of a function like scikit-learn's."""

    name: str = Field(description="A built-in metric, or the import path of a function of `y_true` and `y_pred`.")
    of_class: ClassName | None = Field(None, alias="class", description="One class. Of two, the positive by default.")
    target: str | None = Field(None, description="One of several targets.")
    average: Literal[Average, "micro"] | None = Field(
        None,
        description="Over classes or targets; `macro` by default. `micro` takes all the targets' answers together.",
    )
    k: int | None = Field(None, ge=1, description="For a ranking: how many places count. By default, all.")
    season: int | None = Field(None, ge=1, description="For `mase`: how many steps of time it has. 1 by default.")
    quantile: float | None = Field(None, description="For `pinball`: one level. By default, the mean over all.")
    between: tuple[float, float] | None = Field(None, description="For `coverage`: the levels of the two ends.")
    beta: float | None = Field(None, gt=0, description="For `fbeta`: how many times recall outweighs precision.")
    fpr: float | None = Field(None, gt=0, lt=1, description="For `recall_at_fpr`: the false positive rate.")
    costs: dict[ClassName, float] | dict[ClassName, dict[ClassName, float]] | None = Field(
        None, description="For `cost`: by outcome, such as `false_negative`, or by true and then predicted class."
    )
    better: Literal["higher", "lower"] | None = Field(
        None, description="For a function: `higher` (the default) or `lower`."
    )
    on_scores: bool = Field(False, description="For a function: give it scores in place of labels.")

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, given: Any) -> Any:
        given = {"name": given} if isinstance(given, str) else given
        if isinstance(given, Mapping) and given.get("name") in _AVERAGED:
            name, average = given["name"].rsplit("_", 1)
            return {**given, "name": name, "average": average}
        return given

    @model_validator(mode="after")
    def _refuse_what_does_not_fit(self) -> Self:
        if self.is_custom and not callable(imported(self.name)):
            raise mistake(f"{self.name} is not a function.")
        if not self.is_custom and self.name not in METRICS:
            raise mistake(unknown("metric", self.name, [*METRICS, *_AVERAGED]), at="name")
        required, given = self.definition.option, self.model_dump(exclude_defaults=True)
        allowed = {"name", required, self.definition.optional, "class" if self.definition.per_class else None}
        allowed |= {"average", "target"} if self.definition.tasks & OF_SEVERAL else set()
        for key in given:
            if key not in allowed and not (self.is_custom and key in ("better", "on_scores")):
                raise mistake(f"The metric {self.name} takes no `{key}`.", at=key)
        if required and not given.get(required):
            raise mistake(f"The metric {self.name} needs `{required}`, as in {{name: {self.name}, {required}: ...}}.")
        if self.average and (self.of_class is not None or self.target):
            raise mistake(
                f"A metric takes `{'target' if self.target else 'class'}` or `average`, not both.", at="average"
            )
        if self.between and self.between[0] >= self.between[1]:
            raise mistake("`between` takes the lower level first.", at="between")
        for key, cost in (self.costs or {}).items():
            if isinstance(cost, float) and key not in OUTCOMES:
                raise mistake(unknown("outcome", key, OUTCOMES), at="costs")
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"anyOf": [{"type": "string", "examples": list(METRICS)}, handler(core_schema)]}

    @property
    def is_custom(self) -> bool:
        return "." in self.name or ":" in self.name

    @property
    def definition(self) -> Definition:
        if not self.is_custom:
            return RECALL_AT_K if self.name == "recall" and self.k else METRICS[self.name]
        title = re.split("[.:]", self.name)[-1]
        reads: Reads = "scores" if self.on_scores else "labels"
        return Definition(title, reads, self.better != "lower", (-math.inf, math.inf), tasks=ROW_BY_ROW)

    def misfit(self, roles: Roles) -> str | None:
        """Why a policy with these roles cannot have this metric, if so."""
        if roles.kind not in self.definition.tasks:
            hint = " Give it a `k`." if (self.name, roles.kind) == ("recall", "ranking") else ""
            return f"{self.heading} {misfit_for(roles.kind, self.definition.tasks)}{hint}"
        if roles.kind in OF_SEVERAL:
            if self.of_class is not None or (self.average == "weighted" and not self.definition.per_class):
                return f"For several targets, {self.name} takes a `target`, or a macro or micro `average`."
            return unknown("target", self.target, roles.targets) if self.target not in (None, *roles.targets) else None
        if self.target or self.average == "micro" or (self.average and not self.definition.per_class):
            return f"{self.heading} is for a policy with several targets."
        if self.name == "mase" and not roles.time:
            return "MASE needs the policy's `time`, to put each series in order."
        levels = [*(self.between or ()), *filter(None, [self.quantile]), *[0.5] * (self.reads == "values")]
        if roles.quantiles and (lacking := [level for level in levels if level not in roles.quantiles]):
            return f"{self.heading} needs the quantile {lacking[0]} in the policy's `prediction`."
        return None

    @property
    def reads(self) -> Reads:
        return self.definition.reads

    @property
    def grain(self) -> Grain:
        if self.reads == "scores":
            return "scores" if self.definition.loss else "ranks"
        return "errors" if self.name in ("mae", "rmse") else self.reads

    @property
    def higher_is_better(self) -> bool:
        return self.definition.higher_is_better

    @property
    def is_proper(self) -> bool:
        """It is best for the true probabilities, so it sees a new base rate as well as a worse ranking."""
        return self.name in ("brier", "log_loss")

    @property
    def sign(self) -> int:
        """What a rise in the metric is multiplied by to make a gain."""
        return 1 if self.higher_is_better else -1

    @property
    def subject(self) -> str:
        """What findings call it: `roc_auc`, `f1_macro`, `recall:cat`."""
        averaged = f"{self.name}_{self.average}" if self.average else self.name
        levels = self.quantile or "-".join(map(str, self.between or ()))
        part = next((each for each in (self.of_class, self.target, levels or None) if each is not None), None)
        return averaged + (f"@{self.k}" if self.k else "") + ("" if part is None else f":{part}")

    @property
    def title(self) -> str:
        """What the middle of a sentence calls it: "ROC AUC", "macro F1", "recall of cat"."""
        words = [
            self.average,
            f"F{figure(self.beta)}" if self.beta else self.definition.title,
            None if self.of_class is None else f"of {self.of_class}",
            f"of {self.target}" if self.target else None,
            f"at {percent(self.fpr)} false positives" if self.fpr else None,
            f"at {self.k or self.quantile}" if self.k or self.quantile else None,
            "from quantile {} to {}".format(*self.between) if self.between else None,
        ]
        return " ".join(word for word in words if word)

    @property
    def heading(self) -> str:
        """The title at the start of a sentence."""
        return self.title if self.is_custom else self.title[0].upper() + self.title[1:]

    def value(self, truth: Truth, outputs: Outputs) -> float:
        """The metric on these rows, by their weights. NaN, or a CheckError that says why, if it is not defined."""
        return self._call(truth, outputs) if self.is_custom else self.linearised(truth, outputs).value

    def refuse_wrong_way(self, truth: Truth, outputs: Outputs) -> None:
        """A loss that was taken for a score would make the worse model win. Flawless outputs show which it is."""
        if self.is_custom and self.better is None and self._call(truth, flawless(truth)) < self._call(truth, outputs):
            hint = f"{{name: {self.name}, better: lower}}"
            raise CheckError(f"{self.heading} is lower for flawless predictions, so say which way is better: {hint}.")

    def losses(self, truth: Truth, outputs: Outputs) -> Array | None:
        """Each row's loss, if the metric follows from their mean: a mistake for accuracy, a square for RMSE."""
        self._refuse_unsuitable(truth)
        loss = None if truth.task in OF_SEVERAL else self.definition.loss
        return loss(truth, outputs, **self._options(truth)) if loss else None

    def linearised(self, truth: Truth, outputs: Outputs) -> Linearised:
        """A built-in metric with each row's influence on it, from which any contrast's variance follows."""
        self._refuse_unsuitable(truth)
        if truth.task in OF_SEVERAL:
            return self._across_targets(truth, outputs)
        if self.definition.figure:
            return self.definition.figure(truth, outputs, **self._options(truth))
        if (losses := self.losses(truth, outputs)) is None:
            raise CheckError(f"This needs a built-in metric, not {self.name}.")
        return weighted_mean(losses, truth.row_weights, truth.counts)

    def _across_targets(self, truth: Truth, outputs: Outputs) -> Linearised:
        figure = self.model_copy(update={"average": None, "target": None}).linearised
        if self.target:
            return targets.of_target(figure, truth, outputs, self.target)
        if self.average == "micro":
            return targets.micro(figure, truth, outputs)
        if self.name == "accuracy" and not self.average:
            return targets.all_right(truth, outputs)
        return targets.averaged(figure, truth, outputs, by_positives=self.average == "weighted")

    def estimate(self, truth: Truth, outputs: Outputs, confidence: float = 0.95, *, skewed: bool = False) -> Estimate:
        """The metric with its interval: Wilson's if it is bounded, else Student's. A function's is a bootstrap.

        `skewed` is for an interval that people read or a limit must hold. It would blunt a search for a rise in a loss.
        """
        if self.is_custom:
            value = self.value(truth, outputs)
            return bootstrap(value, lambda rows: self._call(truth[rows], outputs[rows]), truth, confidence)
        return self.interval(self.linearised(truth, outputs), truth, confidence, skewed=skewed)

    def interval(self, metric: Linearised, truth: Truth, confidence: float, *, skewed: bool = False) -> Estimate:
        """`estimate`, for a caller that wants several of one built-in metric."""
        least, most = self.definition.bounds
        if math.isinf(span := most - least):
            return _within(student_interval(metric, truth, confidence, skewed=skewed), least, most)
        share = Linearised((metric.value - least) / span, metric.influence / span, metric.support)
        ends = share_interval(share, truth, confidence, counted=self.reads == "labels")
        evidence = ends.evidence and replace(ends.evidence, reach=span * (ends.evidence.reach or 0))
        return Estimate(metric.value, least + span * ends.low, least + span * ends.high, truth.rows, evidence)

    def gain(self, truth: Truth, new: Outputs, old: Outputs, confidence: float = 0.95) -> Estimate:
        """How much better `new` is than `old` on the same rows. Positive is better for every metric."""
        return self.compare(truth, new, old, confidence).gain

    def compare(
        self, truth: Truth, new: Outputs, old: Outputs, confidence: float = 0.95, *, relative_margin: float = 0
    ) -> Paired:
        """Two models on the same rows, by the paired delta method, which for ROC AUC is DeLong's.

        A margin that is a share of the old metric is uncertain too, and the interval takes that in.
        """
        if truth.served_by_new is None and self._reads_the_same(new, old):
            value = self.value(truth, new)
            nothing = 0.0 if math.isfinite(value) else math.nan
            return Paired(value, value, Estimate(nothing, nothing, nothing, truth.rows))
        if self.is_custom:
            return self._compare_by_resampling(truth, new, old, confidence, relative_margin)

        ours, theirs = (self.linearised(*each) for each in truth.of_each(new, old))
        if (served := truth.served_by_new) is not None:
            ours, theirs = _of_arm(ours, truth, served), _of_arm(theirs, truth, ~served)
        margin_slope = relative_margin * math.copysign(1, theirs.value)
        lead = self.sign * (ours.influence - theirs.influence)
        gain = Linearised(
            self.sign * (ours.value - theirs.value) + 0.0,
            lead - margin_slope * theirs.influence,
            min(ours.support or theirs.support, theirs.support or ours.support),
            of_ranks=self.name == "roc_auc",
            step=min(ours.step, theirs.step),
            checked=None if ours.checked is None or theirs.checked is None else ours.checked | theirs.checked,
        )
        # Rows that all agree show no variance, though the next rows might differ.
        span = self.definition.bounds[1] - self.definition.bounds[0]
        is_coarse = self.reads == "labels" or gain.support < _FEW_ROWS or np.abs(lead).max() < 1e-15
        least_reach = unseen_share(gain.support, confidence) if is_coarse and math.isfinite(span) else 0
        interval = student_interval(gain, truth, confidence, least_reach=least_reach)
        return Paired(ours.value, theirs.value, _within(interval, -span, span))

    def _compare_by_resampling(
        self, truth: Truth, new: Outputs, old: Outputs, confidence: float, margin: float
    ) -> Paired:
        def lead(rows: Array) -> float:
            ours, theirs = self._call(truth[rows], new[rows]), self._call(truth[rows], old[rows])
            return self.sign * (ours - theirs) - margin * abs(theirs)

        for outputs in (new, old):
            self.refuse_wrong_way(truth, outputs)
        ours, theirs = self._call(truth, new), self._call(truth, old)
        return Paired(ours, theirs, bootstrap(self.sign * (ours - theirs), lead, truth, confidence))

    def _reads_the_same(self, new: Outputs, old: Outputs) -> bool:
        if self.reads == "scores":
            return np.array_equal(new.require_scores(), old.require_scores())
        if new.human is not None and not np.array_equal(new.human, old.human, equal_nan=True):  # type: ignore[arg-type]
            return False
        have_same_scores = self.reads != "quantiles" or np.array_equal(new.scores, old.scores)  # type: ignore[arg-type]
        return have_same_scores and np.array_equal(new.predictions, old.predictions)

    def _options(self, truth: Truth) -> dict[str, Any]:
        keys = filter(None, (self.definition.option, self.definition.optional))
        options = {key: value for key in keys if (value := getattr(self, key)) is not None}
        if self.of_class is not None:
            options["over"] = truth.code(self.of_class)
        elif self.definition.per_class:
            options["over"] = self.average or (1 if len(truth.classes) == 2 else "macro")
        return options

    def _refuse_unsuitable(self, truth: Truth) -> None:
        if not truth.units:
            raise CheckError(f"There are no rows to measure {self.title} on.")
        if truth.task not in self.definition.tasks:
            raise CheckError(f"{self.heading} {misfit_for(truth.task, self.definition.tasks)}")

    def _call(self, truth: Truth, outputs: Outputs) -> float:
        self._refuse_unsuitable(truth)
        return call(imported(self.name), truth, outputs, on_scores=self.on_scores)


def _of_arm(figure: Linearised, truth: Truth, own: Array) -> Linearised:
    """Assumes that the arms were weighted to one mix of classes, so that all rows share in the luck of that mix."""
    influence = np.zeros(len(own))
    influence[own] = figure.influence
    if truth.classes:
        labels, weights = truth.values, truth.row_weights
        of_all, of_own = (each / np.bincount(labels, each)[labels].clip(1e-300) for each in (weights, weights * own))
        influence += np.bincount(labels, influence)[labels] * (of_all - of_own)
    if figure.checked is None:
        return replace(figure, influence=influence)
    checked = own.copy()
    checked[own] = figure.checked
    return replace(figure, influence=influence, checked=checked)


def _within(estimate: Estimate, least: float, most: float) -> Estimate:
    return replace(estimate, low=max(estimate.low, least), high=min(estimate.high, most))
