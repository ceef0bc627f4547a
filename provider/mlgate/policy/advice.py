"""What a policy without mistakes still lacks, and `mlgate init` would now write."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mlgate.checks.monitoring.performance import Performance
from mlgate.policy.policy import Policy
from mlgate.stats.metrics import Metric


def advice(policy: Policy) -> Iterator[str]:
    monitored = {check.check for check in policy.monitor}
    if not policy.time and (policy.monitor or policy.gate):
        yield "If the rows have a time, name its column as `time`. Without it, one day's luck counts as a change."
    if monitored and "volume" not in monitored:
        yield "Nothing notices when some of the rows stop arriving. Add `{check: volume, severity: warn}` to `monitor`."
    yield from _on_outcomes([check.metric for check in policy.monitor if isinstance(check, Performance)])
    if monitored and "feature_drift" not in monitored:
        yield "Nothing notices a broken column. Add `{check: feature_drift, severity: warn}` to `monitor`."


def _on_outcomes(metrics: Sequence[Metric]) -> Iterator[str]:
    if not metrics or any(metric.is_custom or metric.reads != "scores" for metric in metrics):
        return
    add = "Add `{{check: performance, metric: {}}}` to `monitor`.".format
    if not any(metric.is_proper for metric in metrics):
        yield f"`performance` watches only the ranking, which hides a new base rate. {add('brier, max_drop: 25%')}"
    decisions = add("balanced_accuracy, max_drop: 0.05, false_alarms: 0.001")
    yield f"`performance` watches only the scores, and not the decisions that are made of them. {decisions}"
