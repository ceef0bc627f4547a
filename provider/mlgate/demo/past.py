"""Months of a model's life in seconds: the real workflows, without Airflow, and with the clock set back."""

from __future__ import annotations

from datetime import datetime, timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
import time_machine

from mlgate.demo import candidates
from mlgate.demo.customers import today
from mlgate.policy import load_policy
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.digest import refresh_digest
from mlgate.registry.latest import note_window
from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.problems import Record
from mlgate.registry.timeline import Timeline
from mlgate.report import Report
from mlgate.workflows.gate.recorded import gate_version
from mlgate.workflows.monitoring.alerts import Evidence
from mlgate.workflows.monitoring.monitor import replay
from mlgate.workflows.promotion.challengers import release
from mlgate.workflows.promotion.champions import recorded_profile
from mlgate.workflows.rollout.recorded import Period

POLICIES = Path(__file__).parent / "policies"
ACTOR = Actor(user="demo")


class Past:
    """Of one model. `rows` has a column `day`, which counts from today's 0, and so is negative."""

    def __init__(self, registry: Registry, name: str, rows: pd.DataFrame) -> None:
        self.registry, self.name, self.rows = registry, name, rows
        self._today = today()
        self.file = POLICIES / f"{name}.yaml"
        self.policy = load_policy(self.file)
        self._models: dict[int, Any] = {}

    def train(self, first: int, end: int) -> int:
        with self._on(end):
            model = candidates.fit_line(self._days(first, end), self.policy)
            version = candidates.register(model, self.name)
        self._models[version] = model
        return version

    def submit(self, version: int, first: int, end: int) -> None:
        """Gate it on these days' rows. If it passes, promote or stage it."""
        with self._on(end):
            gated = gate_version(self.registry, self.policy, version, data=self._days(first, end), actor=ACTOR)
            if gated.report.verdict == "pass":
                release(self.registry, self.policy, version, actor=ACTOR)

    def roll_out(self, first: int, end: int) -> None:
        with self._on(end):
            window = self._date(first), self._date(end)
            Period(self.registry, self.policy, data=self._days(first, end), window=window, actor=ACTOR).run()

    def monitor(self, first: int, end: int, *, every: str = "1d") -> None:
        """Days without rows were not monitored."""
        version, profile = self.champion, recorded_profile(self.registry, self.policy)
        windows, stored = Timeline(self.registry, self.name), list[tuple[Report, str, datetime]]()
        tags = {"champion": str(version), "location": "", "backfill": "False"}
        for report in replay(self.served(first, end), self.policy, profile, every=every):
            if report.data.rows and report.window and (ended := report.window.end):
                with time_machine.travel(ended):
                    stored.append((report, windows.record(report, ACTOR, labels_due=None, tags=tags), ended))
        checks = self.policy.checks("monitor")

        def hear(record: Record) -> None:
            for report, run_id, ended in stored:
                Evidence(report=report, checks=checks, now=ended, version=version, run_id=run_id).apply(record)
            note_window(record, report, run_id, ACTOR, ended)

        ProblemStore(self.registry, self.name, "main").change(hear)
        refresh_digest(self.registry, self.name, ACTOR)

    def served(self, first: int, end: int) -> pd.DataFrame:
        """The rows as production would log them."""
        rows, model = self._days(first, end), self._models[self.champion]
        inputs = rows[model.feature_names_in_].fillna(0)
        if hasattr(model, "predict_proba"):
            return rows.assign(score=model.predict_proba(inputs)[:, 1])
        return rows.assign(prediction=model.predict(inputs))

    def run(self, dag_id: str, rows: pd.DataFrame, file: Path, **params: Any) -> None:
        """Today, in Airflow. Its page shows only the models that one of its DAGs has handled."""
        rows.to_parquet(file, index=False)
        settings = {"policy": str(self.file), "data": str(file), **params}
        import_module(dag_id).dag.test(logical_date=self._today, run_conf=settings)

    @property
    def champion(self) -> int:
        return self.registry.model(self.name).aliases[self.policy.alias]

    def _days(self, first: int, end: int) -> pd.DataFrame:
        return self.rows[self.rows["day"].between(first, end - 1)].drop(columns="day")

    def _date(self, day: int) -> datetime:
        return self._today + timedelta(days=day)

    def _on(self, day: int) -> time_machine.travel:
        return time_machine.travel(self._date(day))
