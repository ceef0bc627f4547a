"""What all operators share, without running a DAG."""

import traceback
from types import SimpleNamespace

import pytest
from airflow.sdk import BaseNotifier

from mlgate.airflow import ModelVersionSensor, ValidateDataOperator
from mlgate.errors import MlgateError, UnreachableError

SECRET = "s3cr3t"


class Webhook(BaseNotifier):
    def __init__(self, deliver):
        super().__init__()
        self.deliver = deliver

    def notify(self, context):
        self.deliver(context["mlgate"]["title"])


def quote_a_secret(*_):
    raise ValueError(f"Could not use {SECRET}.")


def test_a_notifier_that_is_down_neither_silences_the_others_nor_shows_its_address():
    heard = []
    notifiers = [Webhook(quote_a_secret), Webhook(lambda title: heard.append(title))]
    task = ValidateDataOperator(task_id="validate", policy={}, data="rows.csv", notifiers=notifiers)
    ti = SimpleNamespace(dag_id="dag", run_id="run", task_id="validate", map_index=-1)

    with pytest.raises(UnreachableError, match=r"through Webhook \(ValueError\)") as raised:
        task.notify({"ti": ti}, "The data failed", "It is empty.")

    assert heard == ["The data failed"]
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_a_fault_in_another_library_shows_its_type_and_place_but_not_its_message(monkeypatch):
    monkeypatch.setattr(ValidateDataOperator, "run", quote_a_secret)

    with pytest.raises(MlgateError, match="ValueError") as raised:
        ValidateDataOperator(task_id="validate", policy={}, data="rows.csv").execute({})

    shown = "".join(traceback.format_exception(raised.value))
    assert ("quote_a_secret" in shown, SECRET in shown) == (True, False)


def test_the_sensor_does_not_take_a_policy_for_a_template():
    policy = {"model": "churn", "data": [{"check": "not_null", "columns": ["{% odd"]}]}
    sensor = ModelVersionSensor(task_id="wait", policy=policy)

    sensor.render_template_fields({})

    assert sensor.policy == policy
