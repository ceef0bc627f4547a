"""Run the monitor checks on one window, each against the profile that applies to its rows."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from heapq import nlargest
from typing import NamedTuple, cast

import narwhals as nw

from mlgate.checks.accepted import Accepted
from mlgate.checks.window import MonitorCheck, Window
from mlgate.errors import CheckError
from mlgate.judge import Finding, judge
from mlgate.measurements import Errored, Measurement, Rule, Scope, Skipped, State, Unmeasured
from mlgate.phrases import counted
from mlgate.policy import Policy
from mlgate.profiles import Profile
from mlgate.profiles.columns.periods import is_usually_empty
from mlgate.profiles.outputs import with_predictions
from mlgate.profiles.times import in_utc
from mlgate.report import LabelSummary, ReferenceSummary, Report, WindowSummary
from mlgate.stats.rows import class_name
from mlgate.tables.conditions import Where
from mlgate.tables.engine import FEW_ROWS
from mlgate.tables.holding import held
from mlgate.tables.splitting import EachValue, split
from mlgate.tables.table import Table
from mlgate.workflows.each import Values, run_each, segment_name
from mlgate.workflows.labelling import Arrival, receive_labels
from mlgate.workflows.monitoring.cutting import Cut, Step
from mlgate.workflows.running import require_measurement, run_checks
from mlgate.workflows.summaries import summarise
from mlgate.workflows.windows import HISTORY, earlier_reports, extent

MAX_VERSIONS = 100
"""Each needs its profile loaded. More in one window means that `scored_by` names the wrong column."""

# Between a pass and a doubt, the version that scored more rows decides.
_GRAVITY = {"fail": 3, "error": 2, "pass": 1, "inconclusive": 1, "skipped": 0}


@dataclass(frozen=True, kw_only=True)
class Watch:
    """What stays the same from one window to the next."""

    policy: Policy
    reference: Profile | None
    labels: Table | None
    versions: Callable[[str], Profile | None] | None
    """As `mlgate.monitor` was given them. A recorded window's come from the ledger."""
    champion_since: datetime | None
    now: datetime
    accepted: Accepted = field(default_factory=dict)


class Part(NamedTuple):
    """The rows that one version scored, or with no version all of them."""

    profile: Profile | None = None
    version: str = ""
    rows: nw.Expr | None = None
    fault: str = ""
    """Why the rows cannot be told apart by version."""


class OfValue(NamedTuple):
    """The rows that share one value of a check's `each`."""

    value: EachValue
    rows: Table
    among: Values
    segment: str

    def in_profile(self, profile: Profile) -> Profile | None:
        """None for a new value. If all are new, the column has changed, and the check would stay blind for good."""
        if self.segment not in profile.segments:
            raise CheckError(f"The profile was built without `each: {self.value.column}`. Build it again.")
        known = profile.segments[self.segment].segments
        if self.value.label not in known and not any(each.label in known for each in self.among):
            raise CheckError(f"The reference has too few rows of any {self.value.column} that is in this window.")
        return known.get(self.value.label)


def split_by_version(table: Table, watch: Watch) -> list[Part]:
    """A part for each version in the `scored_by` column, still without its profile."""
    column = watch.policy.scored_by or ""
    if watch.reference and not any(check.about_model for check in cast(Iterable[MonitorCheck], watch.policy.monitor)):
        return []
    try:
        versions = table.frequent([column], MAX_VERSIONS + 1)[column]
    except CheckError as error:
        return [Part(fault=str(error))]
    if len(versions) > MAX_VERSIONS:
        return [Part(fault=f"{column} names more than {MAX_VERSIONS} versions in one window.")]
    if unnamed := table.row_count - sum(versions.values()):
        return [Part(fault=f"{column} names no version for {counted(unnamed, 'row')}.")]
    return [Part(None, class_name(version), table.is_in(column, [version])) for version in versions]


@dataclass
class WindowRun:
    watch: Watch
    table: Table
    summary: WindowSummary
    parts: list[Part] | None = None
    """Where each version is judged against its own profile."""
    cut: Cut | None = None
    """Where the window is one of a history."""
    version: int | None = None
    """The champion that served it, where the ledger tells."""

    def report(self, history: Sequence[Report], before: Report | None = None) -> Report:
        """With the window's report from `before`, only the checks on labels are run again."""
        self._history, self._earlier = history, earlier_reports(self.summary, history)
        self._past: dict[tuple[str, str | None], dict[str | None, list[Finding]]] = defaultdict(dict)
        for each in (each for report in self._earlier for each in report.findings):
            self._past[each.identity, each.name].setdefault(each.details.get("each"), []).append(each)
        started, policy, labels = time.perf_counter(), self.watch.policy, self.watch.labels
        checks = policy.checks("monitor")
        with suppress(CheckError):
            self._extent  # noqa: B018  (it counts the rows on the way, which saves a scan)
        if self.cut is None:
            self.table = _held_if_few(self.table)

        def findings_of(check: MonitorCheck) -> Sequence[Finding]:
            if before is None or check.needs().labels:
                return self._findings(check)
            return [each for each in before.findings if (each.identity, each.name) == (check.identity, check.name)]

        findings = (*(each for check in checks for each in findings_of(check)), *self._on_arrival())
        return Report(
            stage="monitor",
            findings=findings,
            rules_hash=policy.rules_hash("monitor"),
            data=summarise(self.table),
            model=policy.model,
            window=self.summary,
            labels=self.labels,
            references=tuple(self._references()),
            notes=(*self.table.notes, *(labels.notes if labels else ()), *self._on_profiles()),
            seconds=time.perf_counter() - started,
        )

    @property
    def labels(self) -> LabelSummary | None:
        return self._arrival.summary if self._takes_labels else None

    @property
    def _takes_labels(self) -> bool:
        return self.table.row_count > 0 and any(check.needs().labels for check in self.watch.policy.monitor)

    def _references(self) -> Iterator[ReferenceSummary]:
        parts = [(part.version or None, part.profile) for part in self.parts or ()]
        for version, profile in [(self.version, self.watch.reference), *parts]:
            if profile:
                source = profile.origin and profile.origin.source
                yield ReferenceSummary(version=version, source=source, rows=profile.rows, key=profile.key)

    def _on_profiles(self) -> list[str]:
        profiles = filter(None, [self.watch.reference, *(part.profile for part in self.parts or ())])
        return list(dict.fromkeys(why for each in profiles if (why := each.why_build_again(self.watch.policy.time))))

    def _on_arrival(self) -> Iterator[Finding]:
        """Rows and labels that do not come are blocking problems, whatever the severity of the policy's checks."""
        recent = nlargest(HISTORY + 1, self._history, key=lambda report: report.window.position if report.window else 0)
        failed_before = {each.check for report in recent for each in report.findings if each.is_problem}
        rows = self.table.row_count
        if rows == 0 and self._is_usually_empty:
            yield judge(
                Skipped(None, "The window is empty, as the reference is at this time of the week."), check="window"
            )
            return
        if rows == 0:
            yield judge(
                Rule(None, "The window is empty: data has stopped arriving.", holds=False, value=0), check="window"
            )
            return
        if "window" in failed_before:
            yield judge(Rule(None, f"The window has {counted(rows, 'row')}.", holds=True, value=rows), check="window")
        if self._takes_labels:
            if self._arrival.overdue:
                yield judge(self._arrival.overdue, check="labels")
            elif self._arrival.obstacle is None and "labels" in failed_before:
                yield judge(Rule(None, "Labels have arrived.", holds=True), check="labels")

    @property
    def _is_usually_empty(self) -> bool:
        reference, start, end = self.watch.reference, self.summary.start, self.summary.end
        if not (reference and start and end):
            return False
        return is_usually_empty(reference.volume, in_utc(start).timestamp(), self._extent[0] / timedelta(days=1))

    def _findings(self, check: MonitorCheck) -> Sequence[Finding]:
        def run(value: EachValue, rows: Table, values: Values) -> Sequence[Finding]:
            return self._by_subject(check.for_value(value), OfValue(value, rows, values, segment_name(check)))

        can_split = self.table.row_count and not (check.needs().labels and self._arrival.obstacle)
        by_value = run_each(check, partial(self._split, check), run) if check.each and can_split else ()
        return by_value or self._by_subject(check.model_copy(update={"each": None, "identity": check.identity}))

    def _split(self, check: MonitorCheck, column: str) -> dict[EachValue, Table]:
        """Also with no rows for a value that is gone, while it has a problem or the check is about its absence."""
        table = self._arrival.table if check.needs().labels else self.table
        part = Part(None if self.parts else self.watch.reference)
        kept = _narrowed(table, self.watch.policy, part, check.where)
        present = table.once(("each", column, repr(check.where)), partial(split, kept, column))
        nothing = replace(kept, frame=kept.frame.head(0)).counted_as(0)
        missed = (
            EachValue.from_label(column, label)
            for label, past in self._past[check.identity, check.name].items()
            if label and (_still_failing(past) or (not check.about_rows and any(each.n for each in past)))
        )
        return present | {value: nothing for value in missed if value not in present}

    def _by_subject(self, check: MonitorCheck, of_value: OfValue | None = None) -> list[Finding]:
        """One finding for each, so that a problem stays the same problem when the champion changes."""
        named = {"subject": check.subject_in(self.watch.policy)}
        measured = run_checks([check], partial(self._measure, of_value=of_value))
        findings = [each if each.subject else each.model_copy(update=named) for each in measured]
        if self.parts is None:
            return findings
        by_subject = defaultdict(list)
        for finding in findings:
            by_subject[finding.subject].append(finding)
        return [max(same, key=lambda each: (_GRAVITY[each.status], each.n or 0)) for same in by_subject.values()]

    def _measure(self, check: MonitorCheck, of_value: OfValue | None) -> Iterator[Measurement]:
        if check.about_rows and self.table.row_count == 0:
            yield Skipped(None, "The window is empty.")
        elif check.needs().labels and self._arrival.obstacle:
            yield self._arrival.obstacle
        elif of_value and check.about_rows and of_value.rows.row_count == 0:
            for subject in _still_failing(self._past_of(check, of_value)):
                yield Unmeasured(subject, "There is no row to show that it has recovered.", n=0, doubt_only_warns=True)
        else:
            pinned = self.watch.reference is not None and not check.about_model
            whole = self.parts is None or pinned or not check.about_rows
            parts = [Part(self.watch.reference)] if whole else self.parts or []
            for part in parts:
                yield from self._measure_part(check, part, len(parts), of_value)

    def _measure_part(
        self, check: MonitorCheck, part: Part, parts: int, of_value: OfValue | None
    ) -> Iterator[Measurement]:
        if part.fault:
            raise CheckError(part.fault)
        if part.version and part.profile is None:
            yield Errored(None, f"There is no profile of version {part.version[:20]}, which scored some of the rows.")
            return
        window = self._window(check, part, parts, of_value)
        if part.profile and window.reference is None and check.about_reference:
            yield Unmeasured(None, "The reference has too few such rows to compare with.", n=window.rows)
            return
        if check.about_rows and window.rows == 0:
            yield Unmeasured(None, f"No row of the window has {check.where}.", n=0)
            return
        scope = Scope(window.reference.key if window.reference else None, part.version or None)
        if check.needs().labels:
            if window.labelled.rows == 0:
                yield Unmeasured(None, "None of the rows that this check applies to has a label.", n=0)
                return
            scope = scope._replace(label_coverage=round(window.labelled.rows / window.rows, 4))
        for measurement in map(require_measurement, check.measure(window)):
            yield replace(measurement, scope=scope)

    def _window(self, check: MonitorCheck, part: Part, parts: int, of_value: OfValue | None) -> Window:
        policy, profile, takes_labels = self.watch.policy, part.profile, check.needs().labels
        table, compared = self._arrival.table if takes_labels else self.table, profile.origin if profile else None
        table = of_value.rows if of_value else table
        own = partial(_narrowed, policy=policy, part=part, where=check.where)
        name = profile and (profile.classes, profile.threshold), part.version, repr(check.where)
        table = table.once(name, partial(own, table, where=None if of_value else check.where), given=[policy])
        compared = compared and compared.once((*name, None), partial(own, compared, part=Part(profile)), given=[policy])
        if profile and of_value:
            profile = of_value.in_profile(profile)
        elif check.where is not None:
            profile = profile and profile.segment(str(check.where))
        counter = self.cut and partial(self.cut.counts, own, name, weight=policy.weight)
        accepted = self.watch.accepted.get((check.check, check.name), ())
        return Window(
            table=table,
            roles=policy,
            reference=profile,
            reference_rows=compared,
            counter=None if takes_labels else counter,
            now=self.watch.now,
            days=self._extent[0] / timedelta(days=1),
            start=self._extent[1] and self._extent[1] - self._extent[0],
            is_bounded=self.summary.end is not None,
            is_cut_short=bool(self.cut and self.cut.is_short),
            champion_since=self.watch.champion_since,
            parts=parts * (len(of_value.among) if of_value else 1),
            findings=_comparable(self._past_of(check, of_value), check, profile),
            accepted=[each for each in accepted if each.each == (of_value.value.label if of_value else None)],
            of_all_checks=[report.findings for report in self._earlier],
        )

    def _past_of(self, check: MonitorCheck, of_value: OfValue | None) -> list[Finding]:
        """Newest first."""
        return self._past[check.identity, check.name].get(of_value.value.label if of_value else None, [])

    @cached_property
    def _extent(self) -> tuple[timedelta, datetime | None]:
        return extent(self.table, self.summary, self.watch.policy.time)

    @cached_property
    def _arrival(self) -> Arrival:
        watch = self.watch
        parts = [Part(watch.reference)] if watch.reference else self.parts or []
        if parts and parts[0].fault:
            return Arrival(self.table, Errored(None, parts[0].fault))
        negative = next((part.profile.negative for part in parts if part.profile), None)

        def after(join: Step) -> Table:
            if self.cut:
                return self.cut.after(join, ("labels", negative))
            return _held_if_few(join(self.table).counted_as(self.table.row_count))

        return receive_labels(self.table, watch.labels, watch.policy, negative, self._extent[1], watch.now, after)


def _held_if_few(table: Table) -> Table:
    """Each query would otherwise open the window's file again, or join its labels again."""
    return held(table) if not table.is_small and table.row_count <= FEW_ROWS else table


def _narrowed(table: Table, policy: Policy, part: Part, where: Where | None) -> Table:
    """The rows that a check applies to, with predictions as the profile spells them."""
    if part.rows is not None:
        table = table.filter(part.rows)
    if part.profile is not None:
        table = with_predictions(table, policy, part.profile.classes, part.profile.threshold)
    return table if where is None else table.filter(where.matches(table))


def _comparable(
    past: Iterable[Finding], check: MonitorCheck, profile: Profile | None
) -> dict[str | None, list[Finding]]:
    """The check's earlier findings that were measured against this profile, by subject."""
    by_subject, key = defaultdict(list), profile and profile.key
    for finding in past:
        measured = finding.status not in ("skipped", "error") or finding.state(State)
        if measured and (finding.scope.profile == key or not check.about_reference):
            by_subject[finding.plain_subject].append(finding)
    return by_subject


def _still_failing(past: Sequence[Finding]) -> list[str | None]:
    """The subjects that failed the last time that they could be judged."""
    last = {each.plain_subject: each.status for each in reversed(past) if each.status in ("pass", "fail")}
    return [subject for subject, status in last.items() if status == "fail"]
