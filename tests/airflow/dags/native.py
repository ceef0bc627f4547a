"""Every operator, given what Airflow hands over: XComs, params, templates and its own paths."""

from datetime import timedelta

from airflow.sdk import DAG, ObjectStoragePath, task

from mlgate.airflow import (
    DriftMonitorOperator,
    FairnessCheckOperator,
    MetamorphicCheckOperator,
    ModelGateOperator,
    ModelVersionSensor,
    PromoteModelOperator,
    RollbackModelOperator,
    RolloutOperator,
    ValidateDataOperator,
    gate_and_promote,
)

UNSET = "{{ params.unset }}"


def path(name):
    return ObjectStoragePath("file:///{{ params.folder[1:] }}/" + name)


with DAG("native_releasing", params={"folder": "", "unset": None, "version": 2}) as releasing:

    @task(multiple_outputs=True)
    def given(params=None):
        return {"rows": ObjectStoragePath(f"{params['folder']}/test.csv"), "version": 1, "only": ["performance"]}

    xcom = given()
    unset = {"model": UNSET, "mlflow_conn_id": UNSET}
    shared = {"policy": path("policy.yaml"), "data_conn_id": UNSET, **unset}
    scoring = {"version": xcom["version"], "model_python": UNSET, **shared}
    (
        ValidateDataOperator(
            task_id="validate",
            data=path("test.csv"),
            tables={"known": xcom["rows"]},
            broken_rows=path("broken.csv"),
            clean_rows=path("clean.csv"),
            **shared,
        )
        >> ModelVersionSensor(task_id="wait", policy=path("policy.yaml"), after=UNSET, **unset)
        >> ModelGateOperator(task_id="gate", data=xcom["rows"], train=path("train.csv"), only=xcom["only"], **scoring)
        >> FairnessCheckOperator(task_id="fairness", data=path("test.csv"), **scoring)
        >> MetamorphicCheckOperator(
            task_id="behaviour", data=path("test.csv"), counterexamples=path("odd.csv"), **scoring
        )
        >> PromoteModelOperator(task_id="promote", data=path("train.csv"), **scoring)
        >> gate_and_promote(
            version="{{ params.version }}", data=xcom["rows"], train=path("train.csv"), model_python=UNSET, **shared
        )
        >> RolloutOperator(
            task_id="rollout", data=path("live.csv"), labels=UNSET, span=timedelta(20), model_python=UNSET, **shared
        )
        >> RollbackModelOperator(task_id="rollback", version=xcom["version"], reason="By {{ dag.dag_id }}.", **shared)
    )

with DAG("native_watching", schedule="@daily", params={"folder": "", "unset": None}) as watching:
    watched = {"data": path("log.csv"), "labels": path("labels.csv"), **shared}
    DriftMonitorOperator(task_id="daily", reference=UNSET, window=UNSET, drill_down=UNSET, **watched)
    DriftMonitorOperator(
        task_id="pinned",
        reference=path("test.csv"),
        span=timedelta(hours=12),
        timeline="{{ task.task_id }}",
        drill_down=path("page.html"),
        **watched,
    )
