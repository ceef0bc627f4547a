"""One period of a registered model's rollout: record the window, and then promote, withdraw, roll back or wait."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from typing import Any

from mlgate.errors import CheckError, MlgateError
from mlgate.judge import decide
from mlgate.models import Scored
from mlgate.models.model import Model, Python
from mlgate.policy import Policy
from mlgate.profiles.times import in_utc
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.lineup import Contest, Lineup
from mlgate.registry.models import open_under
from mlgate.registry.runs import StoredReport, save_report, tag_run
from mlgate.registry.timeline import MAX_WINDOWS, hashed, newest_windows
from mlgate.report import Report, WindowSummary
from mlgate.tables.logins import Login, locate
from mlgate.tables.sources import open_table
from mlgate.tables.stamps import stamp_of
from mlgate.tables.table import Table
from mlgate.workflows.late_labels import LateLabels, address_of, waiting_windows
from mlgate.workflows.promotion.challengers import Challengers, Judgement
from mlgate.workflows.promotion.standing import alias_of
from mlgate.workflows.promotion.turns import RolledOut
from mlgate.workflows.results import Checked
from mlgate.workflows.rollout.evidence import ContestWindows, error_in, no_rows, noted, rules_of, timeline_of
from mlgate.workflows.rollout.rollout import span_of
from mlgate.workflows.windows import WindowLike, awaits_labels, extent, is_cut_by_time, name_window

_ENDINGS = ("promoted", "withdrawn", "expired", "rolled_back")


def awaiting_labels(registry: Registry, policy: Policy, actor: Actor) -> list[StoredReport]:
    """The windows that a run would now read again."""
    lineup, now = Lineup(alias_of(registry, policy, actor).observe(), policy), datetime.now(UTC)
    timelines = [timeline_of(registry, each, policy) for each in (lineup.guard(now), lineup.challenge) if each]
    return [stored for windows in timelines for stored in waiting_windows(windows, now)]


@dataclass
class Period:
    registry: Registry
    policy: Policy
    _: KW_ONLY
    data: Any
    window: WindowLike = None
    labels: Any = None
    candidate: Scored | None = None
    champion: Scored | None = None
    former: Scored | None = None
    """The former champion's outputs, while its successor is guarded."""
    model_python: Python | None = None
    earlier_data: Mapping[str, Any] = field(default_factory=dict)
    """What `data` was for earlier windows."""
    backfill: bool = False
    """It fills in old windows for the record, so none of them is meant as a replay."""
    login: Login | None = None
    actor: Actor = field(default_factory=Actor)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    def __post_init__(self) -> None:
        self._challengers = Challengers(self.registry, self.policy, self.actor)
        self._models: dict[tuple[int, str], Model] = {}
        self._judged: list[Checked] = []
        self._problems: list[str] = []
        self._warnings: list[str] = []

    def run(self) -> RolledOut:
        challengers = self._challengers
        contests: list[Contest] = []
        challengers.look()
        # These rows have decided already, and are none of the next challenger's.
        is_repeat = any(turn.state in _ENDINGS for turn in challengers.turns)
        with challengers.keeping_moves():
            lineup = challengers.follow_up()
            guard = lineup.guard(self.now) and lineup.guard(self.now, self._named.start and in_utc(self._named.start))
            contests = [] if is_repeat else [each for each in (guard, lineup.challenge) if each]
            for contest in contests:
                is_live = contest.is_guard or challengers.look().challenge == contest
                if is_live and (judgement := self._judge(contest, contests)):
                    challengers.conclude(judgement)
            challengers.follow_up()
        # A move of the champion is the news that matters most.
        ended = sorted((t for t in challengers.turns if t.state in _ENDINGS), key=lambda turn: turn.move is None)
        subjects = [*(turn.version for turn in ended), *(each.candidate for each in reversed(contests))]
        staged = challengers.lineup.staged
        version = subjects[0] if subjects else staged.version if staged else None
        told: dict[str, Any] = {"judged": self._judged, "problems": self._problems, "warnings": self._warnings}
        return RolledOut(**challengers.account_of(version), **told)

    def _judge(self, contest: Contest, live: list[Contest]) -> Judgement | None:
        """None if there is nothing to act on."""
        try:
            evidence = self._evidence(contest)
            report, moment, is_overdue = self._record(evidence, live)
        except CheckError as fault:
            new, old = contest.candidate, contest.champion
            unguarded = f"Version {new} is not guarded, since it cannot be compared with the former champion, {old}."
            problem = unguarded if contest.is_guard else f"Version {new} cannot be compared with version {old}."
            self._problems.append(f"{problem} {fault}")
            return None
        grounds = decide(report.findings)[1] or [found for found in report.findings if found.severity == "block"]
        if contest.is_guard:
            # A twin of the former champion fails to beat it, and is no worse.
            grounds = [found for found in grounds if (found.value or 0) < 0]
        # The window's own run is written over as its labels come, so the ledger gets a copy.
        keep = cache(partial(save_report, self.registry, report, self.actor))
        return Judgement(contest, report.verdict, grounds[0].message, moment, is_overdue, keep) if grounds else None

    def _record(self, evidence: ContestWindows, live: list[Contest]) -> tuple[Report, datetime, bool]:
        """The verdict on all rows so far, its moment, and whether `rollout_for` has run out."""
        window, earlier = self._place(evidence)
        table = self._table
        moment = min(extent(table, window, self.policy.time)[1] or self.now, self.now)
        if self.backfill and evidence.lineup.is_replay(moment):
            table = noted(no_rows(), "A backfill counts no row that is older than the ledger.")
        if any(evidence.columns) and self._was_judged_for_others(window, live):
            table = noted(no_rows(), "These rows were judged for other versions, whose outputs they hold.")
        if evidence.contest.is_guard:
            new, old = evidence.contest.candidate, evidence.contest.champion
            table = noted(
                table, f"Version {new} is the champion already. If it proves worse, version {old} comes back."
            )
        rows = evidence.judging(table, window, evidence.contest.champion)
        clock = [
            datetime.fromisoformat(each.tags["labelled_at"]) for each in evidence.stored if "labelled_at" in each.tags
        ]

        def tags_of(report: Report, stored: StoredReport | None) -> dict[str, str]:
            tags = {"logged": "True"} if report.window and report.window.key in evidence.logged else {}
            if _starts_the_clock(report) and not (stored and "labelled_at" in stored.tags):
                clock.append(moment)
                tags["labelled_at"] = moment.isoformat()
            return tags

        late = LateLabels(evidence, self.login, self.data, self._address, self.earlier_data)
        for stored in late.due(but=earlier.run_id if earlier else ""):
            if report := self._judge_again(late, stored):
                tag_run(self.registry, stored.run_id, tags_of(report, stored))
                late.record(stored, report)

        report = evidence.report(rows, earlier)
        if error := error_in(report):
            self._judged.append(Checked(report, save_report(self.registry, report, self.actor)))
            raise CheckError(error)
        self._warnings += [found.message for found in report.findings if found.check == "labels"]
        tags = {"contest": evidence.contest.name, "champion": str(evidence.contest.champion), "location": self._address}
        tags |= tags_of(report, earlier) | ({"span": "True"} if window.key in evidence.spans else {})
        store = partial(evidence.windows.record, labels_due=awaits_labels(report), stamp=self._stamp, tags=tags)
        self._judged.append(Checked(report, store(report, self.actor, earlier.run_id if earlier else None)))
        has_run_out = bool(clock) and moment - min(clock) > self.policy.promotion.rollout_for
        return report, moment, has_run_out or len(evidence.stored) >= MAX_WINDOWS

    def _judge_again(self, late: LateLabels, stored: StoredReport) -> Report | None:
        """An earlier window that cannot be reached holds up nothing else."""
        try:
            report = late.judge(stored)
        except MlgateError as fault:
            self._challengers.setbacks.append(f"The window {stored.window} could not be judged again. {fault}")
            return None
        findings = report.findings if report else ()
        # Labels that are overdue, or rows that are gone, only leave less evidence.
        self._warnings += [f"Window {stored.window}: {found.message}" for found in findings if found.check == "labels"]
        others = report and report.model_copy(
            update={"findings": [each for each in findings if each.check != "labels"]}
        )
        if others and (error := error_in(others)):
            raise CheckError(f"Window {stored.window}: {error}")
        return report

    def _evidence(self, contest: Contest) -> ContestWindows:
        columns = self.candidate, self.champion
        if contest.is_guard:
            # Whether the two columns followed the aliases or the versions is not known, so neither is guessed.
            columns = (self.champion or Scored(), self.former) if self.former else (None, None)
        windows, rules = timeline_of(self.registry, contest, self.policy), rules_of(contest, self.policy)
        stored = self.registry, rules, windows, self.labels, self.actor, self.now
        return ContestWindows(*stored, contest, self._challengers.lineup, columns, self._open)

    def _place(self, evidence: ContestWindows) -> tuple[WindowSummary, StoredReport | None]:
        """The window, and its run if it was judged before. Unchanged files are one window, whatever they are called."""
        window = self._named
        if self.window is None and window.end:
            evidence.spans.add(window.key)
        same = [stored for stored in evidence.stored if stored.window == window.key]
        if self._stamp and not is_cut_by_time(window, self.policy.time):
            same = [stored for stored in evidence.stored if stored.tags.get("file") == hashed(self._stamp)] or same
        return (evidence.window_of(same[-1]), same[-1]) if same else (window, None)

    def _was_judged_for_others(self, window: WindowSummary, live: list[Contest]) -> bool:
        if self._stamp is None:
            return False
        same: dict[str, Any] = {"file": hashed(self._stamp)}
        same |= {"window_hash": hashed(window.key)} if is_cut_by_time(window, self.policy.time) else {}
        found = newest_windows(self.registry, self.policy.registered_model, stage="rollout", **same)
        return any(stored.tags["contest"] not in [each.name for each in live] for stored in found)

    def _open(self, version: int, scored: Scored | None) -> Model:
        if (key := (version, repr(scored))) not in self._models:
            self._models[key] = open_under(self.policy, self.registry, version, scored, self.model_python)
        return self._models[key]

    @cached_property
    def _named(self) -> WindowSummary:
        """With neither a name nor times, it goes by where it is, so that a log that grows never counts twice."""
        if self.window is not None:
            return name_window(self.window)
        return name_window(span_of(self._table, self.policy) or self._address or "unnamed")

    @cached_property
    def _located(self) -> Any:
        return locate(self.data, self.login)

    @cached_property
    def _table(self) -> Table:
        return open_table(self._located, self.policy.read)

    @cached_property
    def _stamp(self) -> str | None:
        return stamp_of(self._located)

    @cached_property
    def _address(self) -> str:
        return address_of(self.data, self._located)


def _starts_the_clock(report: Report) -> bool:
    """`rollout_for` runs from the first labels, or from the first rows if no check waits for any, as with a judge."""
    waits = any((each.status, each.severity, each.value) == ("inconclusive", "block", None) for each in report.findings)
    return report.data.rows > 0 and (report.labels is None or report.labels.were_judged or not waits)
