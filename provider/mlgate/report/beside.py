"""The candidate's main figures beside the champion's, and what a gate left out, for whoever must decide."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mlgate.charts import Group, Reliability, Rivals, Slice
from mlgate.judge import Finding
from mlgate.phrases import figure, listed

MAX_PAIRS = 14

_SUBJECTS = {
    "Performance against a fixed bar or a baseline": ("metric", "beats_baseline"),
    "Performance against the champion": ("beats_champion",),
    "Fairness between groups": ("fairness",),
    "Weak slices of the data": ("slices",),
    "Behaviour under changed inputs": ("invariance", "direction", "examples"),
    "Robustness to noisy inputs": ("robustness",),
    "Whether the outputs run high or low": ("calibration", "bias"),
    "Which features the model relies on": ("importance",),
    "Overlap of the test rows with the training rows": ("overlap",),
    "Leakage of training rows through the model": ("membership_inference",),
}
"""What a reviewer looks for, and the checks that would show it."""


class Pair(NamedTuple):
    label: str
    candidate: float
    champion: float
    higher_is_better: bool | None
    finding: Finding

    @property
    def difference(self) -> str:
        """As measured. Whether it is more than noise is for `beats_champion` to say."""
        if figure(self.candidate) == figure(self.champion):
            return "level"
        change = self.candidate - self.champion
        if self.higher_is_better is None:
            return f"{figure(abs(change))} {'higher' if change > 0 else 'lower'}"
        return f"{figure(abs(change))} {'better' if (change > 0) == self.higher_is_better else 'worse'}"


def pairs(findings: Sequence[Finding]) -> list[Pair]:
    """Metrics first. Of several findings on one figure, or on one comparison of groups, the gravest is kept."""
    kept: dict[object, Pair] = {}
    for topic, pair in (each for finding in findings for each in _pairs_in(finding)):
        kept[topic] = max(kept.get(topic, pair), pair, key=_gravity)
    gravest = sorted(kept.values(), key=lambda pair: pair.finding.status == "pass")[:MAX_PAIRS]
    return sorted((pair for pair in kept.values() if pair in gravest), key=lambda pair: bool(pair.finding.chart))


def champion_value(finding: Finding) -> float | None:
    """What the finding's value would be for the champion."""
    if isinstance(chart := finding.chart, Reliability):
        return chart.champion.error if chart.champion else None
    rivals = Rivals.read(finding.details)
    return rivals.champion if rivals and rivals.candidate == finding.value else None


def not_run(findings: Iterable[Finding], lack: str = "was run") -> list[str]:
    ran = {finding.check for finding in findings}
    return [
        f"{subject}: no {listed(checks, joiner='or')} check {lack}."
        for subject, checks in _SUBJECTS.items()
        if ran.isdisjoint(checks)
    ]


def _pairs_in(finding: Finding) -> Iterator[tuple[object, Pair]]:
    value, required = finding.value, finding.required
    among = f" for {finding.scope.each}" if finding.scope.each else ""
    match chart := finding.chart:
        case Reliability() if value is not None and (theirs := champion_value(finding)) is not None:
            yield (finding.identity, among), Pair(f"Calibration error{among}", value, theirs, False, finding)
        case Group(champion_contrast=float(theirs)) if value is not None and required and required.quantity:
            label = f"Fairness to {finding.subject}: the {required.quantity} in {chart.metric}"
            topic = finding.identity, among, str(finding.details.get("attributes"))
            yield topic, Pair(label, value, theirs, required.most is None, finding)
        case Slice():
            for name, each in (chart.named or {finding.subject or "": chart}).items():
                if each.in_slice is not None and each.champion is not None:
                    label = f"{each.title or each.metric} for {name}"
                    yield label, Pair(label, each.in_slice, each.champion, each.higher_is_better, finding)
        case _ if (rivals := Rivals.read(finding.details)) and rivals.champion is not None:
            label = rivals.title or finding.subject or finding.check
            yield label, Pair(label, rivals.candidate, rivals.champion, rivals.higher_is_better, finding)


def _gravity(pair: Pair) -> tuple[bool, bool, bool, float]:
    """Of groups, one that is too small to judge comes last."""
    worse = -pair.candidate if pair.higher_is_better else pair.candidate
    finding = pair.finding
    return finding.is_problem, not finding.details.get("small"), finding.status != "pass", worse
