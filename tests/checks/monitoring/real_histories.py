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


def flights(folder):
    """The model learns from January and February, and has scored the flights up to September."""
    rows = pl.read_parquet(folder / "flights.parquet").filter(pl.col("ts").dt.month() < 10)
    inputs, early = rows.drop("ts", "y").select(pl.all().rank("dense")), rows["ts"].dt.month() < 3
    with threadpool_limits(1):
        model = HistGradientBoostingClassifier(max_iter=20).fit(inputs.filter(early), rows["y"].filter(early))
        return rows.filter(~early).with_columns(score=model.predict_proba(inputs.filter(~early))[:, 1])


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
