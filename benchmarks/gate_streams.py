"""How well the gate chooses among real models on real rows in time order, under the policies that `init` writes.

python -m benchmarks.gate_streams [STREAM...]
"""

import sys
from collections import Counter

import numpy as np
from sklearn.metrics import mean_squared_error, roc_auc_score

import mlgate
from benchmarks import streams

TRAINING_DAYS = 70
DRAWS = 100
WEEKS = 40


def by_mlgate(stream, **options):
    policy, role = stream.policy(**options), "prediction" if stream.is_regression else "score"
    new, old = (mlgate.Scored(**{role: name}) for name in ("new", "old"))
    return lambda rows: mlgate.gate(new, policy, rows, champion=old).verdict == "pass"


def by_higher_score(stream, **_):
    def promotes(rows):
        if stream.is_regression or rows["y"].nunique() < 2:
            return mean_squared_error(rows["y"], rows["new"]) < mean_squared_error(rows["y"], rows["old"])
        return roc_auc_score(rows["y"], rows["new"]) > roc_auc_score(rows["y"], rows["old"])

    return promotes


def equal_pairs(stream, rng):
    """Two models from alternate weeks. A coin decides for each day which is the candidate, so neither is better."""
    training = stream.days(0, TRAINING_DAYS)
    is_odd = training["at"].dt.isocalendar().week % 2 == 1
    models = stream.fit(training[is_odd]), stream.fit(training[~is_odd])
    for days in rng.choice([7, 14, 28], DRAWS).tolist():
        rows = stream.days(rng.integers(TRAINING_DAYS, stream.length - days), days)
        first, second = (model(rows) for model in models)
        heads = rng.integers(2, size=367)[rows["at"].dt.dayofyear] == 1
        yield rows.assign(new=np.where(heads, first, second), old=np.where(heads, second, first))


def better_pairs(stream, rng):
    """A fresh model on the next two weeks, against itself with the features of every second row lost to a bad join."""
    for start in rng.integers(stream.length - TRAINING_DAYS - 14, size=DRAWS // 4):
        model, rows = stream.fit(stream.days(start, TRAINING_DAYS)), stream.days(start + TRAINING_DAYS, 14)
        sound, order = model(rows), np.arange(len(rows))
        order[::2] = rng.permutation(order[::2])
        yield rows.assign(new=sound, old=sound[order])


def spoilt(stream, rows, rng):
    """Training rows as a faulty pipeline would give them: labels out of line, or the low outcomes mostly lost."""
    if rng.random() < 0.5:
        return rows.assign(y=rng.permutation(rows["y"]))
    return rows[(rows["y"] > rows["y"].mean()) | (rng.random(len(rows)) < 0.05)]


def weekly_candidates(stream, rng):
    """For each week, a model of the ten before it, whether that is broken, the week's rows and the next week's."""
    for week in range(min(WEEKS, (stream.length - TRAINING_DAYS) // 7 - 1)):
        training, is_broken = stream.days(7 * week, TRAINING_DAYS), week % 5 == 4
        model = stream.fit(spoilt(stream, training, rng) if is_broken else training)
        yield model, is_broken, *(stream.days(7 * each + TRAINING_DAYS, 7) for each in (week, week + 1))


def retrained(candidates, promotes):
    """The broken models that were promoted, and the squared error served over that of promoting every sound one."""
    champion = latest_sound = None
    let_in = served = best = 0
    for model, is_broken, test, next_week in candidates:
        if champion is None or promotes(test.assign(new=model(test), old=champion(test))):
            champion, let_in = model, let_in + is_broken
        latest_sound = latest_sound if is_broken else model
        served += mean_squared_error(next_week["y"], champion(next_week))
        best += mean_squared_error(next_week["y"], latest_sound(next_week))
    return let_in, served / best - 1


def show(title, counts):
    promoted = ", ".join(
        f"{counts[kind, 'promoted']} of {counts[kind]} {kind}" for kind in ("equal", "better", "broken")
    )
    print(f"{title:30}promoted {promoted}; served loss {counts['excess'] / counts['streams']:+.1%}", flush=True)


def main(names):
    totals = {by_mlgate: Counter(), by_higher_score: Counter()}
    for stream in streams.load(*names):
        rng = np.random.default_rng(0)
        pairs = {"equal": list(equal_pairs(stream, rng)), "better": list(better_pairs(stream, rng))}
        candidates = list(weekly_candidates(stream, rng))
        for rule, total in totals.items():
            counts, promotes = Counter(streams=1, broken=sum(each[1] for each in candidates)), rule(stream)
            for kind, tests in pairs.items():
                counts.update({kind: len(tests), (kind, "promoted"): int(sum(map(promotes, tests)))})
            counts["broken", "promoted"], counts["excess"] = retrained(candidates, rule(stream, retraining=True))
            show(f"{stream.name}, {rule.__name__}", counts)
            total.update(counts)
    for rule, total in totals.items():
        show(f"all, {rule.__name__}", total)


if __name__ == "__main__":
    main(sys.argv[1:])
