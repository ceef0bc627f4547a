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


def make_bills() -> pd.DataFrame:
    """Those of the last 230 days. A wallet app spreads, whose users pay late, and of late `data_gb` is often lost."""
    rng, days = np.random.default_rng(7), np.arange(-230, 0)
    counts = rng.poisson(np.where(days % 7 < 2, 650, 900) * np.where((days > -45) & (days < -41), 0.4, 1))
    day = np.repeat(days, np.where((days > -160) & (days < -153), 0, counts))
    rows = make_customers(len(day), seed=8).drop(columns=["gender", "churned", "upgraded"])
    spread = np.clip((day + 135) / 35, 0, 1)
    by_wallet = rng.random(len(day)) < 0.04 + 0.35 * spread
    rows = rows.assign(
        day=day,
        as_of=pd.Timestamp(today().date()) + pd.to_timedelta(day * 86_400 + rng.integers(86_400, size=len(day)), "s"),
        pays_by=np.where(
            by_wallet, "wallet", rng.choice(["card", "direct debit", "cheque"], len(day), p=[0.5, 0.4, 0.1])
        ),
        missed_before=rng.poisson(0.8, len(day)),
        data_gb=(rows["monthly_charges"] / 8 * rng.gamma(8, 1 / 8, len(day))).round(1),
    )
    log_odds = -2.4 + 1.2 * rows["missed_before"] - 0.015 * rows["tenure"] - 1.2 * (rows["pays_by"] == "direct debit")
    log_odds += 3.4 * by_wallet * spread
    return rows.assign(
        paid_late=(rng.random(len(day)) < 1 / (1 + np.exp(-log_odds))).astype(int),
        data_gb=rows["data_gb"].mask((day >= -4) & (rng.random(len(day)) < 0.3)),
    )


def dated(rows: pd.DataFrame, first: date, days: int = 1) -> pd.DataFrame:
    """With the times at which the customers were looked at, spread evenly over some days."""
    seconds = np.arange(len(rows)) * days * 86_400 // len(rows)
    return rows.assign(as_of=pd.Timestamp(first) + pd.to_timedelta(seconds, unit="s"))


def last_quarter(rows: pd.DataFrame) -> pd.DataFrame:
    return dated(rows, today().date() - timedelta(days=120), days=90)


def today() -> datetime:
    return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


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
