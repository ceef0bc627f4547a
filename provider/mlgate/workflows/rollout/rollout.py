"""Count one more window of live rows, and judge the candidate on all so far."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from typing import Any, TypeVar

from mlgate.charts import Progress
from mlgate.checks.trial import GateCheck
from mlgate.errors import CheckError, UnmeasurableError, UsageError
from mlgate.judge import Finding, judge
from mlgate.measurements import Comparison, Errored, Measurement, Rule, State, Unmeasured
from mlgate.models.classes import ABSENT
from mlgate.models.model import Model, Python
from mlgate.phrases import counted, listed
from mlgate.policy import Policy, PolicyLike, load_policy
from mlgate.predictions.task import Task
from mlgate.profiles.times import in_utc, span, with_times
from mlgate.registry.connection import Registry
from mlgate.report import LabelSummary, ModelSummary, Report, WindowSummary
from mlgate.stats.rows import class_key
from mlgate.tables.sources import open_table
from mlgate.tables.splitting import EachValue, split
from mlgate.tables.table import Table, count_of
from mlgate.workflows.each import Values, corrected, run_each
from mlgate.workflows.gate.gate import open_for
from mlgate.workflows.labelling import Arrival, receive_labels
from mlgate.workflows.rollout.balance import Balance, balance_of, uneven_inputs
from mlgate.workflows.rollout.counting import Counts, count
from mlgate.workflows.rollout.influences import count_influences, goes_by_influence, on_influences
from mlgate.workflows.rollout.judging import measure_pool
from mlgate.workflows.rollout.outputs import LiveRows, has_values, live_rows
from mlgate.workflows.rollout.pooling import Pool
from mlgate.workflows.running import run_checks
from mlgate.workflows.summaries import summarise
from mlgate.workflows.windows import WindowLike, extent, name_window, overlap, rows_in

S = TypeVar("S", bound=State)


def rollout(
    candidate: Any,
    policy: PolicyLike,
    data: Any,
    champion: Any = None,
    labels: Any = None,
    history: Iterable[Report] = (),
    window: WindowLike = None,
    *,
    model_python: Python | None = None,
    registry: Registry | None = None,
    now: datetime | None = None,
) -> Report:
    """Run the policy's `rollout:` checks on all live rows so far: one new window, and the earlier Reports.

    The verdict is `pass` (promote), `fail` (withdraw) or `hold` (go on), and may be asked for as often as you like.
    A window that is given again, say with more labels, replaces its earlier counts.
    """
    policy, history = load_policy(policy), list(history)
    policy.checks("rollout")
    if champion is None:
        raise UsageError("A rollout needs the `champion`, which the candidate is compared with.")
    if not all(isinstance(report, Report) and report.stage == "rollout" for report in history):
        raise UsageError("`history` is a list of earlier rollout Reports. `Report.from_json` reads a saved one.")
    table = open_table(data, policy.read)
    summary = name_window(
        span_of(table, policy) if window is None else window, filter(None, (r.window for r in history))
    )
    return RolloutRun(
        policy,
        open_for(policy, candidate, registry, model_python),
        open_for(policy, champion, registry, model_python),
        table=table if window is None else rows_in(table, summary, policy.time),
        window=summary,
        late_labels=None if labels is None else open_table(labels, policy.read),
        history=history,
        now=in_utc(now or datetime.now(UTC)),
    ).report()


def span_of(table: Table, policy: Policy) -> tuple[datetime, datetime] | None:
    """A window with no name is known by its times, so that rows that are given again do not count twice."""
    dated = with_times(table, policy.time)
    seen = span(dated, policy.time) if dated and policy.time else None
    return seen and (seen[0], seen[1] + timedelta(microseconds=seen[0] == seen[1]))


@dataclass(frozen=True)
class RolloutRun:
    policy: Policy
    candidate: Model
    champion: Model
    table: Table
    window: WindowSummary
    late_labels: Table | None
    history: list[Report]
    """In the order in which they were made."""
    now: datetime

    def report(self) -> Report:
        started = time.perf_counter()
        findings = (*(each for check in self._checks for each in self._findings(check)), *self._on_arrival())
        return Report(
            stage="rollout",
            findings=findings,
            rules_hash=self._rules_hash,
            data=summarise(self.table),
            model=self.policy.model,
            candidate=_summary(self.candidate),
            champion=_summary(self.champion),
            window=self.window,
            labels=self.labels,
            notes=(*self.table.notes, *self._notes()),
            seconds=time.perf_counter() - started,
        )

    @property
    def labels(self) -> LabelSummary | None:
        return self._arrival.summary if self._takes_labels else None

    def _findings(self, check: GateCheck) -> Sequence[Finding]:
        def split_with_earlier(column: str) -> dict[EachValue, LiveRows | None]:
            """A value that this window lacks is still judged on its earlier rows."""
            earlier = (f for _, report in self._earlier for f in report.findings if f.identity == check.identity)
            values = (EachValue.from_label(column, each.scope.each) for each in earlier if each.scope.each)
            live = self._rows_for(check)
            own = {key: live._replace(table=rows) for key, rows in split(live.table, column).items()} if live else {}
            return {value: own.get(value) for value in (*own, *values)}

        def run(value: EachValue, live: LiveRows | None, values: Values) -> Sequence[Finding]:
            return run_checks([check.for_value(value)], lambda own: self._measure(own, live, value.label, len(values)))

        by_value = run_each(check, split_with_earlier, run) if check.each else ()
        return by_value or run_checks([check], lambda _: self._measure(check, self._rows_for(check)))

    def _measure(
        self, check: GateCheck, live: LiveRows | None, label: str | None = None, values: int = 1
    ) -> Iterator[Measurement]:
        """The window's counts go with the first measurement, whatever becomes of the rest."""
        own = live and self._count(check, live)
        windows = self._states(Counts, own, check.identity, label)
        try:
            measured = list(corrected(check, values, partial(self._measure_all, windows=windows, label=label)))
        except UnmeasurableError as error:
            measured = [Unmeasured(check.subject, str(error))]
        except CheckError as error:
            measured = [Errored(check.subject, str(error))]
        yield from (replace(each, state=None if place else own) for place, each in enumerate(measured))

    def _count(self, check: GateCheck, live: LiveRows) -> Counts | None:
        if goes_by_influence(check, self.policy):
            return count_influences(live, self.policy, check)
        wanted = check.counted()
        assert wanted
        return count(live, self.policy, wanted, labelled=check.needs().labels)

    def _rows_for(self, check: GateCheck) -> LiveRows | None:
        if self.table.row_count == 0:
            return None
        if check.needs().labels and (obstacle := self._arrival.obstacle):
            if isinstance(obstacle, Errored):
                raise CheckError(obstacle.message)
            return None
        live = self._live
        return live._replace(table=live.table.filter(check.where.matches(live.table))) if check.where else live

    def _measure_all(self, check: GateCheck, windows: dict[str, Counts], label: str | None) -> Iterator[Measurement]:
        if not windows:
            obstacle = self._arrival.obstacle if self._takes_labels else None
            yield Unmeasured(check.subject, obstacle.message if obstacle else "There are no rows to judge yet.", n=0)
        elif self._uneven:
            yield Unmeasured(check.subject, self._uneven)
        else:
            by_influence = goes_by_influence(check, self.policy) and on_influences(check, self.policy)
            judged, roles = by_influence or (check, self.policy)
            pool = Pool.of(windows, roles)
            for measured in measure_pool(judged, pool):
                yield self._with_progress(measured, (check.identity, label), pool)

    def _with_progress(self, measured: Measurement, whose: tuple[str, str | None], pool: Pool) -> Measurement:
        if not isinstance(measured, Comparison) or measured.chart or measured.no_interval:
            return measured
        earlier = [each.chart for report in self._comparable for each in _findings_of(report, *whose)]
        looks = next((each.looks for each in reversed(earlier) if isinstance(each, Progress)), [])
        estimate = measured.estimate
        newest = pool.days, estimate.value, estimate.low, estimate.high
        return replace(
            measured, chart=Progress(unit=pool.unit, looks=[*(look for look in looks if look[0] < pool.days), newest])
        )

    def _on_arrival(self) -> Iterator[Finding]:
        """Neither is the candidate's fault, so neither withdraws it."""
        if self._takes_labels and self._arrival.overdue:
            yield judge(self._arrival.overdue, check="labels", severity="warn")
        if self._uneven:
            yield judge(Unmeasured(None, self._uneven, state=self._balance), check="assignment")
        elif self._balance:
            compared = f"in any of {counted(len(self._balance.balance), 'input')}"
            even = Rule(None, f"The two arms are not shown to differ {compared}.", holds=True, state=self._balance)
            blind = "The log has no inputs, so nothing shows that the canary's rows were chosen at random."
            even = replace(even, blind_spot=None if self._balance.balance else blind, doubt_only_warns=True)
            yield judge(even, check="assignment")

    def _notes(self) -> Iterator[str]:
        if others := len(self.history) - len(self._comparable):
            yield f"The history has {counted(others, 'report')} on other models or rules, whose rows do not count."
        if "_live" in vars(self):
            live = self._live
            whole = count_of(has_values(live.table, [*live.candidate.columns, *live.champion.columns]))
            if lacking := live.table.row_count - live.table.aggregate({0: whole})[0]:
                yield f"An output is missing in {counted(lacking, 'row')}, which a check that reads it leaves out."

    def _states(self, kind: type[S], own: S | None, identity: str = "", label: str | None = None) -> dict[str, S]:
        """What each window left, by its key and newest first."""
        states = {self.window.key: own} | {
            window.key: next(filter(None, (f.state(kind) for f in _findings_of(report, identity, label))), None)
            for window, report in self._earlier
        }
        return {key: state for key, state in states.items() if state}

    @cached_property
    def _comparable(self) -> list[Report]:
        own = _summary(self.candidate), _summary(self.champion), self._rules_hash
        return [report for report in self.history if (report.candidate, report.champion, report.rules_hash) == own]

    @cached_property
    def _earlier(self) -> list[tuple[WindowSummary, Report]]:
        """Of reports that may share rows, the one that was made last."""
        kept: list[tuple[WindowSummary, Report]] = []
        for report in reversed(self._comparable):
            if report.window and not any(overlap(report.window, w) for w in (self.window, *(w for w, _ in kept))):
                kept.append((report.window, report))
        return kept

    @cached_property
    def _balance(self) -> Balance | None:
        is_canary = "_live" in vars(self) and self._live.is_canary and self._live.table.row_count
        return balance_of(self._live, self.policy) if is_canary else None

    @cached_property
    def _uneven(self) -> str | None:
        if not (inputs := uneven_inputs(list(self._states(Balance, self._balance).values()))):
            return None
        return (
            f"The canary's rows differ from the champion's in {listed(inputs)}, so they were not assigned at random,"
            " and the two cannot be compared."
        )

    @cached_property
    def _live(self) -> LiveRows:
        needs = [(*check.needs().columns, *check.chosen_by) for check in self._checks]
        table = self._arrival.table if self._takes_labels else self.table
        return live_rows(table, self.policy, self.candidate, self.champion, (name for each in needs for name in each))

    @cached_property
    def _arrival(self) -> Arrival:
        negative = _negative(self.late_labels or self.table, self.policy)
        end = extent(self.table, self.window, self.policy.time)[1]
        return receive_labels(self.table, self.late_labels, self.policy, negative, end, self.now)

    @property
    def _takes_labels(self) -> bool:
        return self.table.row_count > 0 and any(check.needs().labels for check in self._checks)

    @cached_property
    def _checks(self) -> tuple[GateCheck, ...]:
        return self.policy.checks("rollout")

    @cached_property
    def _rules_hash(self) -> str:
        return self.policy.rules_hash("rollout")


def _findings_of(report: Report, identity: str, label: str | None) -> Iterator[Finding]:
    return (each for each in report.findings if each.identity == identity and each.scope.each == label)


def _negative(labels: Table, policy: Policy) -> object:
    """The class of a row with no label, under `missing: negative`."""
    if policy.labels.missing != "negative" or not (policy.target and (target := labels.find(policy.sole_target))):
        return None
    if task := Task.named_by(policy):
        return task.negative
    positive = "1" if policy.positive is None else class_key(policy.positive)
    unseen = ABSENT if labels.kind(target) == "text" else int(positive == "0")
    return next((each for each in labels.frequent([target], 2)[target] if class_key(each) != positive), unseen)


def _summary(model: Model) -> ModelSummary:
    return ModelSummary(name=model.name, version=model.version)
