"""Made-up customers of a phone company. About one in eight leaves, and more support calls mean more risk."""

from __future__ import annotations

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd


def make_customers(count: int, seed: int, *, newcomers: bool = False, price_war: bool = False) -> pd.DataFrame:
    """`newcomers` changes who the customers are. `price_war` changes why they leave."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "customer_id": [f"C{seed:02}-{number:05}" for number in range(count)],
            "gender": rng.choice(["female", "male"], count),
            "contract": rng.choice(["monthly", "one year", "two year"], count, p=[0.5, 0.3, 0.2]),
            "tenure": rng.integers(1, 49 if newcomers else 73, count),
            "monthly_charges": rng.uniform(20, 120, count).round(2),
            "support_calls": rng.poisson(1.6, count),
        }
    )
    monthly = rows["contract"] == "monthly"
    log_odds = (
        -4.35
        + 0.45 * rows["support_calls"]
        + 0.8 * monthly
        + 1.9 * (rows["tenure"] <= 9)
        + 1.7 * (rows["tenure"].between(22, 27) & ~monthly)
        + 0.0006 * (rows["monthly_charges"] - 60) ** 2
    )
    if price_war:
        log_odds += 2.2 * (rows["contract"] == "two year")
    rows["churned"] = (rng.random(count) < 1 / (1 + np.exp(-log_odds))).astype(int)
    rows["upgraded"] = (rng.random(count) < rows["tenure"] / 150).astype(int)
    return rows


def dated(rows: pd.DataFrame, first: date, days: int = 1) -> pd.DataFrame:
    """With the times at which the customers were looked at, spread evenly over some days."""
    seconds = np.arange(len(rows)) * days * 86_400 // len(rows)
    return rows.assign(as_of=pd.Timestamp(first) + pd.to_timedelta(seconds, unit="s"))


def last_quarter(rows: pd.DataFrame) -> pd.DataFrame:
    return dated(rows, datetime.now(UTC).date() - timedelta(days=120), days=90)


def break_export(rows: pd.DataFrame) -> pd.DataFrame:
    """As if one billing region had switched from dollars to cents."""
    return rows.assign(
        monthly_charges=rows["monthly_charges"].mask(rows.index % 25 == 0, rows["monthly_charges"] * 100)
    )


def bias_against_women(rows: pd.DataFrame) -> pd.DataFrame:
    """As if half of the women who left had never been recorded as leaving."""
    return rows.assign(churned=rows["churned"].mask((rows["gender"] == "female") & (rows.index % 2 == 0), 0))


def retention_offer(rows: pd.DataFrame) -> pd.DataFrame:
    """As if all who called five times or more had been given an offer that kept them."""
    return rows.assign(churned=rows["churned"].mask(rows["support_calls"] >= 5, 0))
