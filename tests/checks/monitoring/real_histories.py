"""Public data sets as a reference, the production rows that followed it, and the policy's roles."""

import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits


def census(folder):
    reference, production, labels = (
        pl.read_parquet(folder / f"census_{part}.parquet") for part in ("reference", "production", "labels")
    )
    roles = {"target": "employed", "id": "id", "score": "predicted_probability"}
    features = [name for name in reference.columns if name not in (*roles.values(), "prediction", "year")]
    return reference, production.with_columns(labels["employed"]), roles | {"features": features}


def electricity(folder):
    """Half-hours of one day share their errors. The model learns from 120 days, and the next 120 are the reference."""
    rows = pl.read_csv(folder / "electricity.csv", infer_schema_length=None)
    features = [name for name in rows.columns if name != "class"]
    rows, cut = rows.with_columns(date=pl.int_range(pl.len()) // 48), 120 * 48
    with threadpool_limits(1):
        model = HistGradientBoostingClassifier(max_iter=40).fit(rows[:cut, features], rows[:cut, "class"])
        rows = rows.with_columns(score=model.predict_proba(rows[features])[:, 1])
    return rows[cut : 2 * cut], rows[2 * cut :], {"target": "class", "features": features, "cluster": "date"}


def bike(folder):
    """The model learns from the odd days of 2011, and the even days are the reference. In 2012 rentals grew by 65%."""
    rows = pl.read_csv(folder / "bike_hour.csv", try_parse_dates=True)
    features = ["season", "hr", "holiday", "weekday", "workingday", "weathersit", "temp", "hum", "windspeed"]
    early, odd = pl.col("yr") == 0, pl.col("dteday").dt.ordinal_day() % 2 == 1
    train = rows.filter(early & odd)
    with threadpool_limits(1):
        model = HistGradientBoostingRegressor(max_iter=60).fit(train[features], train["cnt"])
        rows = rows.with_columns(prediction=model.predict(rows[features]))
    roles = {"task": "regression", "target": "cnt", "features": features, "cluster": "dteday"}
    return rows.filter(early & ~odd), rows.filter(~early), roles
