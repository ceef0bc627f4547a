"""The operators that give a verdict: on a batch of data, or on a registered version."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSkipException
from airflow.sdk import Context

from mlgate.airflow.base import PolicyOperator, as_version, local_path
from mlgate.phrases import one_line, unknown

if TYPE_CHECKING:
    from mlgate.models import Scored
    from mlgate.report import Report

IfNotPassed = Literal["fail", "skip", "record"]


class VerdictOperator(PolicyOperator):
    """An operator whose verdict decides whether the DAG goes on.

    :param data: Where the rows are.
    :param tables: The other tables that checks refer to, by name.
    :param if_not_passed: `fail` the task without retries, `skip` what follows, or only `record` the verdict.
    """

    template_fields: Sequence[str] = (*PolicyOperator.template_fields, "data", "tables")
    goes_on_after: ClassVar[tuple[str, ...]] = ("pass",)

    def __init__(
        self, *, data: Any, tables: Mapping[str, Any] | None = None, if_not_passed: IfNotPassed = "fail", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if if_not_passed not in get_args(IfNotPassed):
            raise ValueError(unknown("`if_not_passed` choice", if_not_passed, get_args(IfNotPassed)))
        self.data = data
        self.tables = tables
        self.if_not_passed = if_not_passed

    def conclude(self, context: Context, report: Report, run_id: str | None) -> dict[str, Any]:
        summary = self.publish(context, report, run_id)
        if report.verdict not in self.goes_on_after:
            self.notify(context, f"{report.title}: {report.verdict}", report.reason)
            if self.if_not_passed != "record":
                stop = AirflowFailException if self.if_not_passed == "fail" else AirflowSkipException
                raise stop(one_line(f"The verdict is {report.verdict}. {report.reason}"))
        elif report.verdict == "pass" and (warnings := [found for found in report.findings if found.is_problem]):
            self.notify(context, f"{report.title}: pass, with warnings", warnings[0].message, "warn")
        return summary


class ValidateDataOperator(VerdictOperator):
    """Run the policy's `data` checks. The report is kept in MLflow if the policy names a model.

    :param broken_rows: A file for the rows that broke a rule, with the reason.
    :param clean_rows: A file for the rest.
    """

    template_fields: Sequence[str] = (*VerdictOperator.template_fields, "broken_rows", "clean_rows")

    def __init__(
        self,
        *,
        broken_rows: str | None = None,
        clean_rows: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.broken_rows = broken_rows
        self.clean_rows = clean_rows

    def run(self, context: Context) -> dict[str, Any]:
        from mlgate.registry.runs import save_report
        from mlgate.workflows.validation.validate import validate

        report = validate(
            self.source(self.data),
            self.rules,
            tables=self.sources(self.tables),
            broken_rows=local_path(self.broken_rows),
            clean_rows=local_path(self.clean_rows),
        )
        recorded = self.rules.model and self.hook.is_configured
        run_id = save_report(self.registry, report, self.actor(context)) if recorded else None
        return self.conclude(context, report, run_id)


class ModelGateOperator(VerdictOperator):
    """Run the policy's `gate` checks on a registered version, and record the result against it. Moves nothing.

    :param version: The candidate.
    :param train: The rows that it was trained on.
    :param only: The families of checks to run, such as `["performance"]`.
    :param candidate: Its outputs, where they are already columns of the data.
    :param champion: The champion's, likewise.
    :param model_python: An interpreter that has the models' own libraries.
    :param counterexamples: A file for the rows that broke a metamorphic check.
    """

    template_fields: Sequence[str] = (
        *VerdictOperator.template_fields,
        *("version", "train", "only", "candidate", "champion", "model_python", "counterexamples"),
    )
    families: ClassVar[tuple[str, ...] | None] = None

    def __init__(
        self,
        *,
        version: Any,
        train: Any = None,
        only: str | Sequence[str] | None = None,
        candidate: Scored | None = None,
        champion: Scored | None = None,
        model_python: str | None = None,
        counterexamples: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.version = version
        self.train = train
        self.only = only or self.families
        self.candidate = candidate
        self.champion = champion
        self.model_python = model_python
        self.counterexamples = counterexamples

    def run(self, context: Context) -> dict[str, Any]:
        inputs = ("data", "train", "tables", "only", "candidate", "champion", "model_python", "counterexamples")
        recorded = run_gate(self, context, self.version, **{name: getattr(self, name) for name in inputs})
        return self.conclude(context, *recorded)


def run_gate(
    task: PolicyOperator,
    context: Context,
    version: Any,
    *,
    data: Any,
    train: Any = None,
    tables: Mapping[str, Any] | None = None,
    counterexamples: Any = None,
    model_python: Any = None,
    **options: Any,
) -> tuple[Report, str]:
    from mlgate.workflows.gate.recorded import gate_version

    return gate_version(
        task.registry,
        task.rules,
        as_version(version),
        data=task.source(data),
        train=task.source(train),
        tables=task.sources(tables),
        counterexamples=local_path(counterexamples),
        model_python=local_path(model_python),
        actor=task.actor(context),
        **options,
    )


class FairnessCheckOperator(ModelGateOperator):
    """The gate's `fairness` and `slices` checks, as a task of their own."""

    families = ("fairness",)


class MetamorphicCheckOperator(ModelGateOperator):
    """The gate's checks of behaviour, such as `invariance` and `direction`, as a task of their own."""

    families = ("behaviour",)
