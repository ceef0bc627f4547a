"""Which stretch of time a DAG run is about."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import DAG, Context

if TYPE_CHECKING:
    from mlgate.report import WindowSummary

_DATES = ("logical_date", "data_interval_start", "data_interval_end", "run_after")


def window_of_run(
    context: Context, *, has_time_column: bool, span: timedelta | None
) -> tuple[datetime, datetime] | datetime | None:
    """The run's interval, or the one that its schedule last completed, or its date. None for a run with none."""
    start, end, run = context.get("data_interval_start"), context.get("data_interval_end"), context["dag_run"]
    dated = end or context.get("logical_date")
    moment = dated or run.run_after
    if span:
        return moment - span, moment
    if start and end and start < end:
        return start, end
    # A plain cron string or timedelta gives runs an interval of no width, and a manual run may have none.
    period = _last_interval(context["dag"], moment)
    if period and has_time_column:
        return period
    return moment if dated or period or run.run_type != "manual" else None


def context_for(context: Context, own: WindowSummary, earlier: WindowSummary) -> Context:
    """The run's context, with its dates as they would be had its window been the earlier one."""
    from pendulum import instance

    def moved(moment: datetime) -> datetime:
        # Days differ in length when the clocks change, so a date at the window's end must stay there.
        here, there = (own.end, earlier.end) if own.end and moment >= own.end else (own.start, earlier.start)
        shift = there.timestamp() - here.timestamp() if here and there else 0
        return instance(datetime.fromtimestamp(moment.timestamp() + shift, UTC))

    run: Any = context["dag_run"]
    dates = {key: moved(date) for key in _DATES if (date := getattr(run, key))}
    changed: Any = {**context, **dates, "dag_run": run.model_copy(update=dates)}
    if date := dates.get("logical_date"):
        day, time = date.strftime("%Y-%m-%d"), date.isoformat()
        changed |= {"ds": day, "ds_nodash": day.replace("-", ""), "ts": time}
        changed["ts_nodash"] = date.strftime("%Y%m%dT%H%M%S")
        changed["ts_nodash_with_tz"] = time.replace("-", "").replace(":", "")
    return changed  # type: ignore[no-any-return]


def _last_interval(dag: DAG, moment: datetime) -> tuple[datetime, datetime] | None:
    from airflow.serialization.serialized_objects import encode_timetable  # type: ignore[attr-defined]
    from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
    from pendulum import instance

    # Airflow's own interval timetables know about time zones and daylight saving.
    schedule = encode_timetable(dag.timetable)["__var"]
    if "expression" in schedule:
        timetable = CronDataIntervalTimetable.deserialize(schedule)
    elif "delta" in schedule:
        timetable = DeltaDataIntervalTimetable.deserialize(schedule)
    else:
        return None
    return timetable.infer_manual_data_interval(run_after=instance(moment))
