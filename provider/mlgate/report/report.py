"""The report that users get, with its ways out and back in: text, a page and JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable
from html import escape
from typing import Any

from mlgate.errors import DataError, UsageError
from mlgate.judge import decide
from mlgate.report.contents import FORMAT, Contents


class Report(Contents):
    """The findings of one stage, in the policy's order, and the verdict that follows from them."""

    def to_text(self) -> str:
        from mlgate.report.text import plain_text

        return plain_text(self)

    def to_markdown(self) -> str:
        """For a comment on a pull request."""
        from mlgate.report.markdown import markdown

        return markdown(self)

    def to_html(self, history: Iterable[Report] = ()) -> str:
        """One page that needs no network. With the reports of earlier windows, it draws performance over time."""
        from mlgate.report.history import History
        from mlgate.report.html import report_page

        earlier = list(history)
        return report_page(
            self, History.of([*earlier, self], up_to=self.window.key) if self.window and earlier else None
        )

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles out of the notebook.
        style = "width: 100%; height: 36rem; border: 0; resize: vertical"
        return f'<iframe title="mlgate report" sandbox style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'

    def to_dict(self) -> dict[str, Any]:
        unused = {name for name in ("labels", "made", "references", "earlier") if not getattr(self, name)}
        fields = self.model_dump(mode="json", exclude=unused)
        return {key: fields[key] for key in ("format", "stage", "verdict")} | fields

    def to_json(self, *, indent: int | None = None) -> str:
        return json.dumps(self.to_dict(), indent=indent, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> Report:
        try:
            fields = json.loads(text)
            if fields["format"] > FORMAT:
                raise UsageError(f"This report has format {fields['format']}, which needs a newer mlgate.")
            if due := [each["details"]["labels_due"] for each in fields["findings"] if "labels_due" in each["details"]]:
                # The first release said so only in the findings.
                fields.setdefault("labels", {"state": "awaited", "due": min(due)})
            return cls.model_validate({"made": None} | fields)
        except (ValueError, LookupError, TypeError):
            raise DataError("This is not an mlgate report, or it is damaged.") from None


def assert_passes(report: Report) -> None:
    """Fail a test, with the findings that stand in the way, unless the verdict is `pass`."""
    __tracebackhide__ = True
    verdict, obstacles = decide(report.findings)
    if verdict != "pass":
        lines = [f"  {finding.status}: {finding.check}: {finding.message}" for finding in obstacles]
        raise AssertionError("\n".join([f"The {report.stage} verdict is {verdict}.", *lines]))
