"""What a run found."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from datetime import datetime
from html import escape
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from mlgate.checks.base import Stage
from mlgate.errors import DataError, UsageError
from mlgate.judge import Finding, Verdict, decide
from mlgate.phrases import counted

FORMAT = 1


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, serialize_by_alias=True, validate_by_name=True)


class DataSummary(_Part):
    """The rows that were checked."""

    source: str
    columns: dict[str, str] = Field(alias="schema")
    rows: int
    fingerprint: str | None = None


class ModelSummary(_Part):
    """A model that took part."""

    name: str
    version: int | None = None
    threshold: float | None = None
    mismatched_requirements: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name} version {self.version}"


class WindowSummary(_Part):
    """Which stretch of production a monitor report is about."""

    key: str
    """Names the window: two reports with one key are about the same rows."""
    position: float
    """Orders windows: the start as a POSIX time, or a count."""
    start: datetime | None = None
    end: datetime | None = None


class LabelSummary(_Part):
    """Where a window's labels stand."""

    state: Literal["awaited", "overdue", "partial", "final"]
    count: int = 0
    """How many of its rows have one."""
    due: datetime | None = None
    """From when the window is worth judging again."""

    @property
    def were_judged(self) -> bool:
        return self.state in ("partial", "final")


def window_label(key: str) -> str:
    """A window's key for a person: times without the parts that are zero."""
    return re.sub(r"(?<=\d)T(\d\d:\d\d(?::(?!00)\d\d)?)(?::00)?Z", r" \1 UTC", key.replace("T00:00:00Z", ""))


class Report(_Part):
    """The findings of one stage, in the policy's order, and the verdict that follows from them."""

    format: int = FORMAT
    stage: Stage
    findings: tuple[Finding, ...]
    rules_hash: str
    data: DataSummary
    model: str | None = Field(None, description="The registered model.")
    candidate: ModelSummary | None = None
    champion: ModelSummary | None = None
    attempt: int | None = None
    window: WindowSummary | None = None
    labels: LabelSummary | None = None
    notes: tuple[str, ...] = ()
    seconds: float = 0.0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        return decide(self.findings)[0]

    @property
    def reason(self) -> str:
        """Why the verdict is what it is, in a sentence or two."""
        obstacles = decide(self.findings)[1]
        if not obstacles:
            passed = sum(finding.status == "pass" for finding in self.findings)
            skipped = sum(finding.status == "skipped" for finding in self.findings)
            judged = len(self.findings) - skipped
            warned = f", with {counted(judged - passed, 'warning')}" if judged > passed else ""
            others = f"; {counted(skipped, 'more was', 'more were')} skipped" if skipped else ""
            return f"{passed:,} of {counted(judged, 'finding')} passed{warned}{others}."
        first = obstacles[0]
        unopposed = first.status == "skipped" and first.check == "beats_champion"
        more = f" ({len(obstacles) - 1:,} more in the report.)" if len(obstacles) > 1 else ""
        return f"{first.message}{' No other check shows that the candidate is any good.' if unopposed else ''}{more}"

    @property
    def title(self) -> str:
        """What the report is about."""
        rows = counted(self.data.rows, "row")
        if self.candidate:
            against = f" against {self.champion}" if self.champion else ""
            return f"Gate of {self.candidate}{against}, on {rows}"
        if self.window:
            return f"Monitoring of {self.model or self.data.source}, window {window_label(self.window.key)}, on {rows}"
        return f"Validation of {self.data.source}, on {rows}"

    def findings_by_urgency(self) -> list[Finding]:
        """What blocks, then what warns, then the rest; within each, in the policy's order."""

        def urgency(finding: Finding) -> tuple[int, bool]:
            if finding.status in ("pass", "skipped"):
                return 2, finding.status == "pass"
            return int(finding.severity == "warn"), not finding.is_problem

        return sorted(self.findings, key=urgency)

    def to_text(self) -> str:
        from mlgate.report.text import plain_text

        return plain_text(self)

    def to_html(self, history: Iterable[Report] = ()) -> str:
        """One page that needs no network. With the reports of earlier windows, it draws performance over time."""
        from mlgate.report.html import report_page
        from mlgate.report.trend import Trend

        return report_page(self, Trend.up_to(self, history))

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles out of the notebook.
        style = "width: 100%; height: 36rem; border: 0; resize: vertical"
        return f'<iframe title="mlgate report" sandbox style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'

    def to_dict(self) -> dict[str, Any]:
        fields = self.model_dump(mode="json", exclude=set() if self.labels else {"labels"})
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
            return cls.model_validate(fields)
        except (ValueError, LookupError, TypeError):
            raise DataError("This is not an mlgate report, or it is damaged.") from None


def assert_passes(report: Report) -> None:
    """Fail a test, with the findings that stand in the way, unless the verdict is `pass`."""
    __tracebackhide__ = True
    verdict, obstacles = decide(report.findings)
    if verdict != "pass":
        lines = [f"  {finding.status}: {finding.check}: {finding.message}" for finding in obstacles]
        raise AssertionError("\n".join([f"The {report.stage} verdict is {verdict}.", *lines]))
