"""A stand-in for your own training code."""

from pathlib import Path

import mlgate


def train_and_register(data, policy, test_rows):
    """Fit a logistic regression, write the rows that it did not see to `test_rows`, and return its version."""
    import mlflow
    import pandas as pd
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    policy = mlgate.load_policy(Path(__file__).parent / policy)
    rows = pd.read_csv(data)
    features = list(policy.features or rows.columns.difference(policy.columns_with_a_role))

    # A split by id keeps a customer on the same side every time, so no champion has seen the test rows.
    held_out = pd.util.hash_pandas_object(rows[policy.id], index=False) % 10 < 3
    rows[held_out].to_csv(test_rows, index=False)

    numbers = make_column_selector(dtype_include="number")
    encode = make_column_transformer(
        (StandardScaler(), numbers(rows[features])), remainder=OneHotEncoder(handle_unknown="ignore")
    )
    model = make_pipeline(encode, LogisticRegression(max_iter=1000))
    model.fit(rows.loc[~held_out, features], rows.loc[~held_out, policy.target])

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
