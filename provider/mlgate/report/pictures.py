"""Why an image model decides as it does, as JSON, text and a page."""

from __future__ import annotations

from mlgate.explanations.pictures import Picture
from mlgate.explanations.results import Result
from mlgate.phrases import counted, figure, one_line
from mlgate.report.contents import DataSummary, ModelSummary


class Pictures(Result):
    """It holds the images that were asked for, and no others."""

    format: int = 1
    model: ModelSummary
    data: DataSummary
    pictures: tuple[Picture, ...]

    def to_json(self, *, indent: int | None = None) -> str:
        return self.model_dump_json(indent=indent)

    def to_html(self) -> str:
        from mlgate.report.html import templates

        return templates().get_template("pictures.html").render(explanation=self)

    def __str__(self) -> str:
        lines = [f"{self.model} on {counted(len(self.pictures), 'image')}; the HTML page has the pictures.", ""]
        for each in self.pictures:
            predicted = each.prediction if isinstance(each.prediction, str) else figure(each.prediction)
            lines.append(f"{each.name} is predicted as {predicted}.")
        return "\n".join(map(one_line, lines))
