from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar, Literal

from pydantic import Field, JsonValue

from mlgate.checks.base import Needs
from mlgate.checks.monitoring.evidently_report import SAMPLE_ROWS, build_metric, run_evidently
from mlgate.checks.window import MonitorCheck, Window
from mlgate.measurements import Errored, Limit, Measurement, Rule
from mlgate.phrases import counted, figure
from mlgate.roles import ROW_BY_ROW


class Evidently(MonitorCheck):
    """Any Evidently metric or preset meets your limits or, if you set none, passes Evidently's own tests.

    It runs on a sample. A profile holds no rows, so a metric that compares with the reference needs it given as data.
    Evidently's tests are not under the budget of false alarms.
    """

    tasks = ROW_BY_ROW
    about_model: ClassVar[bool] = False

    check: Literal["evidently"] = "evidently"
    metric: str = Field(description="A name in `evidently.metrics` or `evidently.presets`, or an import path.")
    options: dict[str, JsonValue] = Field(default_factory=dict, description="Its arguments, such as `{column: age}`.")
    figure: str = Field("share", description="Which to judge, of a metric that gives several figures.")
    min: float | None = Field(None, description="The least value allowed.")
    max: float | None = Field(None, description="The greatest value allowed.")
    labels: bool = Field(False, description="Wait for the labels, and give them to it with the logged outputs.")
    rows: int = Field(SAMPLE_ROWS, ge=1, description="The size of the sample.")

    def needs(self) -> Needs:
        return Needs(labels=self.labels, every_column=True)

    def measure(self, window: Window) -> Iterator[Measurement]:
        limit = Limit(min=self.min, max=self.max)
        rows = window.labelled if self.labels else window
        metric = build_metric(self.metric, self.options)
        column = self.options.get("column")
        only = [column] if isinstance(column, str) and type(metric).__module__.startswith("evidently.") else []
        results = run_evidently([metric], rows, self.rows, only=only, labels=self.labels, tests=limit == Limit()).dict()
        statuses = defaultdict(list)
        for test in results["tests"]:
            statuses[test["metric_config"]["metric_id"]].append(test["status"])

        n, remark = min(rows.rows, self.rows), rows.if_sampled(self.rows)
        for result in results["metrics"]:
            subject, value = _subject(result["config"]), result["value"]
            value = value.get(self.figure) if isinstance(value, Mapping) else value
            value = float(value) if isinstance(value, Real) else None
            if limit == Limit():
                if statuses[result["id"]]:
                    yield _by_its_tests(subject, value, statuses[result["id"]], n, remark)
            elif value is None or value != value:
                yield Errored(subject, f"Evidently's {subject} has no single figure to compare with the limit.")
            else:
                message = f"Evidently's {subject} is {figure(value)}; it must be {limit}. {remark}".strip()
                yield Rule(
                    subject, message, holds=limit.allows(value), value=value, threshold=limit.nearest_bound(value), n=n
                )


def _subject(config: Mapping[str, Any]) -> str:
    # Evidently's own name for a result includes its choice of method, which changes with the number of rows.
    name = str(config["type"]).rpartition(":")[2]
    arguments = ", ".join(str(config[key]) for key in ("column", "quantile") if key in config)
    return f"{name}({arguments})" if arguments else name


def _by_its_tests(subject: str, value: float | None, statuses: Sequence[str], n: int, remark: str) -> Measurement:
    # The tests' own descriptions quote values from the rows.
    if "ERROR" in statuses:
        return Errored(subject, f"Evidently could not test {subject}.")
    failed = sum(status != "SUCCESS" for status in statuses)
    stated = "" if value is None else f" is {figure(value)}, and"
    outcome = f"fails {failed} of" if failed else "passes"
    message = f"Evidently's {subject}{stated} {outcome} its {counted(len(statuses), 'test')}. {remark}".strip()
    return Rule(subject, message, holds=not failed, value=value, n=n)
