"""Made-up decisions whose truth is known."""

import numpy as np
import polars as pl

from mlgate.models import Scored
from mlgate.workflows.gate.gate import gate


def exactly(**groups):
    """Each group is the counts of its true positives, false negatives, false positives and true negatives."""
    outcomes = [(1, 1), (1, 0), (0, 1), (0, 0)]
    rows = [
        (None if name == "missing" else name, *outcome)
        for name, counts in groups.items()
        for outcome, count in zip(outcomes, counts, strict=True)
        for _ in range(count)
    ]
    return pl.DataFrame(rows, schema={"group": pl.String, "y": pl.Int64, "prediction": pl.Int64}, orient="row")


def selected(rng, sizes, rates):
    """Groups g0, g1 and so on, each selected by chance at its own rate."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    chosen = rng.random(len(group)) < np.asarray(rates)[group]
    names = np.array([f"g{index}" for index in range(len(sizes))])
    return pl.DataFrame({"group": names[group], "y": rng.integers(2, size=len(group)), "prediction": chosen * 1})


def customers(rng, rows, *, planted=0.0, numbers=5, texts=5):
    """A model that is right 85% of the time, less `planted` in the 5% of rows with c0=a and x0 over 0.674."""
    columns = {f"x{index}": rng.normal(size=rows) for index in range(numbers)}
    columns |= {f"c{index}": pl.Series(list("abcde")).gather(rng.integers(5, size=rows)) for index in range(texts)}
    weak = (columns["c0"] == "a").to_numpy() & (columns["x0"] > 0.674)
    y, luck = rng.integers(2, size=rows), rng.random(rows)
    prediction = np.where(luck < 0.85 - planted * weak, y, 1 - y)
    return pl.DataFrame(columns | {"y": y, "prediction": prediction})


def gated(rows, entry, champion=None, **policy):
    return gate(Scored(), {"target": "y", "gate": [entry], **policy}, rows, champion=champion)


def by_subject(report):
    return {finding.subject: finding for finding in report.findings}
