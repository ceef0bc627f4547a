import re

from sklearn.tree import DecisionTreeClassifier

import mlgate
from tests.checks.explanation.simulated import STRESS, twins

POLICY = {
    "target": "label",
    "gate": [
        {
            "check": "seed_stability",
            "metric": "accuracy",
            "stress": STRESS | {"high": {"where": {"other": {"min": 0}}}},
        },
        {"check": "cross_validation", "metric": "accuracy", "min": 0.6, "folds": 3},
        {"check": "importance", "max_share": 0.9},
    ],
}


def gated():
    train, test = (twins(600, seed, interchangeable=True) for seed in (0, 1))
    model = DecisionTreeClassifier(max_depth=4, max_features=2, random_state=0)
    return mlgate.gate(model.fit(train.drop(columns="label"), train.label), POLICY, test, train=train)


def test_the_gates_page_draws_each_seed_across_the_sets_the_learning_curve_and_the_shares():
    page = gated().to_html()

    lines = re.findall(r'<path class="line (main|main s3)" d="M([^"H]+)"', page)
    drawn = [(style, len(points.split())) for style, points in lines]
    assert drawn == [("main s3", 3)] * 10 + [("main", 4)]
    assert page.count('<line class="bar main"') == 3
