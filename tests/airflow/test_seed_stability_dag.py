import pytest

from mlgate.demo.customers import make_customers
from tests import churn


@pytest.mark.slow
def test_the_example_trains_each_seed_in_a_task_of_its_own(run_dag, registry, tmp_path, monkeypatch):
    # The training code uses MLflow's own functions, which keep state and write under the working folder.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "0")
    train = churn.write_rows(tmp_path / "train.csv", make_customers(3000, seed=1))

    run = run_dag("seed_stability", train=train, data=churn.write_test_rows(tmp_path))

    assert run.states == {**{f"train[{seed}]": "success" for seed in range(8)}, "compare": "success"}
    assert [message[:12] for message in run.returned("compare")] == ["Over 8 seeds"] * 2
