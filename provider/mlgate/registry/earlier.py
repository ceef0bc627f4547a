"""What the gate has said of a version before, so that a pass cannot hide a failure on other rows."""

from __future__ import annotations

from mlgate.judge import Verdict
from mlgate.registry.entries import RESULTS, Entries, Entry
from mlgate.report.contents import EarlierResult

MAX_EARLIER = 5
_VERDICTS: dict[str, Verdict] = {"pass": "pass", "hold": "hold"}


def earlier_results(entries: Entries, counting: Entries, *readable_dags: str | None) -> tuple[EarlierResult, ...]:
    """Beside the results that count now: those that did not pass first, and then the latest.

    Those of other DAGs go without their reason, which only the readers of those DAGs may see.
    """
    now = counting[-1]
    own = {family for entry in counting for family in entry.families}
    results = (each for each in entries if each.version == now.version and each.action in RESULTS and each.report)
    runs: dict[object, Entry] = {}
    for entry in results:
        is_other_part = entry.setting == now.setting and own.isdisjoint(entry.families)
        is_this_run = entry in counting or (now.actor.run_id and _run(entry) == _run(now))
        if not (is_other_part or is_this_run):
            runs[_run(entry)] = max(entry, runs.get(_run(entry), entry), key=lambda each: RESULTS.index(each.action))
    told = sorted(runs.values(), key=lambda entry: (entry.action == "pass", -entry.seq))[:MAX_EARLIER]
    return tuple(
        EarlierResult(
            time=entry.time,
            verdict=_VERDICTS.get(entry.action, "fail"),
            reason=entry.reason if entry.actor.dag_id in (None, *readable_dags) else "",
            same_rows=entry.fingerprint == now.fingerprint,
            same_rules=entry.rules_hash == now.rules_hash,
            report=str(entry.report),
        )
        for entry in told
    )


def _run(entry: Entry) -> object:
    """The tasks of a gate that is split are one run, for which the gravest speaks."""
    return entry.setting, entry.actor.dag_id, entry.actor.run_id
