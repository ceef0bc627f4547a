"""What a monitor check is given, and the classes that it extends."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from mlgate.checks.accepted import Breakage
from mlgate.checks.base import Check, Stage
from mlgate.column_names import unquoted
from mlgate.errors import UsageError
from mlgate.judge import Finding, Kind, S
from mlgate.measurements import Measurement
from mlgate.predictions.predictions import Predictions, only_labelled
from mlgate.profiles import Profile
from mlgate.profiles.columns.binning import Binning, count
from mlgate.profiles.columns.clusters import cluster_size
from mlgate.roles import Roles
from mlgate.stats.shift import Floats
from mlgate.tables.table import Table

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, kw_only=True)
class Window:
    """One stretch of production, as one check sees it."""

    table: Table
    """The rows that the check's `where` keeps. For a check that needs labels, they are under the target's name."""
    roles: Roles
    reference: Profile | None
    now: datetime
    reference_rows: Table | None = None
    """Only when the reference was given as data."""
    days: float = 1.0
    """How long the window is."""
    start: datetime | None = None
    is_bounded: bool = False
    """Whether its start and length were given, and are not merely those of its rows."""
    is_cut_short: bool = False
    """It is the last of a replay, and the data ends within it."""
    champion_since: datetime | None = None
    parts: int = 1
    """The check runs for each version of the model and each value of `each`, which share its false alarms."""
    findings: Mapping[str | None, Sequence[Finding]] = field(default_factory=dict)
    """What `earlier` returns, by subject."""
    of_all_checks: Sequence[Sequence[Finding]] = ()
    """The findings of each of the last windows, newest first."""
    accepted: Sequence[Breakage] = ()
    """The check's breaks that a person has said are normal."""
    counter: Callable[[Sequence[Binning]], list[Floats]] | None = None
    """Has the counts at hand, where many windows are counted at once."""

    @property
    def rows(self) -> int:
        return self.table.row_count

    @property
    def profile(self) -> Profile:
        """Of the reference rows that the check's `where` keeps."""
        if self.reference is None:
            raise UsageError("There is no reference to compare the window with.")
        return self.reference

    @cached_property
    def labelled(self) -> Window:
        """Only the rows that have a label."""
        return replace(self, table=only_labelled(self.table, self.roles), counter=None)

    @property
    def predictions(self) -> Predictions:
        """The rows, read for the reference's task."""
        return Predictions(self.table, self.roles, self.profile.task)

    def count(self, binnings: Sequence[Binning]) -> list[Floats]:
        """The rows in each bin, by their weights."""
        return self.counter(binnings) if self.counter else count(self.table, binnings, self.roles.weight)

    @cached_property
    def cluster_size(self) -> float:
        """How many rows share the average row's `cluster`, or else its id."""
        return cluster_size(self.table, self.roles)

    def sample(self, columns: Iterable[str], size: int = 100_000) -> pl.DataFrame:
        """At most `size` rows, the same each time."""
        return self.table.sample(columns, size).rows

    def if_sampled(self, size: int, what: str = "This") -> str:
        """A sentence for a finding that read at most `size` rows, or nothing if those were all."""
        return f"{what} is from a sample of {size:,} of the {self.rows:,} rows." if self.rows > size else ""

    def earlier(self, subject: str | None, batch: str | None = None) -> list[Finding]:
        """What this check measured against the same profile in the last windows, newest first.

        Rows that were read again are no further evidence. Of findings with the same `batch` only the
        newest is given, and none that has this window's.
        """
        first: dict[object, Finding] = {}
        for index, finding in enumerate(self.findings.get(subject and unquoted(subject), ())):
            first.setdefault(finding.details.get("batch") or index, finding)
        first.pop(batch, None)
        return list(first.values())

    def accepted_sizes(self, subject: str, kind: str) -> list[float]:
        """A new reference has the new unit, so from then on another is a break again."""
        own = (each for each in self.accepted if (each.column, each.kind) == (unquoted(subject), kind))
        return [each.size for each in own if kind != "unit" or each.profile == self.profile.key]

    def last_failed(self, check: str) -> bool:
        """Whether another check failed against the same profile, the last time that it could tell."""
        findings = (each for window in self.of_all_checks for each in window if each.check == check)
        judged = (each for each in findings if each.status in ("pass", "fail"))
        return next((each.status == "fail" for each in judged if each.scope.profile == self.profile.key), False)

    def states(self, kind: type[S], subject: str | None, batch: str | None) -> list[S]:
        """What the `earlier` measurements left for this one."""
        return [state for finding in self.earlier(subject, batch) if (state := finding.state(kind))]


class MonitorCheck(Check):
    """A check of one window of production."""

    family = "monitoring"
    stage: ClassVar[Stage] = "monitor"
    kind: ClassVar[Kind] = "rule"
    about_model: ClassVar[bool] = True
    """Rows are judged against the version that scored them, even when a reference is pinned."""
    about_rows: ClassVar[bool] = True
    """If not, the check runs once whoever scored the rows, and also when there are none."""
    about_reference: ClassVar[bool] = True
    """If not, what it found in earlier windows still counts once there is a new reference."""
    reads_rows: ClassVar[bool] = True
    """If not, `window.rows` and `window.count` are as a rule enough, and a backtest leaves the rows where they are."""
    retraining_helps: ClassVar[bool] = True

    @abstractmethod
    def measure(self, window: Window) -> Iterable[Measurement]: ...

    def subject_in(self, roles: Roles) -> str | None:
        """What a finding is about when the window could not be measured."""
        return self.subject

    def calls_for_retraining(self, failure: Finding) -> bool:
        """Whether a model that is trained on recent rows could mend this. Only then is `drift_asset` emitted."""
        return self.retraining_helps


class SearchOverTime(MonitorCheck):
    """A check that looks again in every window, on one budget of false alarms."""

    kind: ClassVar[Kind] = "search"

    false_alarms: float = Field(
        0.05, gt=0, lt=1, description="The chance of any alert from this check in `per_windows` quiet windows."
    )
    per_windows: int = Field(365, ge=1, description="How many windows share that chance: 365 is a year of days.")

    def level(self, window: Window, places: int = 1) -> float:
        """The p-value under which one of so many places in this window is a find (Bonferroni)."""
        return self.false_alarms / (self.per_windows * window.parts * max(places, 1))
