"""UCI Adult (Kohavi and Becker), and a model of it."""

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation", "relationship"),
    *("race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "income"),
]
NUMBERS = ["age", "education-num", "capital-gain", "hours-per-week"]
POLICY = {"target": "income", "positive": ">50K"}


def read_adult(folder, part):
    rows = pd.read_csv(folder / f"adult.{part}", names=COLUMNS, skipinitialspace=True, comment="|")
    return rows.assign(income=rows.income.str.rstrip("."), sex=rows.sex.astype("category"))


def boosted(folder, features, **options):
    train = read_adult(folder, "data")
    return HistGradientBoostingClassifier(max_iter=30, random_state=0, **options).fit(train[features], train.income)
