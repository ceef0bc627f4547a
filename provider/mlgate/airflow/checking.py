"""The operators that give a verdict: on a batch of data, or on a registered version."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

from airflow.providers.common.compat.sdk import AirflowFailException, AirflowSkipException
from airflow.sdk import Context

from mlgate.airflow.base import PolicyOperator
from mlgate.airflow.templated import as_version, is_given, local_path
from mlgate.phrases import one_line, unknown

if TYPE_CHECKING:
    from mlgate.models import Scored
    from mlgate.workflows.results import Checked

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

    def conclude(self, context: Context, outcome: Checked) -> dict[str, Any]:
        report, summary = outcome.report, self.publish(context, outcome)
        warnings = [found.message for found in report.findings if found.is_problem and found.severity == "warn"][:3]
        if report.verdict not in self.goes_on_after:
            self.notify(context, f"{report.title}: {report.verdict}", " ".join([report.reason, *warnings]))
            if self.if_not_passed != "record":
                stop = AirflowFailException if self.if_not_passed == "fail" else AirflowSkipException
                raise stop(one_line(f"The verdict is {report.verdict}. {report.reason}"))
        elif warnings:
            self.notify(context, f"{report.title}: {report.verdict}, with warnings", " ".join(warnings), "warn")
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
        from mlgate.jobs.checking import Validate

        job = Validate(
            data=self.source(self.data),
            tables=self.sources(self.tables),
            broken_rows=self.destination(self.broken_rows),
            clean_rows=self.destination(self.clean_rows),
            record=bool(self.rules.model and self.hook.is_configured),
            **self.request(context),
        )
        return self.conclude(context, self.perform(job, with_mlflow=job.record))


class ModelGateOperator(VerdictOperator):
    """Run the policy's `gate` checks on a registered version, and record the result against it. Moves nothing.

    :param version: The candidate.
    :param train: The rows that it was trained on.
    :param labels: The test rows' labels, if they are kept apart. They are joined by the policy's `id`.
    :param refit_of: The gated version that this one repeats, trained again with the test rows.
    :param only: The families of checks to run, such as `["performance"]`.
    :param candidate: Its outputs, where they are already columns of the data.
    :param champion: The champion's, likewise.
    :param model_python: An interpreter that has the models' own libraries.
    :param counterexamples: A file for the rows that broke a metamorphic check.
    """

    template_fields: Sequence[str] = (
        *VerdictOperator.template_fields,
        *("version", "train", "labels", "refit_of", "only", "candidate", "champion", "model_python", "counterexamples"),
    )
    families: ClassVar[tuple[str, ...] | None] = None

    def __init__(
        self,
        *,
        version: Any,
        train: Any = None,
        labels: Any = None,
        refit_of: Any = None,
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
        self.labels = labels
        self.refit_of = refit_of
        self.only = only or self.families
        self.candidate = candidate
        self.champion = champion
        self.model_python = model_python
        self.counterexamples = counterexamples

    def run(self, context: Context) -> dict[str, Any]:
        return self.conclude(context, run_gate(self, context, vars(self)))


def run_gate(task: PolicyOperator, context: Context, given: Mapping[str, Any]) -> Checked:
    from mlgate.jobs.checking import Gate

    job = Gate(
        version=as_version(given["version"]),
        refit_of=_original(given.get("refit_of")),
        tables=task.sources(given.get("tables")),
        **{name: task.source(given.get(name)) for name in ("data", "train", "labels")},
        model_python=local_path(given.get("model_python")),
        counterexamples=task.destination(given.get("counterexamples")),
        **{name: given.get(name) for name in ("only", "candidate", "champion")},
        **task.request(context),
    )
    return task.perform(job)


def _original(templated: Any) -> int | Scored | None:
    from mlgate.models import Scored

    if isinstance(templated, Scored):
        return templated
    return as_version(templated) if is_given(templated) else None


class FairnessCheckOperator(ModelGateOperator):
    """The gate's `fairness` and `slices` checks, as a task of their own."""

    families = ("fairness",)


class MetamorphicCheckOperator(ModelGateOperator):
    """The gate's checks of behaviour, such as `invariance` and `direction`, as a task of their own."""

    families = ("behaviour",)
