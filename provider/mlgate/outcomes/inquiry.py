"""Whether a window shows a change of concept that matters, by questions from the cheapest to the dearest.

Do the labels depart from what was expected? By more than windows ordinarily do? Is the model worse for it? Only then
are models fitted, to tell a new concept from new inputs and to name the features.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from mlgate.measurements import State
from mlgate.outcomes.comparison import Comparison, ConceptChange
from mlgate.outcomes.symptoms import Symptoms, reference_losses, usual_symptoms
from mlgate.stats.pooling import POOLS
from mlgate.stats.variation import Reading, Usual

_HINT = 0.05
"""A p-value. It is enough to make a window doubtful, and to keep open a change that is already established."""
_FREAKS = 10
"""Retraining does not mend one freak day. So where windows wander, a change that has not lasted must be so many times
rarer."""
_PARTS = 3
"""The quick look sizes one effect, and a change may be made up of several."""
_SURELY = 2.5
"""In standard errors."""
_COSTLY, _STILL_COSTLY = 0.1, 0.5
"""A loss that ordinary windows reach more often is not put down to a change, or to one that is established."""
_RETEST_AFTER, _RETEST_BEYOND = 8, 1.5
"""A lasting change is tested in full again after so many windows, or once its size has moved by this factor."""
_GONE_AFTER, _GONE_BELOW = 4, 1 / 3
"""A change is over once it has not shown in so many windows, or is down to this part of its size."""
_KNOWN_WINDOWS = 8
"""Until so many show what is usual, a change may be none, and holding it open would keep more from being learnt."""


@dataclass(frozen=True, kw_only=True)
class SoFar(State):
    """What the windows up to one have shown."""

    quiet_windows: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """How each symptom has varied since the reference."""
    doubtful_windows: Sequence[Mapping[str, Sequence[float]]] = ()
    """The symptoms of the last few, oldest first. Learnt as usual at once, a lasting change would excuse itself."""
    change: Mapping[str, Any] | None = None
    """The one that is under way, as the last full test found it."""
    size_at_test: float = 0.0
    windows_since_test: int = 0
    windows_since_seen: int = 0


@dataclass(frozen=True)
class Inquiry:
    comparison: Comparison
    before: SoFar
    days: float
    strict_level: float
    max_size: float

    @property
    def level(self) -> float:
        return max(_HINT, self.strict_level) if self.before.change else self.strict_level

    @property
    def size(self) -> float:
        """By the quick look."""
        return max(0.0, *(each.size for each in self._symptoms.departures.values()))

    @property
    def by_luck(self) -> float:
        """How often the luck of independent rows gives such a departure."""
        return min(each.p_value for each in self._symptoms.departures.values())

    @cached_property
    def p_value(self) -> float:
        """How often that luck, or ordinary variation, does."""
        return self._p_value(1 if self.before.change or self.before.doubtful_windows else _FREAKS)

    @property
    def may_be_a_freak(self) -> bool:
        return self.by_luck < self.level <= self.p_value and self._is_doubtful and self.is_costly

    @property
    def lingers(self) -> bool:
        """Whether an established change may still be there, although this window does not prove it."""
        before = self.before
        if before.change is None or self._usual["rate"].windows < _KNOWN_WINDOWS:
            return False
        has_gone = self.p_value >= _HINT and self.size < before.size_at_test * _GONE_BELOW
        return not has_gone and before.windows_since_seen + 1 < _GONE_AFTER

    @property
    def is_costly(self) -> bool:
        """Without the model's outputs, there is no telling that it is not."""
        return bool(self.costs) or not self._leads

    @cached_property
    def costs(self) -> list[str]:
        """The metrics that the change may have cost something, the clearest first.

        Between independent rows any real change is a cost, unless the model is surely better. Where windows wander,
        many have unexpected labels and no loss, so the loss must show, and be more than most windows have.
        """
        leads, least = self._leads, 0 if self._wanders else -_SURELY
        if min(leads.values(), default=0) < -_SURELY:
            least = _SURELY
        rarity = _STILL_COSTLY if self.before.change else _COSTLY
        costly = (name for name, lead in leads.items() if lead > least and self._chance(name) < rarity)
        return sorted(costly, key=leads.__getitem__, reverse=True)

    @cached_property
    def change(self) -> ConceptChange | None:
        """None unless there is something to explain."""
        known = ConceptChange(**self.before.change) if self._is_suspect and self.before.change else None
        if not self.is_tested:
            return known
        found = self.comparison.concept_change(self.strict_level)
        # A hint confirms a change, but cannot size it or name its features.
        return known if known and self.strict_level <= found.p_value < _HINT else found

    @cached_property
    def is_tested(self) -> bool:
        before = self.before
        is_alike = before.size_at_test / _RETEST_BEYOND < self.size < before.size_at_test * _RETEST_BEYOND
        return self._is_suspect and not (before.change and is_alike and before.windows_since_test < _RETEST_AFTER)

    def so_far(self, *, failed: bool) -> SoFar:
        before = self.before
        if failed and self.is_tested:
            return SoFar(quiet_windows=before.quiet_windows, change=vars(self.change), size_at_test=self.size)
        if failed:
            return replace(before, windows_since_test=before.windows_since_test + 1, windows_since_seen=0)
        if self.lingers:
            return replace(before, windows_since_seen=before.windows_since_seen + 1)
        run, quiet = [*before.doubtful_windows, self._symptoms.readings], dict(before.quiet_windows)
        while len(run) > (POOLS[-1] if self._is_doubtful else 0):
            for name, reading in run.pop(0).items():
                quiet[name] = Usual._make(quiet.get(name, Usual())).plus(Reading._make(reading))
        return SoFar(quiet_windows=quiet, doubtful_windows=run)

    @cached_property
    def _symptoms(self) -> Symptoms:
        return Symptoms.of(self.comparison)

    @cached_property
    def _leads(self) -> dict[str, float]:
        """How much worse each metric is than the reference's, in standard errors."""
        before = reference_losses(self.comparison.reference)
        return {
            name: (now.value - before[name].value) / (math.hypot(now.error, before[name].error) or 1e-300)
            for name, now in self._symptoms.losses.items()
            if name in before
        }

    @cached_property
    def _is_suspect(self) -> bool:
        return self.p_value < self.level and self.size > self.max_size / _PARTS and self.is_costly

    @cached_property
    def _is_doubtful(self) -> bool:
        """Until windows are seen to wander, it is those without a cost that show it."""
        return self._p_value(1) < _HINT and (self._wanders or self.is_costly)

    def _p_value(self, excuse: float) -> float:
        if self.by_luck >= _HINT:
            return self.by_luck
        departures = self._symptoms.departures.items()
        return min(1, *(max(each.p_value, excuse * self._chance(name)) for name, each in departures))

    def _chance(self, name: str) -> float:
        """That ordinary variation gives this window's symptom, alone or with the doubtful ones that led up to it."""
        usual, now = self._usual[name], self._symptoms.readings[name]
        if self._wanders:  # Then every symptom does, even if so few windows do not prove it of each.
            usual = usual._replace(noise=0)
        run = [Reading._make(each[name]) for each in self.before.doubtful_windows if name in each]
        alone = usual.chance([now])
        return min(alone, usual.chance([*run, now])) if run and alone < _COSTLY else alone

    @cached_property
    def _usual(self) -> dict[str, Usual]:
        before, since = usual_symptoms(self.comparison, self.days), self.before.quiet_windows
        names = self._symptoms.readings
        return {name: before.get(name, Usual()).then(Usual._make(since.get(name, Usual()))) for name in names}

    @cached_property
    def _wanders(self) -> bool:
        """Whether the concept does. A loss may vary with the inputs alone, so it counts only if the reference's own
        windows are unknown: those learnt since were picked for their small departures."""
        names = self._symptoms.departures if usual_symptoms(self.comparison, self.days) else self._usual
        return any(self._usual[name].varies for name in names)
