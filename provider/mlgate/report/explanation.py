"""Why a model decides as it does, as JSON, text and a page."""

from __future__ import annotations

from pydantic import Field

from mlgate.explanations.results import Case, Dependence, FeatureImportance, Result, Scale, ShapMethod, Surrogate
from mlgate.phrases import counted, figure, listed, one_line, percent, significant
from mlgate.report.contents import DataSummary, ModelSummary

_MAX_TOLD = 10


class Explanation(Result):
    """It holds no row of the data, apart from the `cases` that were asked for."""

    format: int = 1
    model: ModelSummary
    data: DataSummary
    target: str | None
    of_class: str | None = Field(description="The class whose score the curves show. None for regression.")
    metric: str | None = Field(description="What permutation importance is measured in. None without labels.")
    method: ShapMethod
    scale: Scale
    importance: tuple[FeatureImportance, ...]
    dependence: tuple[Dependence, ...]
    surrogate: Surrogate
    cases: tuple[Case, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def output(self) -> str:
        """What the features' effects are on."""
        if any(effect.of_class for each in self.importance for effect in each.effects):
            return "a class's score"
        return f"the score of {self.of_class}" if self.of_class else "the prediction"

    def to_json(self, *, indent: int | None = None) -> str:
        return self.model_dump_json(indent=indent)

    def to_html(self) -> str:
        from mlgate.report import explanation_charts
        from mlgate.report.html import templates

        return templates().get_template("explanation.html").render(explanation=self, draw=explanation_charts)

    def __str__(self) -> str:
        shown = self.importance[:_MAX_TOLD]
        width = max(len(each.feature) for each in shown) + 2
        heads = f"{'':{width}}{'SHAP':>9}  Permutation  Effect on {self.output}"
        lines = [f"{self.model} on {counted(self.data.rows, 'row')}", "", heads]
        for each in shown:
            share = "" if each.share is None else percent(round(each.share, 3))
            size = figure(significant(each.shap, 3)) if each.shap > 1e-4 * shown[0].shap else "0"
            effects = "; ".join(map(str, each.effects))
            lines.append(f"{each.feature:{width}}{size:>9}  {share:>11}  {effects}".rstrip())
        for case in self.cases:
            reasons = listed(f"{each.name} ({each.amount:+.3g})" for each in case.contributions[:3])
            predicted = case.prediction if isinstance(case.prediction, str) else figure(case.prediction)
            lines += ["", f"{case.name} is predicted as {predicted}, mostly for {reasons}."]
        return "\n".join(map(one_line, [*lines, *(["", *self.notes] if self.notes else [])]))
