"""How often the gate's intervals cover the truth, and how often it promotes a model that is no better.

python -m benchmarks.gate_decisions [TRIALS] [rows] [days]
"""

import math
import re
import sys
from dataclasses import replace

import numpy as np
from scipy.special import expit

from mlgate.errors import CheckError
from mlgate.judge import judge
from mlgate.measurements import Claim, Limit
from mlgate.predictions.task import Regression
from mlgate.stats.intervals import confidence_at_attempt
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs, Truth

TRIALS = next(map(int, filter(str.isdecimal, sys.argv[1:])), 2000)
POPULATION = 2_000_000
LABELS = ["accuracy", "balanced_accuracy", "precision", "recall", "f1", {"name": "fbeta", "beta": 2}, "mcc"]
SCORES = ["roc_auc", "average_precision", {"name": "recall_at_fpr", "fpr": 0.1}, "log_loss", "brier"]
TWO_CLASSES = [*LABELS, *SCORES, {"name": "cost", "costs": {"false_positive": 1, "false_negative": 5}}]
THREE_CLASSES = ["accuracy", "precision_macro", "f1_macro", "f1_weighted", "mcc", "roc_auc", "log_loss", "brier"]
REGRESSION = ["mae", "rmse", "mape", "wape", "r2"]


def mean_error(actual, predicted):
    return np.abs(actual - predicted).mean()


def two_classes(rng, rows, noises=(0.5, 0.5), rate=0.3):
    """Two models that see the same signal, each through noise of its own. They flag about `rate` of the rows."""
    labels = (rng.random(rows) < rate).astype(int)
    signal = rng.normal(2.0 * labels, 1)
    scores = [expit(2 * (signal + rng.normal(0, noise, rows) - 1) + math.log(rate / (1 - rate))) for noise in noises]
    cut = 0.5 if rate > 0.1 else 0.25
    return Truth(labels, ("0", "1")), *(Outputs((each >= cut).astype(int), each) for each in scores)


def three_classes(rng, rows, noises=(0.5, 0.5)):
    labels = rng.choice(3, rows, p=[0.6, 0.3, 0.1])
    signal = rng.normal(1.5 * np.eye(3)[labels], 1)
    odds = [np.exp(signal + rng.normal(0, noise, (rows, 3))) for noise in noises]
    return Truth(labels, ("a", "b", "c")), *(Outputs(each.argmax(1), each / each.sum(1)[:, None]) for each in odds)


def regression(rng, rows, noises=(0.5, 0.5)):
    signal = rng.normal(20, 3, rows)
    return Regression().truth(signal + rng.normal(0, 1, rows)), *(
        Outputs(signal + rng.normal(0, noise, rows)) for noise in noises
    )


def forecasts(rng, days, clustered):
    """Hourly forecasts, where each model is off by an amount of its own on each day."""
    day = np.repeat(np.arange(days), 24)
    actual = rng.normal(100, 10, len(day))
    models = [Outputs(actual + rng.normal(0, 5, days)[day] + rng.normal(0, 3, len(day))) for _ in range(2)]
    return Regression().truth(actual, clusters=day if clustered else None), *models


def disagreeing(rng, rows, lead, candidates=1):
    """A champion with accuracy 0.8, then candidates that disagree with it on 10% of rows and are `lead` better."""
    labels, is_right = rng.integers(2, size=rows), rng.random(rows) < 0.8
    champion = np.where(is_right, labels, 1 - labels)
    chance = np.where(is_right, (0.05 - lead / 2) / 0.8, (0.05 + lead / 2) / 0.2)
    others = [Outputs(champion ^ (rng.random(rows) < chance)) for _ in range(candidates)]
    return Truth(labels, ("0", "1")), *others, Outputs(champion)


def promotes(metric, truth, candidate, champion, attempt=1):
    try:
        return metric.gain(truth, candidate, champion, confidence_at_attempt(0.95, attempt)).low > 0
    except CheckError:
        return False


def coverage(title, draw, names, trials=TRIALS):
    rng, metrics = np.random.default_rng(1), [Metric.model_validate(name) for name in names]
    truth, new, old = draw(rng, POPULATION, (0.4, 0.7))
    values = [(metric.value(truth, new), metric.value(truth, old)) for metric in metrics]
    covered = np.zeros((len(metrics), 2))
    for _ in range(trials):
        truth, new, old = draw(rng, 2000, (0.4, 0.7))
        for row, metric, (ours, theirs) in zip(covered, metrics, values, strict=True):
            single, paired = metric.estimate(truth, new, skewed=True), metric.gain(truth, new, old)
            row += single.low <= ours <= single.high, paired.low <= metric.sign * (ours - theirs) <= paired.high
    print(f"Coverage at 2,000 rows, {title} (single, paired; 93% to 97%)")
    for metric, (single, paired) in zip(metrics, covered / trials, strict=True):
        print(f"  {metric.title:32}{single:7.1%}{paired:7.1%}", flush=True)


def promotions(title, draw, names, trials=TRIALS):
    rng, metrics = np.random.default_rng(2), [Metric.model_validate(name) for name in names]
    drawn = (draw(rng) for _ in range(trials))
    shares = np.mean([[promotes(metric, *rows) for metric in metrics] for rows in drawn], axis=0)
    print(f"  {title}: " + ", ".join(f"{m.subject} {s:.1%}" for m, s in zip(metrics, shares, strict=True)), flush=True)


def on_days(drawn, days):
    truth, *outputs = drawn
    return replace(truth, blocks=np.arange(len(truth)) * days // len(truth)), *outputs


def judged(truth, candidate, champion):
    gain = Metric(name="accuracy").gain(truth, candidate, champion)
    return judge(Claim(None, "", estimate=gain, limit=Limit(above=0), quantity="gain"), check="beats_champion")


def settled(title, draw, size):
    """Each hold is tried again on as many fresh rows, or days, as its message asks for. Gains are 0.5 to 2 points."""
    rng, outcomes = np.random.default_rng(4), []
    while len(outcomes) < TRIALS // 2:
        lead = rng.uniform(0.005, 0.02)
        if asked := re.search(r"about ([\d,]+)", judged(*draw(rng, size, lead)).message):
            # Fifty times the rows settle any of these gains, so more need not be drawn.
            again = min(int(asked[1].replace(",", "")), 50 * size)
            outcomes.append(judged(*draw(rng, again, lead)).status != "inconclusive")
    print(f"  {title}: {np.mean(outcomes):.1%}", flush=True)


def growing(rng, days=30):
    """Whether any of a month's equal candidates is promoted on a test set that gains 100 rows a day."""
    truth, *candidates, champion = disagreeing(rng, 2000 + 100 * days, 0, candidates=days)
    sizes = 2000 + 100 * np.arange(days)
    for day, (size, candidate) in enumerate(zip(sizes, candidates, strict=True)):
        attempt = 1 + np.count_nonzero(sizes[:day] > size / 2)
        if promotes(Metric(name="accuracy"), truth[:size], candidate[:size], champion[:size], attempt):
            return True
    return False


def in_time():
    print("Equal forecasts with day-level errors are promoted, with `time` (at most 4%)")
    for days in (3, 5, 7, 28):
        promotions(f"{days} days", lambda rng, days=days: on_days(forecasts(rng, days, False), days), REGRESSION)

    print("A model that is 3 points more accurate on 2,000 rows is promoted, with `time` (95% on 14 days, 90% on 7)")
    for days in (3, 7, 14):
        promotions(f"{days} days", lambda rng, days=days: on_days(disagreeing(rng, 2000, 0.03), days), ["accuracy"])

    print("What a hold says would settle it does so (80%)")
    settled("rows", disagreeing, 2000)
    settled("days", lambda rng, days, lead: on_days(disagreeing(rng, 300 * days, lead), days), 7)

    rng = np.random.default_rng(5)
    share = np.mean([growing(rng) for _ in range(TRIALS // 2)])
    print(f"Any of 30 equal candidates on a growing test set is promoted (at most 7%): {share:.1%}")


def independent_rows():
    coverage("two classes", two_classes, TWO_CLASSES)
    coverage("three classes", three_classes, THREE_CLASSES)
    coverage("regression", regression, REGRESSION)
    coverage("a user's function", regression, [{"name": f"{__name__}.mean_error", "better": "lower"}], TRIALS // 2)

    print("An equal model is promoted (at most 4%)")
    for rows in (200, 2000, 20_000):
        names = TWO_CLASSES if rows < 20_000 else ["accuracy", "f1", "recall", "roc_auc", "log_loss"]
        promotions(f"{rows:,} rows", lambda rng, rows=rows: two_classes(rng, rows), names)
        promotions("  0.3% positives", lambda rng, rows=rows: two_classes(rng, rows, rate=0.003), names, 2 * TRIALS)
    for days in (5, 10, 30, 90):
        promotions(f"{days} days, with `cluster`", lambda rng, days=days: forecasts(rng, days, True), REGRESSION)
    promotions("30 days, without it (no target)", lambda rng: forecasts(rng, 30, False), ["mae"])

    print("A model that is 3 points more accurate is promoted (at least 95%)")
    promotions("2,000 rows", lambda rng: disagreeing(rng, 2000, 0.03), ["accuracy"])

    print("Any of 50 equal candidates on the same rows is promoted (at most 7%)")
    rng, f1, promoted = np.random.default_rng(3), Metric(name="f1"), 0
    for _ in range(TRIALS // 2):
        truth, *candidates, champion = disagreeing(rng, 2000, 0, candidates=50)
        promoted += any(promotes(f1, truth, each, champion, attempt) for attempt, each in enumerate(candidates, 1))
    print(f"  f1 {promoted / (TRIALS // 2):.1%}")


if __name__ == "__main__":
    parts = {"rows": independent_rows, "days": in_time}
    for name in [name for name in sys.argv[1:] if name in parts] or parts:
        parts[name]()
