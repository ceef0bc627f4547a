"""What a DAG file and a short command pay before any work: `python -m benchmarks.startup`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mlgate.demo.customers import make_customers

DAG_FILE = """
import time
from airflow.sdk import DAG, task

with DAG("d"):
    task(task_id="ordinary")(lambda: None)()
    started = time.perf_counter()
    from mlgate.airflow import (DriftMonitorOperator, FairnessCheckOperator, MetamorphicCheckOperator,
        ModelVersionSensor, RollbackModelOperator, ValidateDataOperator, gate_and_promote)
    for operator in (ValidateDataOperator, DriftMonitorOperator):
        operator(task_id=operator.__name__, policy="p.yaml", data="d.csv")
    for operator in (FairnessCheckOperator, MetamorphicCheckOperator):
        operator(task_id=operator.__name__, policy="p.yaml", data="d.csv", version=1)
    gate_and_promote(policy="p.yaml", data="d.csv", version=1)
    RollbackModelOperator(task_id="back", policy="p.yaml")
    ModelVersionSensor(task_id="wait", model="m")
    print(time.perf_counter() - started)
"""

POLICY = """
data:
  - {check: not_null, columns: [tenure, monthly_charges]}
  - {check: range, column: monthly_charges, min: 0, max: 500}
  - {check: unique, columns: [customer_id]}
"""

GX_SCRIPT = """
import os; os.environ["GX_ANALYTICS_ENABLED"] = "false"
import great_expectations as gx, pandas as pd
from great_expectations import expectations as e

asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("p").add_dataframe_asset("a")
batch = asset.add_batch_definition_whole_dataframe("b").get_batch({"dataframe": pd.read_csv("rows.csv")})
assert batch.validate(gx.ExpectationSuite("s", [
    e.ExpectColumnValuesToNotBeNull(column="tenure"), e.ExpectColumnValuesToNotBeNull(column="monthly_charges"),
    e.ExpectColumnValuesToBeBetween(column="monthly_charges", min_value=0, max_value=500),
    e.ExpectColumnValuesToBeUnique(column="customer_id"),
])).success
"""


def python(folder, *arguments):
    started = time.perf_counter()
    ran = subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True, text=True)
    return time.perf_counter() - started, ran.stdout


def main():
    with tempfile.TemporaryDirectory() as folder:
        make_customers(1000, seed=1).to_csv(Path(folder, "rows.csv"), index=False)
        Path(folder, "policy.yaml").write_text(POLICY)
        Path(folder, "dag.py").write_text(DAG_FILE)

        def best(*arguments):
            return min(python(folder, *arguments)[0] for _ in range(3))

        added = min(float(python(folder, "dag.py")[1].split()[-1]) for _ in range(3))
        print(f"Every operator in a DAG file   {added * 1000:.0f} ms")
        print(f"mlgate --help                  {best('-m', 'mlgate', '--help'):.2f} s")
        ours, theirs = best("-m", "mlgate", "validate", "rows.csv", "--policy", "policy.yaml"), best("-c", GX_SCRIPT)
        print(f"mlgate validate, 1,000 rows    {ours:.2f} s; a GX script {theirs:.2f} s; {theirs / ours:.1f}x")


if __name__ == "__main__":
    main()
