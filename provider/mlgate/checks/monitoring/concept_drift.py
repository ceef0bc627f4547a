"""A change in how the label follows from the features."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.monitoring.clocks import left_out, without_clocks
from mlgate.checks.monitoring.concept_account import account_of
from mlgate.checks.monitoring.metric_over_time import MIN_EVENTS, labelled_sample, sentences, too_little
from mlgate.checks.window import SearchOverTime, Window
from mlgate.measurements import Limit, Measurement, Search, State, Unmeasured
from mlgate.phrases import counted, figure
from mlgate.predictions.predictions import Predictions
from mlgate.stats.pooling import POOLS, batch_key
from mlgate.stats.variation import Reading, Usual

if TYPE_CHECKING:
    from mlgate.outcomes.comparison import Comparison, ConceptChange
    from mlgate.outcomes.symptoms import Symptoms
    from mlgate.roles import Roles

_MIN_CLUSTERS = 25
"""A change must stand out among clusters, and with fewer even a large one cannot."""
_HINT = 0.05
"""A p-value. It is enough to be worth a close look, and to keep open a change that is already established."""
_PARTS = 3
"""The quick look sizes one effect, and a change may be made up of several."""
_SURELY = 2.5
"""In standard errors."""
_COSTLY = 0.1
"""A loss that ordinary windows reach more often than this is not put down to a change."""
_FREAKS = 100
"""Freak days are far commoner than Student's t has it, and retraining does not mend one. So where windows wander, a
change that has not lasted must be this much rarer."""
_RETEST_AFTER = 8
_RETEST_BEYOND = 1.5
"""The full test fits models. A lasting change gets it again after so many windows, or if its size moves so far."""


@dataclass(frozen=True, kw_only=True)
class Course(State):
    """What the windows so far have shown."""

    quiet_windows: dict[str, Sequence[float]] = field(default_factory=dict)
    """How each symptom has varied since the reference."""
    doubtful_windows: Sequence[dict[str, Sequence[float]]] = ()
    """The symptoms of the last few, oldest first. Learnt as usual at once, a lasting change would excuse itself."""
    change: dict[str, object] | None = None
    """The one that is under way, as the last full test found it."""
    size_at_test: float = 0.0
    windows_since_test: int = 0


class ConceptDrift(SearchOverTime):
    """The label follows from the features as it did in the reference, whatever the features themselves have done.

    It fails when a change is beyond ordinary variation and costs the model something, and says which levels or ranges
    changed, and which way. Features that move with the calendar are left out. So are rows that lie outside what the
    reference covers, and it does not pass if they are a tenth of the window.
    """

    check: Literal["concept_drift"] = "concept_drift"
    max_size: float = Field(
        0.1, ge=0, description="How far the expected label may move, as a share of the reference's typical error."
    )

    def needs(self) -> Needs:
        return Needs(labels=True)

    def subject_in(self, roles: Roles) -> str | None:
        return roles.target

    def measure(self, window: Window) -> Iterator[Measurement]:
        from mlgate.outcomes.comparison import Comparison, fitted_to
        from mlgate.outcomes.symptoms import Symptoms

        target, sample = str(window.roles.target), labelled_sample(window)
        rows = sample.window(Predictions(window.labelled.table, window.roles, window.profile.task), labelled=True)
        comparison = Comparison(fitted_to(sample), rows)
        if reason := too_little(comparison.reference.rows.truth, rows.truth, "labelled row"):
            yield Unmeasured(target, reason, n=len(rows))
            return

        comparison = without_clocks(comparison, window, constants_too=True)
        batch = batch_key(rows.features.values.tobytes() + rows.truth.values.tobytes())
        before = next(iter(window.states(Course, target, batch)), Course())
        look = _Look(comparison, Symptoms.of(comparison), before, window.days, self.level(window), self.max_size)
        search = self._search(look, window)
        yield replace(search, state=replace(look.course(failed=search.stands_out), batch=batch))

    def _search(self, look: _Look, window: Window) -> Search:
        comparison, target, change = look.comparison, str(window.roles.target), look.change
        rows, way = len(comparison.window), f"way that {target} follows from the features"
        outside = comparison.shift.incomparable() if look.is_tested else comparison.plainly_outside()
        warning = outside.warning("and could not be compared")
        remarks = left_out(comparison.left_out), window.labelled.if_sampled(labelled_sample(window).window_size)

        doubt = warning if warning and look.costs else _weakness(comparison)
        size = change.size if change else look.size
        p_value = max(look.p_value, change.p_value) if change else look.p_value
        if (change.p_value if change else look.p_value_by_rows) >= look.level:
            message = f"{counted(rows, 'labelled row')} show no change in the {way}."
        elif look.may_be_a_freak:
            message = doubt = f"The {way} is unusual in this window. If that lasts, it is a change of concept."
        elif look.p_value >= look.level:
            message = f"The {way} has moved, but no more than it ordinarily does from one window to another."
        elif not look.costs:
            message = f"The {way} may have moved, but the model is no worse for it."
        else:
            message = f"The {way} has moved by {figure(size)} of the typical error; {figure(self.max_size)} is allowed."
        search = Search(
            target,
            sentences(message, warning, *remarks),
            value=size,
            effect=size if change else 0,
            limit=Limit(max=self.max_size),
            p_value=p_value,
            level=look.level,
            blind_spot=doubt,
            n=rows,
            details={"features": [], "changes": [], "costs": [], "left_out": comparison.left_out} | outside.details,
        )
        if not (change and search.stands_out):
            return search
        account = account_of(change, comparison, look.costs, target, labelled_sample(window).description.codings)
        beyond = ", by more than windows ordinarily differ" if look.p_value > look.p_value_by_rows else ""
        advice = "If the labels mean what they did, retrain on recent rows."
        if_found = sentences(f"The {way} has changed{beyond}.", account.words, advice, warning, *remarks)
        return replace(search, if_found=if_found, details={**search.details, **account.details})


@dataclass(frozen=True)
class _Look:
    """The questions about one window, from the cheapest to the dearest. Each is asked only if it matters."""

    comparison: Comparison
    symptoms: Symptoms
    before: Course
    days: float
    strict_level: float
    max_size: float

    @property
    def level(self) -> float:
        return max(_HINT, self.strict_level) if self.before.change else self.strict_level

    @property
    def size(self) -> float:
        return max(0.0, *(each.size for each in self.symptoms.departures.values()))

    @property
    def p_value_by_rows(self) -> float:
        return min(each.p_value for each in self.symptoms.departures.values())

    @cached_property
    def p_value(self) -> float:
        """How often luck, or ordinary variation, gives such a departure."""
        return self._p_value(1 if self.before.change or self.before.doubtful_windows else _FREAKS)

    def _p_value(self, excuse: float) -> float:
        if self.p_value_by_rows >= _HINT:
            return self.p_value_by_rows
        departures = self.symptoms.departures.items()
        return min(1, *(max(each.p_value, excuse * self._chance(name)) for name, each in departures))

    @cached_property
    def costs(self) -> list[str]:
        """The metrics on which the model is neither surely as good as it was, nor as good as in ordinary windows."""
        from mlgate.outcomes.symptoms import reference_losses

        before, now = reference_losses(self.comparison.reference), self.symptoms.losses
        leads = {
            name: (now[name].value - before[name].value) / (math.hypot(now[name].error, before[name].error) or 1e-300)
            for name in now.keys() & before.keys()
        }
        # Where windows wander, many are no worse although their labels are not as expected.
        least = 0 if any(self._usual(name).varies for name in self.symptoms.readings) else -_SURELY
        if min(leads.values(), default=0) < -_SURELY:
            least = _SURELY
        costly = (name for name in leads if leads[name] > least and self._chance(name) < _COSTLY)
        return sorted(costly, key=leads.__getitem__, reverse=True) if leads else [""]

    @cached_property
    def change(self) -> ConceptChange | None:
        """None unless there is something to explain."""
        from mlgate.outcomes.comparison import ConceptChange

        if not self._is_suspect:
            return None
        if self.is_tested:
            return self.comparison.concept_change(self.strict_level)
        return ConceptChange(**self.before.change)

    @cached_property
    def is_tested(self) -> bool:
        before = self.before
        is_alike = before.size_at_test / _RETEST_BEYOND < self.size < before.size_at_test * _RETEST_BEYOND
        return self._is_suspect and not (before.change and is_alike and before.windows_since_test < _RETEST_AFTER)

    def course(self, *, failed: bool) -> Course:
        before = self.before
        if not failed:
            run, quiet = [*before.doubtful_windows, self.symptoms.readings], dict(before.quiet_windows)
            held = POOLS[-1] if self.is_doubtful else 0
            while len(run) > held:
                for name, reading in run.pop(0).items():
                    quiet[name] = Usual._make(quiet.get(name, Usual())).plus(Reading(*reading))
            return Course(quiet_windows=quiet, doubtful_windows=run)
        if self.is_tested:
            return Course(quiet_windows=before.quiet_windows, change=vars(self.change), size_at_test=self.size)
        return replace(before, windows_since_test=before.windows_since_test + 1)

    @cached_property
    def _is_suspect(self) -> bool:
        return self.p_value < self.level and self.size > self.max_size / _PARTS and bool(self.costs)

    def _chance(self, name: str) -> float:
        """Of this window alone, or with the doubtful ones that led up to it."""
        usual, now = self._usual(name), self.symptoms.readings[name]
        run = [Reading(*each[name]) for each in self.before.doubtful_windows if name in each]
        alone = usual.chance([now])
        return min(alone, usual.chance([*run, now])) if run and alone < _COSTLY else alone

    @cached_property
    def is_doubtful(self) -> bool:
        return self._p_value(1) < _HINT and bool(self.costs)

    @property
    def may_be_a_freak(self) -> bool:
        return self.is_doubtful and self.p_value_by_rows < self.level <= self.p_value

    def _usual(self, name: str) -> Usual:
        from mlgate.outcomes.symptoms import usual_symptoms

        since = Usual._make(self.before.quiet_windows.get(name, Usual()))
        return usual_symptoms(self.comparison, self.days).get(name, Usual()).then(since)


def _weakness(comparison: Comparison) -> str | None:
    """Why even a large change might not have shown, if so."""
    truth = comparison.window.truth
    if truth.units < _MIN_CLUSTERS:
        return f"The window has {counted(truth.units, 'cluster')}; it takes {_MIN_CLUSTERS} to show a change."
    events = len(truth) - comparison.forecast.sum(axis=0).max() if comparison.window.task.has_classes else len(truth)
    if events < MIN_EVENTS:
        return (
            f"Only about {figure(round(events, 1))} of {counted(len(truth), 'labelled row')} would be outside the "
            "commonest class, too few to show a change. Use longer windows."
        )
    return None
