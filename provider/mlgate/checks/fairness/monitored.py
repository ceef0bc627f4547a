"""`fairness` in production."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NotRequired, TypedDict

from pydantic import Field

from mlgate.checks.fairness.disparity import Disparity
from mlgate.checks.fairness.group_figures import GroupFigure
from mlgate.checks.window import MonitorCheck, Window
from mlgate.judge import Kind
from mlgate.measurements import Measurement, State
from mlgate.predictions.predictions import Predictions
from mlgate.stats.groups import Sums, added
from mlgate.stats.pooling import POOLS, batch_key, pool_sizes

MIN_TELLING_ROWS = 100
"""With so many, two windows seldom have the same sums in every group."""


class _Record(TypedDict):
    sums: Sums
    rarer_side: int
    blocks: NotRequired[Sums]


@dataclass(frozen=True, kw_only=True)
class GroupSums(State):
    window: Mapping[str, _Record]
    """One group's sums in this window alone, by the figure's title."""


Earlier = Mapping[str, Sequence[GroupSums]]
"""For each group, the last windows, newest first."""


class MonitoredFairness(Disparity, MonitorCheck):
    """No group is served much worse than the best one, by the logged predictions.

    The last 16 windows are pooled as far back as they agree with the newer ones, so small windows add up and a sudden
    change is not watered down. `confidence` holds for `per_windows` windows together, so noise raises no alert.
    """

    kind: ClassVar[Kind] = "guard"
    retraining_helps = False
    check: Literal["fairness"] = "fairness"
    per_windows: int = Field(365, ge=1, description="How many windows share the error rate: 365 is a year of days.")

    def measure(self, window: Window) -> Iterator[Measurement]:
        newest = self.figures(Predictions(window.table, window.roles, window.profile.task), self.bands)
        confidence = 1 - (1 - self.confidence) / (self.per_windows * window.parts * len(POOLS))
        batch = _fingerprint(newest)
        earlier = {name: window.states(GroupSums, name, batch) for each in newest for name in each.sums}
        windows, pooled = self._longest_steady_pool(newest, earlier, confidence)
        for measured in self.compare(pooled, confidence):
            span = f"Over the last {windows} windows: " if windows > 1 else ""
            details = {**measured.details, "windows": windows}
            state = GroupSums(window=_records(newest, measured.subject), batch=batch)
            yield replace(measured, message=span + measured.message, details=details, state=state)

    def _longest_steady_pool(
        self, newest: list[GroupFigure], earlier: Earlier, confidence: float
    ) -> tuple[int, list[GroupFigure]]:
        """Lepski's method: a pool stands while each group's figure lies within its interval in every shorter pool."""
        history = max(map(len, earlier.values()), default=0)
        steady = [(1, newest)]
        confidence = self.corrected(newest, confidence)
        for windows in pool_sizes(history + 1)[1:]:
            pooled = [_pooled(each, earlier, windows) for each in newest]
            pairs = [pair for _, shorter in steady for pair in zip(shorter, pooled, strict=True)]
            if any(self._disagree(short, long, confidence) for short, long in pairs):
                break
            steady.append((windows, pooled))
        return steady[-1]

    def _disagree(self, short: GroupFigure, long: GroupFigure, confidence: float) -> bool:
        recent, overall = (each.estimates(confidence, self.min_rows).values() for each in (short, long))
        return any(old.value < new.low or old.value > new.high for new, old in zip(recent, overall, strict=True))


def _records(compared: Sequence[GroupFigure], group: str | None) -> dict[str, _Record]:
    records: dict[str, _Record] = {}
    for each in (each for each in compared if group in each.sums):
        records[each.title] = {"sums": each.sums[str(group)], "rarer_side": each.rarer_side}
        if group in each.in_time:
            records[each.title]["blocks"] = each.in_time[group][0]
    return records


def _fingerprint(compared: Sequence[GroupFigure]) -> str | None:
    """What tells these sums from those of other rows. None if other rows could well give the same."""
    sums = [(name, *each.sums[name]) for each in compared for name in sorted(each.sums) if each.can_name(name)]
    if all(added(each.sums.values()).rows < MIN_TELLING_ROWS for each in compared):
        return None
    return batch_key(json.dumps(sums, default=float).encode())


def _pooled(grouped: GroupFigure, earlier: Earlier, windows: int) -> GroupFigure:
    sums, in_time, rarer_side = {}, {}, 0
    for name, newest in grouped.sums.items():
        recorded = (state.window.get(grouped.title) for state in earlier[name][: windows - 1])
        records = list(filter(None, recorded))
        sums[name] = added([newest, *(Sums(*record["sums"]) for record in records)])
        if name in grouped.in_time:
            in_time[name] = added([grouped.in_time[name][0], *map(_blocks, records)]), "period"
        rarer_side = max(rarer_side, sum(record["rarer_side"] for record in records))
    return replace(grouped, sums=sums, in_time=in_time, rarer_side=grouped.rarer_side + rarer_side)


def _blocks(record: _Record) -> Sums:
    """A window that was not cut into blocks is one."""
    _, _, weight, total, *_ = record["sums"]
    return Sums(*record.get("blocks", (weight > 0, weight > 0, weight, total, weight**2, weight * total, total**2)))
