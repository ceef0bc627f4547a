"""Made-up production rows whose truth is known."""

import numpy as np
import polars as pl

MONDAY = np.datetime64("2026-01-05", "us")
DAY = np.timedelta64(86_400_000_000, "us")


def traffic(rows, seed, *, shift=0.0, day=0, days=1):
    """The score depends on `usage` most, on `age` a little, and on nothing else. `shift` moves `usage`."""
    rng = np.random.default_rng(seed)
    usage, age = rng.normal(shift, 1, rows), rng.normal(0, 1, rows)
    score = 1 / (1 + np.exp(1 - 2 * usage - 0.7 * age))
    return pl.DataFrame(
        {
            "id": np.arange(rows) + seed * 1_000_000,
            "at": MONDAY + (day + days * np.arange(rows) / max(rows, 1)) * DAY,
            "noise": rng.normal(0, 1, rows),
            "age": age,
            "usage": usage,
            "plan": rng.choice(["basic", "plus", "pro"], rows, p=[0.6, 0.3, 0.1]),
            "score": score,
            "churn": np.where(rng.random(rows) < score, "Yes", "No"),
        }
    )


def policy(*checks, **keys):
    entries = [{"check": check} if isinstance(check, str) else check for check in checks]
    return {"target": "churn", "positive": "Yes", "id": "id", "time": "at", "monitor": entries, **keys}


def problems(report):
    return [finding.subject for finding in report.findings if finding.is_problem]


def about(report, subject):
    (finding,) = [finding for finding in report.findings if finding.subject == subject]
    return finding
