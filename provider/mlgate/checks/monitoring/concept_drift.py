"""A change in how the label follows from the features."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.monitoring.clocks import left_out, without_clocks
from mlgate.checks.monitoring.concept_account import account_of
from mlgate.checks.monitoring.metric_over_time import MIN_EVENTS, labelled_sample, too_little
from mlgate.checks.window import SearchOverTime, Window
from mlgate.measurements import Limit, Measurement, Search, Unmeasured
from mlgate.phrases import counted, figure, sentences
from mlgate.roles import ROW_BY_ROW
from mlgate.stats.pooling import batch_key

if TYPE_CHECKING:
    from mlgate.outcomes.comparison import Comparison
    from mlgate.outcomes.inquiry import Inquiry
    from mlgate.roles import Roles

_MIN_CLUSTERS = 25
"""A change must stand out among clusters, and with fewer even a large one cannot."""


class ConceptDrift(SearchOverTime):
    """The label follows from the features as it did in the reference, whatever the features themselves have done.

    It fails when a change is beyond ordinary variation and costs the model something, and says which levels or ranges
    changed, and which way. Features that move with the calendar are left out. So are rows that lie outside what the
    reference covers, and it does not pass if they are a tenth of the window.
    """

    tasks = ROW_BY_ROW
    check: Literal["concept_drift"] = "concept_drift"
    max_size: float = Field(
        0.1, ge=0, description="How far the expected label may move, as a share of the reference's typical error."
    )

    def needs(self) -> Needs:
        return Needs(labels=True)

    def subject_in(self, roles: Roles) -> str | None:
        return next(iter(roles.targets), None)

    def measure(self, window: Window) -> Iterator[Measurement]:
        from mlgate.outcomes.comparison import Comparison, fitted_to
        from mlgate.outcomes.inquiry import Inquiry, SoFar
        from mlgate.outcomes.label_coverage import uneven_labels

        target, sample = window.roles.sole_target, labelled_sample(window)
        reference = fitted_to(sample)
        rows = sample.window(window.labelled.predictions, labelled=True)
        uneven = uneven_labels(window.predictions, reference.rows)
        if reason := uneven or too_little(reference.rows.truth, rows.truth, "labelled row"):
            yield Unmeasured(target, reason, n=len(rows))
            return

        comparison = without_clocks(Comparison(reference, rows), window, constants_too=True)
        batch = batch_key(rows.features.values.tobytes() + rows.truth.values.tobytes())
        before = next(iter(window.states(SoFar, target, batch)), SoFar())
        inquiry = Inquiry(comparison, before, window.days, self.level(window), self.max_size)
        search = self._search(inquiry, window)
        yield replace(search, state=replace(inquiry.so_far(failed=search.stands_out), batch=batch))

    def _search(self, inquiry: Inquiry, window: Window) -> Search:
        comparison, change, sample = inquiry.comparison, inquiry.change, labelled_sample(window)
        target, size = window.roles.sole_target, change.size if change else inquiry.size
        way = f"way that {target} follows from the features"
        outside = comparison.shift.incomparable() if inquiry.is_tested else comparison.plainly_outside()
        warning = outside.warning("and could not be compared")
        remarks = sentences(warning, left_out(comparison.left_out), window.labelled.if_sampled(sample.window_size))
        doubt = None
        if inquiry.lingers:
            doubt = f"The {way} had changed, and is not yet shown to be as it was."
        elif inquiry.may_be_a_freak:
            doubt = f"The {way} is unusual in this window. If that lasts, it is a change of concept."
        search = Search(
            target,
            sentences(self._why_not(inquiry, way, size), remarks),
            value=size,
            effect=size if change else 0,
            limit=Limit(max=self.max_size),
            # The quick look can only rule a change out, so its own p-value would overstate the evidence.
            p_value=max(inquiry.p_value, change.p_value) if change else 1,
            level=inquiry.level,
            doubt=doubt and sentences(doubt, remarks),
            blind_spot=remarks if warning and inquiry.is_costly else _weakness(comparison),
            n=len(comparison.window),
            details={"features": [], "changes": [], "costs": [], "left_out": comparison.left_out} | outside.details,
        )
        if not (change and search.stands_out):
            return search
        account = account_of(change, comparison, inquiry.costs, target, sample.description.codings)
        beyond = ", by more than windows ordinarily differ" if inquiry.p_value > inquiry.by_luck else ""
        advice = "If the labels mean what they did, retrain on recent rows."
        if_found = sentences(f"The {way} has changed{beyond}.", account.words, advice, remarks)
        told = {"gist": account.words, "advice": advice}
        return replace(search, if_found=if_found, details={**search.details, **account.details, **told})

    def _why_not(self, inquiry: Inquiry, way: str, size: float) -> str:
        """The first question whose answer is no."""
        if (inquiry.change.p_value if inquiry.change else inquiry.by_luck) >= inquiry.level:
            return f"{counted(len(inquiry.comparison.window), 'labelled row')} show no change in the {way}."
        if inquiry.p_value >= inquiry.level:
            return f"The {way} has moved, but no more than it ordinarily does from one window to another."
        if not inquiry.is_costly:
            return f"The {way} may have moved, but the model is no worse for it."
        return f"The {way} has moved by {figure(size)} of the typical error; up to {figure(self.max_size)} is allowed."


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
