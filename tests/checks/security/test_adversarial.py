import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import mlgate
from tests.digits import NEEDS_EXTRAS, digits, logits, network, policy


def needs_extras(test):
    return NEEDS_EXTRAS[0](NEEDS_EXTRAS[1](test))


def attack(model, rules, rows, folder):
    """The finding, and the rows that fooled the model."""
    (finding,) = mlgate.gate(model, rules, rows, counterexamples=folder / "found.parquet").findings
    assert finding.status != "error", finding.message
    return finding, pl.read_parquet(folder / "found.parquet")


def attack_digits(folder, model=None, **options):
    test = digits()[1].head(200)
    check = {"check": "adversarial", "min": 0.9} | options
    finding, found = attack(model or network(), policy(check), test, folder)
    examples, originals = found["image"].to_numpy(), test["image"].to_numpy()
    assert np.all(logits(network(), examples).argmax(axis=1) != found["digit"].to_numpy())
    assert examples.min() >= 0
    assert examples.max() <= 1
    return finding, np.abs(examples[:, None] - originals[None]).reshape(len(examples), len(test), -1)


def black_box(rows):
    from scipy.special import softmax

    return softmax(logits(network(), np.stack(rows["image"])).astype(float), axis=1)


@needs_extras
@pytest.mark.parametrize(("name", "lead"), [("pgd", 0.5), ("fgsm", 0.4), ("deepfool", 0.1), ("universal", 0.03)])
def test_gradients_lower_accuracy_well_beyond_noise_and_stay_within_the_budget(name, lead, tmp_path):
    network().zero_grad()

    finding, distances = attack_digits(tmp_path, attack=name, budget=0.15)

    assert finding.value < finding.details["under_noise"] - lead
    assert distances.max(axis=2).min(axis=1).max() <= 0.15 + 1e-6
    assert all(layer.training for layer in network().modules())
    assert all(weights.requires_grad and weights.grad is None for weights in network().parameters())


@needs_extras
@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"attack": "decision", "budget": 0.2, "steps": 4}, lambda distances: distances.max(axis=2) - 1e-6),
        ({"attack": "pixel", "budget": 3, "steps": 3}, lambda distances: np.count_nonzero(distances, axis=2)),
        ({"attack": "spatial", "budget": 15, "shift": 0.05}, None),
    ],
    ids=["decision", "pixel", "spatial"],
)
def test_searches_need_no_gradients_and_repeat_exactly(options, size, tmp_path):
    (finding, distances), (again, _) = (attack_digits(tmp_path, black_box, sample_size=15, **options) for _ in range(2))

    assert finding.value < finding.details["under_noise"]
    assert finding.details["largest_change"] <= options["budget"] + 1e-6
    assert size is None or size(distances).min(axis=1).max() <= options["budget"]
    assert finding == again


@needs_extras
def test_examples_of_8_bit_images_are_8_bit_and_within_the_budget(tmp_path):
    test = digits()[1].head(50)
    levels = np.rint(test["image"].to_numpy()[:, 0] * 255).astype(np.uint8)
    rows, check = test.with_columns(image=pl.Series(levels)), {"check": "adversarial", "attack": "pgd", "min": 0.9}

    _, found = attack(network(), policy(check | {"budget": 0.11}), rows, tmp_path)
    (too_small,) = mlgate.gate(network(), policy(check | {"budget": 0.001}), rows).findings

    distances = np.abs(found["image"].to_numpy()[:, None].astype(int) - levels).max(axis=(2, 3)).min(axis=1)
    assert set(distances) == {28}
    assert (too_small.status, "too small" in too_small.message) == ("error", True)


@pytest.fixture(scope="module")
def loans():
    """A linear model, whose worst case has a closed form."""
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {"income": rng.uniform(0, 10, 300), "debts": rng.integers(0, 51, 300), "age": rng.uniform(20, 70, 300)}
    )
    rows = rows.with_columns(y=pl.col("income") - pl.col("debts") / 5 + (pl.col("age") - 45) / 10 > 0)
    return rows, LogisticRegression().fit(rows.drop("y").to_pandas(), rows["y"])


def worst_case(rows, model, budget):
    worst, direction = rows.drop("y").to_pandas(), np.where(rows["y"], -1, 1)
    worst["income"] = (worst.income + direction * budget * np.ptp(worst.income)).clip(
        worst.income.min(), worst.income.max()
    )
    worst["debts"] = (worst.debts - direction * int(budget * 50)).clip(0, 50)
    return np.mean(model.predict(worst) == rows["y"].to_numpy())


def loan_policy(**options):
    return {"target": "y", "gate": [{"check": "adversarial", "budget": 0.11, "min": 0.9, "fixed": "age"} | options]}


@pytest.mark.parametrize("name", ["table", pytest.param("pgd", marks=NEEDS_EXTRAS)])
def test_a_table_attack_finds_the_worst_case_and_keeps_types_ranges_and_fixed_columns(name, loans, tmp_path):
    rows, model = loans
    candidate = model
    if name == "pgd":
        import torch

        candidate = torch.nn.Linear(3, 1)
        candidate.load_state_dict({"weight": torch.tensor(model.coef_), "bias": torch.tensor(model.intercept_)})
        candidate = mlgate.Network(candidate, inputs=rows.drop("y").columns)

    finding, found = attack(candidate, loan_policy(attack=name, steps=5), rows, tmp_path)

    assert finding.value == pytest.approx(worst_case(rows, model, 0.11))
    assert found.select(rows.columns).schema == rows.schema
    pairs = found.join(rows, on="age")
    assert len(pairs) == len(found) > 0
    for column in ("income", "debts"):
        low, high = rows[column].min(), rows[column].max()
        assert (pairs[column] - pairs[f"{column}_right"]).abs().max() <= 0.11 * (high - low) + 1e-9
        assert pairs[column].is_between(low, high).all()


def test_categories_move_only_to_real_values_and_only_so_many_and_gaps_stay(tmp_path):
    rows = pl.DataFrame(
        {"a": ["x", "x", "x", "z"] * 10, "b": ["x", "x", "z", "x"] * 10, "c": [None, 1.0, 2.5, 3.0] * 10, "y": 0}
    )

    def model(rows):
        return ((rows.a == "z") & (rows.b == "z")).astype(int)

    def run(swaps):
        check = {"check": "adversarial", "attack": "table", "budget": 0.1, "swaps": swaps, "min": 0.9, "steps": 10}
        return attack(model, {"target": "y", "gate": [check]}, rows, tmp_path)

    assert [run(swaps)[0].value for swaps in (0, 1, 2)] == [1, 0.5, 0]
    assert run(2)[1].select("a", "b").unique().rows() == [("z", "z")]
    assert run(2)[1]["c"].has_nulls()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"attack": "spatial", "budget": 10}, "needs a model of images"),
        ({"attack": "table", "fixed": ["age", "income", "debts"]}, "no input that the attack may alter"),
        ({"attack": "table", "fixed": "agee"}, "the nearest is 'age'"),
        pytest.param({"attack": "pgd"}, "needs a PyTorch model", marks=NEEDS_EXTRAS),
    ],
)
def test_an_attack_that_cannot_run_is_an_error(options, cause, loans):
    (finding,) = mlgate.gate(loans[1], loan_policy(**options), loans[0]).findings

    assert finding.status == "error"
    assert cause in finding.message


@pytest.mark.parametrize("options", [{"budget": 8}, {"attack": "pixel", "budget": 0.5}, {"swaps": 1}, {"shift": 0.1}])
def test_a_budget_that_does_not_suit_the_attack_is_refused(options):
    with pytest.raises(mlgate.MlgateError, match=r"budget|Only"):
        mlgate.load_policy(loan_policy(**{"attack": "pgd"} | options))


@needs_extras
@pytest.mark.parametrize(
    ("options", "expected"), [({}, 2 / 4), ({"threshold": 0.4}, 3 / 4), ({"of": "layers", "top": 1}, 2 / 4)]
)
def test_coverage_agrees_with_a_count_by_hand(options, expected):
    import torch

    layer = torch.nn.Linear(4, 4)
    layer.load_state_dict({"weight": torch.eye(4), "bias": torch.zeros(4)})
    rows = pl.DataFrame({"a": [2, 0], "b": [0, 2], "c": [1, 1], "d": [0, 0]})
    rules = {"features": rows.columns, "gate": [{"check": "coverage", "min": 0.7} | options]}

    (finding,) = mlgate.gate(torch.nn.Sequential(layer, torch.nn.Linear(4, 1)), rules, rows).findings

    assert finding.value == expected
    assert not layer._forward_hooks
