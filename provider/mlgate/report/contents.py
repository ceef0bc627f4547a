"""What a run found, as the text and the pages read it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from mlgate.checks.base import Stage
from mlgate.judge import Finding, Verdict, decide
from mlgate.phrases import counted, listed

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


class ReferenceSummary(_Part):
    """What a window was compared with."""

    version: int | str | None = None
    """The version that served the rows, if that is known."""
    source: str | None = None
    """None for a stored profile."""
    rows: int
    key: str

    def __str__(self) -> str:
        return f"{self.source or 'A stored profile'}, {counted(self.rows, 'row')}"


class EarlierResult(_Part):
    """What the gate said of the same version before."""

    time: datetime
    verdict: Verdict
    reason: str
    """Empty where another DAG gated it, whose records this report's readers may have no right to."""
    same_rows: bool
    same_rules: bool
    report: str

    def __str__(self) -> str:
        outcome = {"pass": "passed", "hold": "was held", "fail": "failed"}[self.verdict]
        setting = f"on {'these' if self.same_rows else 'other'} rows{'' if self.same_rules else ', under other rules'}"
        why = self.reason or "That was in another DAG."
        return f"On {moment(self.time)} this version {outcome} {setting}. {why}"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def window_label(key: str) -> str:
    """A window's key for a person: times without the parts that are zero."""
    key = re.sub(r"(?<=:\d\d)\.\d+Z", "Z", key)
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
    made: datetime | None = Field(default_factory=lambda: datetime.now(UTC), description="The first release has none.")
    references: tuple[ReferenceSummary, ...] = ()
    earlier: tuple[EarlierResult, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        return decide(self.findings)[0]

    @property
    def reason(self) -> str:
        """Why the verdict is what it is, in a sentence or two."""
        obstacles = _each_cause_once(decide(self.findings)[1])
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
            versions = listed(each.version for each in self.references if each.version)
            model = (self.model or self.data.source) + (versions and f" version {versions}")
            return f"Monitoring of {model}, window {window_label(self.window.key)}, on {rows}"
        return f"Validation of {self.data.source}, on {rows}"

    @property
    def next_step(self) -> str:
        """What to do about a batch that is refused. A gate's and a window's findings say so themselves."""
        if self.stage != "data" or self.verdict == "pass":
            return ""
        advice = "Mend the data where it is made, or, if the data is right, change the rule in the policy."
        if any(finding.is_problem and finding.details.get("broken_rows") for finding in self.findings):
            advice += (
                " To see the rows that break a rule, give the validation a file as `broken_rows` (`--broken-rows`)."
                " `clean_rows` gets the others."
            )
        return advice

    def findings_by_urgency(self) -> list[Finding]:
        """What blocks, then what warns, then the rest; within each, in the policy's order."""

        def urgency(finding: Finding) -> tuple[int, bool]:
            if finding.status in ("pass", "skipped"):
                return 2, finding.status == "pass"
            return int(finding.severity == "warn"), not finding.is_problem

        return _each_cause_once(sorted(self.findings, key=urgency))


def _each_cause_once(findings: Sequence[Finding]) -> list[Finding]:
    """A missing column, or champion, stops every check that needs it. The first then speaks for all."""
    by_cause = defaultdict(list)
    for place, finding in enumerate(findings):
        causes = {"error": finding.message, "skipped": (finding.name or finding.check, finding.message)}
        by_cause[causes.get(finding.status, place)].append(finding)
    told = []
    for first, *others in by_cause.values():
        _, *names = dict.fromkeys(each.name or each.check for each in (first, *others))
        message = f"{first.message} That also stops {listed(names)}."
        told.append(first.model_copy(update={"message": message}) if names else first)
    return told
