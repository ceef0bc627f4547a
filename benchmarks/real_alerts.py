"""What the person on call hears on real streams, under the policy that `init` writes.

MLGATE_TEST_DATA=FOLDER python -m benchmarks.real_alerts [STREAM...]

A model learns from 16 weeks, the next 8 are its reference, and up to a year after that is production. That is replayed
as it happened, with faults in the pipeline, with spells of useless outputs, and with its weeks dealt at random.
"""

import sys
from collections import Counter
from itertools import cycle

import numpy as np
import pandas as pd

import mlgate
from benchmarks.streams import Stream, load

TRAINING, REFERENCE, YEAR = 112, 56, 364
SPELL = 4
"""How many windows the outputs stay useless."""


def in_part(share, value):
    return lambda values, rng: values.astype(float).mask(rng.permutation(len(values)) < share * len(values), value)


OF_NUMBERS = {
    "5% missing": in_part(0.05, np.nan),
    "5% coded as -9999": in_part(0.05, -9999),
    "a quarter zeroed": in_part(0.25, 0),
    "in thousands": lambda values, rng: values / 1000,
    "stuck": lambda values, rng: values.iloc[0],
}
OF_TEXT = {"a level respelt": lambda values, rng: values.astype(str).replace(values.mode()[0], "respelt")}
OF_ROWS = {"half lost": lambda rows: rows.iloc[::2], "sent twice": lambda rows: pd.concat([rows, rows])}


class Deployment:
    def __init__(self, stream: Stream) -> None:
        self.policy = stream.policy()
        rows = stream.days(TRAINING, (min(stream.length - TRAINING, REFERENCE + YEAR)) // 7 * 7)
        self.output = "prediction" if stream.is_regression else "score"
        self.rows = rows.assign(**{self.output: stream.fit(stream.days(0, TRAINING))(rows)})
        self.day = (rows["at"] - rows["at"].min().normalize()).dt.days.to_numpy()
        # A day is a window where it has enough rows.
        self.length = 1 if len(rows) / self.day.max() >= 200 else 7
        self.features = stream.rows.columns.drop(["at", "y"])
        self.profile = mlgate.profile(self.rows[self.day < REFERENCE], self.policy)
        live = self.day >= REFERENCE
        self.windows = dict(list(self.rows[live].groupby((self.day[live] - REFERENCE) // self.length)))

    def replay(self, changed=None):
        return self._backtest(pd.concat((self.windows | (changed or {})).values()), self.profile)

    def dealt(self, rng):
        """The reference and production are drawn from the same weeks, so nothing differs between them but luck."""
        week = self.day // 7
        moved = 7 * (rng.permutation(week.max() + 1)[week] - week)
        rows = self.rows.assign(at=self.rows["at"] + pd.to_timedelta(moved, unit="D"))
        return self._backtest(rows[self.day + moved >= REFERENCE], rows[self.day + moved < REFERENCE])

    def _backtest(self, rows, reference):
        return mlgate.backtest(rows, self.policy, reference, every=f"{self.length}d")


def triggers(result, window):
    key = result.reports[window].window.key
    return [alert for alert in result.alerts if (alert.window, alert.action) == (key, "trigger")]


def with_faults(deployment, rng):
    """One in every fourth window. It is named if that window's alerts blame its column, and no other feature."""
    rows, faults = deployment.rows, [(kind, "rows") for kind in OF_ROWS]
    for column in deployment.features:
        is_text = rows[column].dtype == "category"
        kinds = OF_TEXT if is_text else OF_NUMBERS if rows[column].head(2000).nunique() > 24 else ()
        faults += [(kind, column) for kind in kinds]
    order = cycle(faults[place] for place in rng.permutation(len(faults)))
    planted = {window: next(order) for window in deployment.windows if window % 4 == 3}

    def broken(rows, kind, column):
        if kind in OF_ROWS:
            return OF_ROWS[kind](rows)
        return rows.assign(**{column: (OF_NUMBERS | OF_TEXT)[kind](rows[column], rng)})

    result = deployment.replay({at: broken(deployment.windows[at], *fault) for at, fault in planted.items()})
    for window, (kind, column) in planted.items():
        blamed = {subject for alert in triggers(result, window) for subject in alert.subjects}
        is_named = blamed & {*deployment.features, column} == {column}
        yield {"faults": 1, "named": is_named, f"missed: {kind}": not is_named}


def with_useless_spells(deployment, usual, rng):
    """The outputs are shuffled among a window's rows, at times when no blocking alert was open anyway."""
    starts = [
        at for at in range(2, len(usual.open) - SPELL, 5 * SPELL) if "block" not in usual.open[at - 1 : at + SPELL]
    ]
    spoilt = {at: rows for start in starts for at, rows in deployment.windows.items() if 0 <= at - start < SPELL}
    name = deployment.output
    result = deployment.replay({at: rows.assign(**{name: rng.permutation(rows[name])}) for at, rows in spoilt.items()})
    return {"spells": len(starts), "paged": sum("block" in result.open[at : at + SPELL] for at in starts)}


def measure(stream: Stream) -> Counter:
    deployment, rng = Deployment(stream), np.random.default_rng(0)
    usual = deployment.replay()
    years = len(usual.reports) * deployment.length / 365
    tally = Counter(years=years, messages=len(usual.alerts), pages=usual.totals["blocking_alerts"])
    for outcome in (*with_faults(deployment, rng), with_useless_spells(deployment, usual, rng)):
        tally.update(outcome)
    tally["false pages"] = np.mean([deployment.dealt(rng).totals["blocking_alerts"] for _ in range(3)])
    return tally


def show(name, tally):
    messages, pages, false = (tally[key] / tally["years"] for key in ("messages", "pages", "false pages"))
    print(
        f"{name:12} {tally['years']:.1f} years; a year {messages:.1f} messages, of which {pages:.1f} pages; "
        f"{tally['named']} of {tally['faults']} faults named at once; {tally['paged']} of {tally['spells']} useless "
        f"spells paged; {false:.1f} pages a year when nothing changed",
        {key: int(count) for key, count in tally.items() if key.startswith("missed") and count} or "",
        flush=True,
    )


if __name__ == "__main__":
    total = Counter()
    for stream in load(*sys.argv[1:]):
        total.update(tally := measure(stream))
        show(stream.name, tally)
    show("all", total)
