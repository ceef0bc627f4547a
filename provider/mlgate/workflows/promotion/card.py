"""The evidence on one version, from what is recorded. Nothing is measured, and nothing is written."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from mlgate.errors import MissingError, UsageError
from mlgate.judge import Finding, Verdict
from mlgate.phrases import listed
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.copies import Origin, origin_of
from mlgate.registry.earlier import earlier_results
from mlgate.registry.entries import MOVES, RESULTS, Entries, Entry, champion_in, last_move, shown, unfinished
from mlgate.registry.ledger import Ledger
from mlgate.registry.runs import find_reports, load_report
from mlgate.report import Report
from mlgate.report.beside import not_run
from mlgate.report.contents import EarlierResult
from mlgate.report.html import templates
from mlgate.workflows.histories import Histories

MAX_VALIDATIONS = 10
"""Of one DAG run. Each is downloaded and shown in full."""


@dataclass(frozen=True)
class Card:
    model: str
    version: int
    aliases: list[str]
    """Those that it holds now."""
    verdict: Verdict | Literal["incomplete"]
    reason: str
    gates: list[Report]
    """The latest result: one report, or one for each task where the gate was split."""
    validations: list[Report]
    """Of the DAG runs that gated it."""
    ledger: list[Entry]
    served: Histories
    not_tested: list[str]
    withheld: bool
    """Records were left out that the reader may not see."""
    made: datetime
    origin: Origin | None = None
    """Where it was copied from."""
    by_hand: Sequence[str] = ()
    """A sentence on each alias that it got or lost outside mlgate."""
    earlier: Sequence[EarlierResult] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return _findings(self.gates)

    @property
    def lacks_approval(self) -> bool:
        """Never said where one may be hidden."""
        return not self.withheld and all(entry.action not in ("approve", "adopt") for entry in self.ledger)

    def to_html(self) -> str:
        return templates().get_template("card.html").render(self.page_context())

    def page_context(self, report_url: Callable[[str], str] | None = None) -> dict[str, Any]:
        self.served.report_url = report_url
        return {"card": self, "served": self.served, "report_url": report_url}

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "model": self.model,
            "version": self.version,
            "aliases": self.aliases,
            "verdict": self.verdict,
            "reason": self.reason,
            "gates": [report.to_dict() for report in self.gates],
            "validations": [report.to_dict() for report in self.validations],
            "ledger": [entry.to_dict() for entry in self.ledger],
            "windows": [
                {"window": each.window, "verdict": each.verdict, "reason": each.reason} for each in self.served.runs()
            ],
            "not_tested": self.not_tested,
            "by_hand": list(self.by_hand),
            "origin": self.origin and self.origin.model_dump(mode="json"),
            "made": self.made.isoformat(),
        }


def card(registry: Registry, policy: Policy, version: int | None = None) -> Card:
    """The card of a version, by default the champion. It also says where the policy has changed since the gate."""
    model = policy.registered_model
    if version is None and (version := registry.model(model).aliases.get(policy.alias)) is None:
        raise UsageError(f"No version of {model} holds the alias {policy.alias!r}, so name a version.")
    return gather_card(registry, model, version, policy=policy)


def gather_card(
    registry: Registry,
    model: str,
    version: int,
    *,
    policy: Policy | None = None,
    may_see: Callable[[Actor], bool] = lambda actor: True,
) -> Card:
    registered = registry.version(model, version)
    tags, origin = registered.tags, origin_of(registry, registered)
    ledger, aliases = Ledger(registry, model).read(), registry.model(model).aliases
    entries = [entry for entry in shown(ledger) if _is_about(entry, version)]
    visible, results = [entry for entry in entries if may_see(entry.actor)], _latest_result(entries)
    is_hidden = not all(may_see(entry.actor) for entry in results)
    earlier = earlier_results(visible, results, *(entry.actor.dag_id for entry in visible)) if results else ()
    runs = {(entry.actor.dag_id or "", entry.actor.run_id) for entry in results if may_see(entry.actor)}
    validated = [
        stored
        for dag_id, run_id in sorted(runs, key=str)
        if run_id
        for stored in find_reports(
            registry, stage="data", model=model, dag_id=dag_id, run_id=run_id, limit=MAX_VALIDATIONS
        )
    ]
    served = Histories(registry, model, may_see, version=version)

    gates, lost_gates = _load(registry, (str(entry.report) for entry in results if may_see(entry.actor)), "the gate")
    validations, lost_validations = _load(registry, (stored.run_id for stored in validated), "a validation")
    # What a lost or hidden report holds is not known, so no check is said not to have run.
    not_tested = [*lost_gates, *dict.fromkeys(_unsettled(_findings(gates))), *lost_validations]
    if not (lost_gates or is_hidden):
        was_gated_before = any(entry.action in RESULTS and entry.report and entry not in results for entry in entries)
        lack = "is in its latest result" if was_gated_before else "was run"
        not_tested = [*not_run(_findings(gates), lack), *not_tested, *_gaps_against(policy, gates)]
    if not (validated or is_hidden):
        not_tested.append("The training data: no validation is recorded in the DAG run that gated this version.")
    if not (served.windows or served.withholds):
        not_tested.append("Behaviour in production: no window that this version served is recorded.")
    # The tag is how a gate that is split into tasks tells that some have yet to run.
    is_whole = len(gates) == len(results) and tags.get("mlgate_verdict") != "incomplete"
    verdict, reason = _conclusion(gates, whole=is_whole, hidden=is_hidden)
    return Card(
        model,
        version,
        aliases=sorted(alias for alias, holder in aliases.items() if holder == version),
        verdict=verdict,
        reason=reason,
        gates=gates,
        validations=validations,
        ledger=visible,
        served=served,
        not_tested=not_tested,
        withheld=served.withholds or len(visible) < len(entries) or bool(origin and not may_see(origin.actor)),
        made=datetime.now(UTC),
        origin=origin if origin and may_see(origin.actor) else None,
        by_hand=list(_moves_by_hand(ledger, aliases, version, policy)),
        earlier=earlier,
    )


def _moves_by_hand(ledger: Entries, aliases: Mapping[str, int], version: int, policy: Policy | None) -> Iterator[str]:
    """The ledger learns of one only when mlgate next writes to it, so the aliases are compared with it too."""
    under_way = {intent.alias} if (intent := unfinished(ledger)) else set()
    for alias in sorted(({entry.alias for entry in ledger} | ({policy.alias} if policy else set())) - under_way):
        move, holds = last_move(ledger, alias), aliases.get(alias) == version
        is_recorded = holds == (champion_in(ledger, alias) == version)
        if holds and (not is_recorded or (move and move.action in ("move_by_hand", "revert_by_hand"))):
            yield f"It was given the alias {alias!r} outside mlgate, and not by a promotion."
        elif not is_recorded:
            yield f"The alias {alias!r} was taken from it outside mlgate."


def _load(registry: Registry, run_ids: Iterable[str], of: str) -> tuple[list[Report], list[str]]:
    """The reports that are still there, and a sentence on each that is not."""
    reports, lost = [], []
    for run_id in run_ids:
        try:
            reports.append(load_report(registry, run_id))
        except MissingError as error:
            lost.append(f"A report of {of} is lost. {error}")
    return reports, lost


def _is_about(entry: Entry, version: int) -> bool:
    return entry.version == version or (entry.action in MOVES and entry.previous == version)


def _latest_result(entries: Sequence[Entry]) -> list[Entry]:
    """The last report, and those of other families on the same rules, rows and champion."""
    kept: list[Entry] = []
    for entry in reversed(entries):
        if entry.action in RESULTS and entry.report:
            covered = {family for other in kept for family in other.families}
            if not kept or (entry.setting == kept[0].setting and not covered.issuperset(entry.families)):
                kept.append(entry)
    return kept[::-1]


def _findings(reports: Sequence[Report]) -> tuple[Finding, ...]:
    return tuple(finding for report in reports for finding in report.findings)


def _conclusion(gates: Sequence[Report], *, whole: bool, hidden: bool) -> tuple[Verdict | Literal["incomplete"], str]:
    if hidden:
        return "incomplete", "Its latest result was recorded by a DAG that you may not read."
    if not whole:
        return "incomplete", "The results of some of the gate's checks are not here."
    if not gates:
        return "incomplete", "No result of the gate is recorded for this version."
    together = gates[0].model_copy(update={"findings": _findings(gates)})
    return together.verdict, together.reason


def _unsettled(findings: Sequence[Finding]) -> Iterator[str]:
    outcomes = {"skipped": "was skipped", "error": "could not run", "inconclusive": "was inconclusive"}
    for finding in findings:
        if finding.status in outcomes:
            yield f"{finding.name or finding.check} {outcomes[finding.status]}. {finding.message}"


def _gaps_against(policy: Policy | None, gates: Sequence[Report]) -> Iterator[str]:
    ran = {finding.identity for finding in _findings(gates)}
    if policy and gates and (others := [check for check in policy.gate if check.identity not in ran]):
        names = listed(dict.fromkeys(check.name or check.policy_name() for check in others), most=40)
        yield f"Checks of today's policy that this result does not hold, or holds with other options: {names}."
