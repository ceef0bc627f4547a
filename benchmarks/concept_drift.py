"""How often the checks on labels raise a false alarm, and how often they find a real change.

python -m benchmarks.concept_drift [SHARE_OF_FULL_SIZE] [TASK...]
"""

import sys
import time
from collections import Counter

import numpy as np

from mlgate.workflows.monitoring.monitor import monitor
from tests.checks.monitoring import known_concepts as known

# The task's metric, its reference and window rows, and how many quiet and changed windows are tried.
SET_UPS = {
    "two classes": ("roc_auc", 5_000, 2_000, 1_000, 100),
    "two classes, dated": ("roc_auc", 5_000, 2_000, 200, 100),
    "small windows": ("f1", 1_000, 100, 200, 0),
    "rare": ("recall", 20_000, 5_000, 100, 0),
    "rare, large": ("average_precision", 100_000, 40_000, 3, 3),
    "three classes": ("accuracy", 5_000, 2_000, 50, 10),
    "regression": ("rmse", 5_000, 2_000, 100, 10),
}
WINDOWS_PER_REFERENCE = 25
ROWS_A_DAY = 250


def reports(name, count, seed, checks, **change):
    """A new reference every few windows, since its luck is shared by all that are compared with it."""
    _, reference_rows, window_rows, *_ = SET_UPS[name]
    task = next((task for task in known.BASE if name.startswith(task)), "two classes")
    keys = {"task": task, "time": "at" if name.endswith("dated") else None}

    def rows(size, side, first_day, **change):
        return known.dated(known.rows(size, [seed, index, side], task, **change), first_day, -(-size // ROWS_A_DAY))

    for index in range(count):
        if index % WINDOWS_PER_REFERENCE == 0:
            reference = known.profile(rows(reference_rows, 0, 0), **keys)
        yield monitor(rows(window_rows, 1, 1_000, **change), known.policy(*checks, **keys), reference)


def false_alarms(name, count):
    concept, metric = {"check": "concept_drift"}, SET_UPS[name][0]
    on_metric = [{"check": check, "metric": metric} for check in ("performance", "estimated_performance")]
    scenarios = [("nothing changed", [concept, *on_metric], {}), ("inputs changed", [concept], known.OTHER_INPUTS)]
    for seed, (scenario, checks, change) in enumerate(scenarios):
        by_check = zip(*(report.findings for report in reports(name, count, seed, checks, **change)), strict=True)
        for findings in by_check:
            p_values = np.array([finding.details.get("p_value", 1) for finding in findings])
            tail = ", ".join(f"{np.sum(p_values < level)} under {level}" for level in (0.05, 0.01, 0.001))
            statuses = dict(Counter(finding.status for finding in findings))
            print(f"  {scenario}, {findings[0].check}: {statuses}; p-values: {tail}", flush=True)


def finds(name, count):
    for seed, (scenario, (change, feature)) in enumerate(known.CHANGES.items(), 2):
        findings = [report.findings[0] for report in reports(name, count, seed, [{"check": "concept_drift"}], **change)]
        found = [finding for finding in findings if finding.status == "fail"]
        named = sum(finding.details["features"][:1] == ([feature] if feature else []) for finding in found)
        print(
            f"  {scenario}: found in {len(found)} of {count}, naming {feature or 'no feature'} in {named}", flush=True
        )


def main(share="1", *names):
    for name in names or SET_UPS:
        _, reference_rows, window_rows, quiet, changed = SET_UPS[name]
        print(f"{name}: {reference_rows:,} reference and {window_rows:,} window rows")
        started = time.process_time()
        false_alarms(name, max(round(quiet * float(share)), 1))
        if changed:
            finds(name, max(round(changed * float(share)), 1))
        print(f"  {time.process_time() - started:.0f} s of CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
