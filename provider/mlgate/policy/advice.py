"""What a policy without mistakes still lacks, and `mlgate init` would now write."""

from __future__ import annotations

from collections.abc import Iterator

from mlgate.policy.policy import Policy


def advice(policy: Policy) -> Iterator[str]:
    monitored = {check.check for check in policy.monitor}
    if not policy.time and (policy.monitor or policy.gate):
        yield "If the rows have a time, name its column as `time`. Without it, one day's luck counts as a change."
    if monitored and "volume" not in monitored:
        yield "Nothing notices when some of the rows stop arriving. Add `{check: volume, severity: warn}` to `monitor`."
    if monitored and "feature_drift" not in monitored:
        yield "Nothing notices a broken column. Add `{check: feature_drift, severity: warn}` to `monitor`."
