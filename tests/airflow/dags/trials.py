"""DAGs for the operators' tests."""

from datetime import timedelta

from airflow.providers.slack.notifications.slack_webhook import SlackWebhookNotifier
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from mlgate import Scored
from mlgate.airflow import (
    DriftMonitorOperator,
    FairnessCheckOperator,
    MetamorphicCheckOperator,
    ModelGateOperator,
    ModelVersionSensor,
    PromoteModelOperator,
    RollbackModelOperator,
    ValidateDataOperator,
    gate_and_promote,
)
from mlgate.airflow.group import PromoteAfterGate

POLICY, DATA, VERSION = "{{ params.policy }}", "{{ params.data }}", "{{ params.version }}"
RETRY = {"retries": 1, "retry_delay": timedelta(0)}
OPTIONS = {"params": {"policy": "", "data": "", "version": 0}, "default_args": RETRY}


def mail():
    subject = "{{ mlgate.action }} {{ mlgate.dedup_key }}"
    return SmtpNotifier(
        from_email="a@example.com", to="b@example.com", subject=subject, html_content="{{ mlgate.summary }}"
    )


with DAG("validating", **OPTIONS) as validating:
    for choice in ("fail", "skip", "record"):
        notifiers = [mail()] if choice == "fail" else None
        check = ValidateDataOperator(
            task_id=choice, policy=POLICY, data=DATA, if_not_passed=choice, notifiers=notifiers
        )
        check >> EmptyOperator(task_id=f"after_{choice}")
    ValidateDataOperator(task_id="bad_policy", policy={"data": [{"check": "rowcount"}]}, data=DATA)
    ValidateDataOperator(task_id="no_file", policy=POLICY, data="/no/such/file.csv")
    inline = {"data": [{"check": "not_null", "columns": "{{ x }}"}]}
    ValidateDataOperator(task_id="inline", policy=inline, data=DATA, if_not_passed="record")

with DAG("by_family", **OPTIONS) as by_family:
    shared = {"policy": POLICY, "version": VERSION}
    performance = ModelGateOperator(task_id="performance", only=["performance"], data=DATA, **shared)
    too_early = PromoteModelOperator(task_id="too_early", **shared)
    fairness = FairnessCheckOperator(task_id="fairness", data=DATA, trigger_rule="all_done", **shared)
    metamorphic = MetamorphicCheckOperator(task_id="metamorphic", data=DATA, **shared)
    promote = PromoteModelOperator.partial(task_id="promote", policy=POLICY).expand(version=[1])
    performance >> too_early >> fairness >> metamorphic >> promote

LIMITED = {**OPTIONS, "default_args": {**RETRY, "execution_timeout": timedelta(minutes=10)}}
with DAG("releasing", **LIMITED) as releasing:
    gate_and_promote(policy=POLICY, version=VERSION, data=DATA, group_id="release")

with DAG("announcing", **OPTIONS) as announcing:
    RollbackModelOperator(task_id="rollback", policy=POLICY, notifiers=[mail()])

with DAG("rolling_back", **OPTIONS) as rolling_back:

    class CrashingRollback(RollbackModelOperator):
        def run(self, context):
            moved = super().run(context)
            if context["ti"].try_number == 1:
                raise ConnectionError("The worker died.")
            return moved

    CrashingRollback(task_id="rollback", policy=POLICY, reason="Complaints.")

with DAG("racing", **OPTIONS) as racing:
    # Both are gated against the same champion before either is promoted.
    gates = [ModelGateOperator(task_id=f"gate{number}", policy=POLICY, version=number, data=DATA) for number in (1, 2)]
    winner = PromoteModelOperator(task_id="promote1", policy=POLICY, version=1)
    slower = PromoteAfterGate(
        task_id="promote2", policy=POLICY, version=2, gated=gates[1].output, inputs={"data": DATA}
    )
    gates >> winner >> slower

with DAG("scored_elsewhere", **OPTIONS) as scored_elsewhere:
    ModelGateOperator.partial(
        task_id="gate", policy=POLICY, data=DATA, candidate=Scored(score="score", version=1)
    ).expand(version=[1, 2])

with DAG("pinned", **OPTIONS) as pinned:
    DriftMonitorOperator.partial(
        task_id="monitor",
        policy=POLICY,
        data=DATA,
        reference="{{ params.data }}.before.csv",
        drill_down="{{ params.data }}.html",
        notifiers=[mail()],
    ).expand(model=["churn"])

with DAG("sensing", **OPTIONS) as sensing:
    versions = ModelVersionSensor(task_id="wait", policy=POLICY, poke_interval=0.1).output
    ModelGateOperator.partial(task_id="gate", policy=POLICY, data=DATA, if_not_passed="record").expand(version=versions)

with DAG("alerting", **OPTIONS) as alerting:
    slack = SlackWebhookNotifier(text="{{ mlgate.action }}: {{ mlgate.summary }}", retry_handlers=[])
    DriftMonitorOperator(task_id="monitor", policy=POLICY, data=DATA, notifiers={"block": [mail(), slack]})

with DAG("telling", **OPTIONS) as telling:
    DriftMonitorOperator(task_id="monitor", policy=POLICY, data=DATA, notifiers=[mail()])

with DAG("unattended", **OPTIONS) as unattended:
    DriftMonitorOperator(task_id="monitor", policy=POLICY, data=DATA)
