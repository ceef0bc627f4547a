"""Which stretch of time a DAG run is about."""

from __future__ import annotations

from datetime import datetime, timedelta

from airflow.sdk import DAG, Context


def window_of_run(
    context: Context, *, has_time_column: bool, span: timedelta | None
) -> tuple[datetime, datetime] | datetime:
    """The run's interval, or the one that its schedule last completed. Failing both, the moment of the run."""
    start, end = context.get("data_interval_start"), context.get("data_interval_end")
    moment = end or context.get("logical_date") or context["dag_run"].run_after
    if span:
        return moment - span, moment
    if start and end and start < end:
        return start, end
    # A plain cron string or timedelta gives runs an interval of no width, and a manual run may have none.
    return (has_time_column and _last_interval(context["dag"], moment)) or moment


def is_catching_up(context: Context) -> bool:
    """A backfill, or a scheduled run that began when the next was due. Time spent waiting for data does not count.

    A DAG whose runs are slow may never reach one that is on time, so its late runs do not count either.
    """
    run, dag = context["dag_run"], context["dag"]
    started = run.start_date or run.run_after
    if run.run_type == "scheduled" and dag.catchup and (latest := _last_interval(dag, started)):
        return run.run_after <= latest[0] and _duration_of_runs(context, started) < (latest[1] - latest[0]) / 2
    return run.run_type == "backfill"


def _duration_of_runs(context: Context, started: datetime) -> timedelta:
    """What this run took to reach the task or, if that is longer, what the last successful one took in all."""
    so_far = context["ti"].start_date - started
    start, end = context.get("prev_start_date_success"), context.get("prev_end_date_success")
    # These dates are lazy proxies, also when they stand for None.
    return max(so_far, timedelta(seconds=end.timestamp() - start.timestamp())) if start and end else so_far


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
