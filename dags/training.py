"""A stand-in for your own training code."""

from pathlib import Path

import mlgate


def read(data, policy):
    """The rows, oldest first if they have a time, and the policy."""
    import pandas as pd

    rows, policy = pd.read_csv(data), mlgate.load_policy(Path(__file__).parent / policy)
    if policy.time in rows:
        # In UTC, since local times change their offset twice a year.
        times = pd.to_datetime(rows[policy.time], utc=True, format="ISO8601").dt.tz_localize(None)
        rows = rows.assign(**{policy.time: times}).sort_values(policy.time, kind="stable")
    return rows, policy


def train_and_register(data, policy, test_rows):
    """Fit on 70% of the rows, write the others to `test_rows`, and return the version."""
    import pandas as pd

    rows, policy = read(data, policy)
    if policy.time in rows:
        # The latest rows are most like those to come, and no earlier model has seen them.
        held_out = rows[policy.time].rank(method="first", pct=True) > 0.7
    else:
        # A split by id keeps a customer on the same side every time, so no champion has seen the test rows.
        held_out = pd.util.hash_pandas_object(rows[policy.id], index=False) % 10 < 3
    rows[held_out].to_csv(test_rows, index=False)
    return register(rows[~held_out], policy)


def register(rows, policy):
    """Fit a logistic regression, and return its version."""
    import mlflow
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    features = list(policy.features or rows.columns.difference(policy.columns_with_a_role))
    numbers = make_column_selector(dtype_include="number")
    encode = make_column_transformer(
        (StandardScaler(), numbers(rows[features])), remainder=OneHotEncoder(handle_unknown="ignore")
    )
    model = make_pipeline(encode, LogisticRegression(max_iter=1000)).fit(rows[features], rows[policy.target])

    mlflow.set_experiment(policy.model)
    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(
            model,
            name="model",
            registered_model_name=policy.model,
            pip_requirements=mlflow.sklearn.get_default_pip_requirements(),
            serialization_format="cloudpickle",
        )
    return int(logged.registered_model_version)
