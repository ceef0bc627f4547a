"""What checks yield. A measurement states figures; only the judge turns it into a status."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from mlgate.phrases import figure

if TYPE_CHECKING:
    from mlgate.charts import Chart

Severity = Literal["block", "warn"]
MIN_GUARD_ROWS = 30
"""Fewer can all look well, with an interval of no width, although one row in ten is harmed."""


@dataclass(frozen=True)
class Evidence:
    """What an interval really rests on, where rows err together: so many days, or customers."""

    count: int
    name: str
    reach: float | None = None
    """How far the interval would reach if their spread were known, and not itself estimated from so few."""


@dataclass(frozen=True)
class Estimate:
    """A figure with its two-sided interval, from `n` rows. An end that the rows cannot bound is infinite."""

    value: float
    low: float
    high: float
    n: int
    evidence: Evidence | None = None


@dataclass(frozen=True, kw_only=True)
class Limit:
    """The allowed values. `min` and `max` are inclusive; `above` and `below` are strict."""

    min: float | None = None
    max: float | None = None
    above: float | None = None
    below: float | None = None

    def allows(self, value: float) -> bool:
        return not (math.isnan(value) or self.is_under(value) or self.is_over(value))

    def is_under(self, value: float) -> bool:
        return _exceeds(self.min, value) or (self.above is not None and not _exceeds(value, self.above))

    def is_over(self, value: float) -> bool:
        return _exceeds(value, self.max) or (self.below is not None and not _exceeds(self.below, value))

    @property
    def span(self) -> tuple[float | None, float | None]:
        lower = [bound for bound in (self.min, self.above) if bound is not None]
        upper = [bound for bound in (self.max, self.below) if bound is not None]
        return max(lower, default=None), min(upper, default=None)

    def nearest_bound(self, value: float) -> float | None:
        bounds = [bound for bound in (self.min, self.max, self.above, self.below) if bound is not None]
        return min(bounds, key=lambda bound: abs(bound - value), default=None)

    def __str__(self) -> str:
        if self.min is not None and self.min == self.max:
            return f"exactly {figure(self.min)}"
        bounds = {"at least": self.min, "above": self.above, "at most": self.max, "below": self.below}
        return " and ".join(f"{words} {figure(bound)}" for words, bound in bounds.items() if bound is not None)


def _exceeds(value: float | None, other: float | None) -> bool:
    # 0.24 / 0.3 is a hair under 0.8 in floating point, and must not miss `min: 0.8` for that.
    return value is not None and other is not None and value > other and not math.isclose(value, other, rel_tol=1e-14)


@dataclass(frozen=True, kw_only=True)
class State:
    """What later windows need in order to pool this one. Reports store its fields by name, as plain JSON values."""

    batch: str | None = None
    """What tells this window's rows from others, if anything does."""


class Scope(NamedTuple):
    """Which of a window's rows were measured, and against what."""

    profile: str | None = None
    """The key of the profile."""
    version: str | None = None
    """The version that scored the rows, where the log names it."""
    label_coverage: float | None = None
    """The share of them that have a label, if the check needs labels."""
    each: str | None = None
    """The value that they share, if the check has `each`: `region=north`."""


@dataclass(frozen=True)
class Measurement:
    """`message` is a sentence for the person on call. `details` holds plain JSON values for people, and never a row."""

    subject: str | None
    message: str
    _: KW_ONLY
    details: Mapping[str, Any] = field(default_factory=dict)
    chart: Chart | None = None
    state: State | None = None
    scope: Scope = field(default_factory=Scope)
    blind_spot: str | None = None
    """Why a fault might not have shown. The measurement can still fail; if it does not, this is its message."""
    doubt_only_warns: bool = False
    """If it is inconclusive, that is a warning."""
    severity: Severity | None = None
    """In place of the check's own, as when a suite marks one expectation as a warning."""

    def __iter__(self) -> Iterator[Measurement]:
        """So that a check with one thing to say may return it."""
        yield self


@dataclass(frozen=True, kw_only=True)
class Rule(Measurement):
    """A fact: it holds or it does not. The message is complete."""

    holds: bool
    value: float | None = None
    threshold: float | None = None
    n: int | None = None
    broken_rows: int | None = None
    """How many rows break it, tolerated ones included, if it is about single rows."""

    @classmethod
    def of(cls, subject: str | None, message: str, value: float, limit: Limit, **more: Any) -> Rule:
        """That a figure is within a limit."""
        holds = limit.allows(value) and math.isfinite(value)
        return cls(subject, message, holds=holds, value=value, threshold=limit.nearest_bound(value), **more)

    @classmethod
    def stating(
        cls, subject: str | None, statement: str, value: float, limit: Limit, wanted: str = "", **more: Any
    ) -> Rule:
        """The same, with the limit added to a statement: "The mean is 3". `wanted` is the limit in other words."""
        rule = cls.of(subject, "", value, limit, **more)
        ending = ", which is" if rule.holds else "; it should be"
        return replace(rule, message=f"{statement}{ending} {wanted or limit}.")


@dataclass(frozen=True, kw_only=True)
class Comparison(Measurement):
    """An estimate against a limit. The message gives the figures, and the judge adds what follows from them."""

    estimate: Estimate
    limit: Limit
    quantity: str
    """What the estimate is, in the judge's sentence: "gain", "ratio", "recall". If empty, the judge adds none."""
    no_interval: str | None = None
    """Why the interval cannot be trusted either way."""
    if_unproven: str = ""
    """What to add when the estimate clears the limit and its interval does not."""
    outlook: str | None = None
    """Where more rows are still to come, when they should settle it. Nothing then fails on its estimate alone."""


@dataclass(frozen=True, kw_only=True)
class Claim(Comparison):
    """Merit to be shown: the whole interval must clear the limit."""


@dataclass(frozen=True, kw_only=True)
class Guard(Comparison):
    """Harm to be kept out: it fails only when the whole interval misses the limit."""

    proof: bool = False
    """The policy says `require: proof`, which makes this a Claim."""
    too_few_rows: bool | None = None
    """It can fail, but it cannot pass. Unless the check has its own rule, that holds under `MIN_GUARD_ROWS`."""
    without_luck: float | None = None
    """Where the estimate compares extremes that were picked from many: what is left once the picking is allowed for."""

    @property
    def is_blind(self) -> bool:
        return self.estimate.n < MIN_GUARD_ROWS if self.too_few_rows is None else self.too_few_rows


@dataclass(frozen=True, kw_only=True)
class Search(Measurement):
    """One place among many. It is a find when it is both significant and beyond the limit."""

    value: float
    p_value: float
    level: float
    """The p-value under which this is significant, after correction for all that was searched."""
    limit: Limit
    effect: float | None = None
    """What the limit applies to, where that is not `value`: the drop, when the value is the metric."""
    interval: tuple[float, float] | None = None
    n: int | None = None
    if_found: str | None = None
    """The message for a find, where it differs."""
    doubt: str | None = None
    """The message if it is no find and yet no pass, as for a loss that is large but unproven."""

    @property
    def size(self) -> float:
        return self.value if self.effect is None else self.effect

    @property
    def stands_out(self) -> bool:
        """So that a check can spend its effort, and its reader's, only on such places."""
        return self.p_value < self.level and not math.isnan(self.size) and not self.limit.allows(self.size)


@dataclass(frozen=True, kw_only=True)
class Worst(Measurement):
    """Several measurements, of which the gravest is told. The message, if any, goes before that one's."""

    among: Sequence[Measurement]
    withheld: bool = False
    """They are about too few people to be shown. Only a sure failure is told, without figures, and nothing passes."""


@dataclass(frozen=True, kw_only=True)
class Unmeasured(Measurement):
    """The rows give no figure to hold against the limit. The message says what they lack."""

    value: float | None = None
    n: int | None = None


@dataclass(frozen=True)
class Skipped(Measurement):
    """The check does not apply."""


@dataclass(frozen=True)
class Errored(Measurement):
    """This subject could not be measured, though the check's other subjects may be."""
