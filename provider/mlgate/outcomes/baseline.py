"""Whether the model is of any use on its own reference."""

from __future__ import annotations

import math

from mlgate.errors import CheckError
from mlgate.phrases import figure
from mlgate.profiles import Profile


def doubt_about(profile: Profile) -> str | None:
    """Sentences, if the model is not shown to beat the best constant. Monitoring would hold it to no more."""
    if profile.sample is None or (outputs := profile.sample.rows.outputs) is None:
        return None
    task, truth = profile.task, profile.sample.rows.truth
    metric = task.metric_for("skill", has_scores=outputs.scores is not None)
    try:
        model, baseline, gain = metric.compare(truth, outputs, task.baseline(task.best_constant(metric), truth))
    except CheckError:
        return None
    if gain.low > 0 or math.isnan(gain.value):
        return None
    return (
        f"On the reference it is {'not shown to be' if gain.value > 0 else 'no'} better than the baseline, which says "
        f"the same of every row: {metric.title} is {figure(model)} against {figure(baseline)}. `max_drop` would hold "
        "it only to that, so check the reference and `positive`, or replace the model."
    )
