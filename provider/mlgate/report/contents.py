"""What a run found, as the text and the pages read it."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from mlgate.checks.base import Stage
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


def window_start(key: str) -> str:
    """What follows "since": a window's date, or else its name."""
    return window_label(key.partition("/")[0]) if re.match(r"\d{4}-\d\d-\d\d", key) else f"window {key}"


class Contents(_Part):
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
            if self.window:
                return f"Rollout of {self.candidate}{against}, with window {window_label(self.window.key)}, of {rows}"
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
