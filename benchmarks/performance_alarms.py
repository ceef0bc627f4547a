"""How often `performance` alerts on independent rows when nothing changed, and how soon when the model got worse.

python -m benchmarks.performance_alarms [YEARS TRIALS] [SET_UP...]

Windows go to the check's statistics as arrays, which is twenty times as quick as through tables and reports.
"""

import math
import sys
from itertools import pairwise

import numpy as np

from mlgate.checks.monitoring import Performance
from mlgate.outcomes.gauge import ONE_ERROR, Gauge
from mlgate.predictions.task import Binary, Regression
from mlgate.profiles.coded_rows import CodedRows
from mlgate.stats.harm import Course, Standard, Step
from mlgate.stats.intervals import newcombe
from mlgate.stats.rows import Outputs
from mlgate.stats.variation import Usual
from mlgate.workflows.windows import HISTORY
from tests.checks.monitoring import known_concepts as known

# For each metric: the task, the rows of a day, and a change of concept that a single day shows only at times.
SET_UPS = {
    "roc_auc": ("two classes", 500, dict(effects={"x0": 0.6})),
    "f1": ("two classes", 100, dict(effects={"x0": 0.0})),
    "brier": ("rare", 1_000, dict(lift=1.5)),
    "rmse": ("regression", 100, dict(lift=1.3)),
}
REFERENCE_DAYS, QUIET_DAYS = 28, 16


def draw(metric, days, seed, **change):
    kind, per_day, _ = SET_UPS[metric]
    rows = known.rows(days * per_day, seed, kind, **change)
    if kind == "regression":
        task, outputs = Regression(), Outputs(rows["prediction"].to_numpy())
    else:
        task, scores = Binary((0, 1)), rows["score"].to_numpy()
        outputs = Outputs(task.decide(scores), scores)
    return CodedRows(task, None, task.truth(rows["y"].to_numpy()), outputs, np.arange(len(rows)) * 24 // per_day)


def windows(metric, days, seed, **change):
    rows, per_day = draw(metric, days, seed, **change), SET_UPS[metric][1]
    bounds = pairwise(range(0, len(rows) + 1, per_day))
    return [(rows.truth[first:after], rows.outputs[first:after]) for first, after in bounds]


def failures(check, days, seed):
    """For each day whether the check fails, and whether a test of that day alone would, on the whole budget."""
    metric, level = check.metric, check.false_alarms / check.per_windows
    gauge = Gauge(metric, before := draw(metric.name, REFERENCE_DAYS, [*seed, 0]))
    strict = 1 - 2 * level
    reference = {each: metric.estimate(before.truth, before.outputs, each) for each in (check.confidence, strict)}
    limit = check.allowed_drop(reference[strict]).max
    standard = Standard(gauge.reference, len(before) - 1, gauge.reference.value + limit, math.inf, gauge.gross_loss)
    steps, quiet = [], Usual()
    for day in days:

        def change_at(confidence, day=day):
            return newcombe(metric.estimate(*day, confidence), reference[confidence])

        step = Step(gauge.read(metric.estimate(*day, ONE_ERROR), day[0]), 1, quiet)
        alone = check.p_value(change_at, change_at(check.confidence), level)
        given = dict(usual=gauge.usual(1), scaled=gauge.scaled, level=level, false_alarms=check.false_alarms, days=1)
        course = Course(steps=[step, *steps], standard=standard, alone=alone, **given)
        steps = [step._replace(phase=course.phase), *steps][:HISTORY]
        quiet = quiet.plus(gauge.scaled(step.reading)) if course.is_quiet else quiet
        yield bool(course.harm), bool(step.reading and alone < level and step.reading.value > standard.worst)


def false_alarms(metric, years):
    """With `max_drop: 0`, so that nothing but the budget keeps alerts away. Each year has a reference of its own."""
    check = Performance(metric=metric, max_drop=0)
    found = [np.any([*failures(check, windows(metric, 365, [0, year, 1]), [0, year])], axis=0) for year in range(years)]
    pooled, alone = np.sum(found, axis=0)
    print(f"{metric}: any alert in {pooled} of {years} quiet years; {alone} with each day alone", flush=True)


def delays(metric, trials):
    found = []
    for trial in range(trials):
        days = windows(metric, QUIET_DAYS, [1, trial, 1]) + windows(metric, 8, [1, trial, 2], **SET_UPS[metric][2])
        found.append([*failures(Performance(metric=metric), days, [1, trial])][QUIET_DAYS:])
    by_day = np.logical_or.accumulate(found, axis=1).sum(axis=0)
    within = ", ".join("{} ({}) within {}".format(*by_day[most - 1], most) for most in (1, 2, 4, 8))
    print(f"{metric}: of {trials} losses, found (with each day alone) {within} days", flush=True)


def main(years="100", trials="100", *metrics):
    for metric in metrics or SET_UPS:
        false_alarms(metric, int(years))
        delays(metric, int(trials))


if __name__ == "__main__":
    main(*sys.argv[1:])
