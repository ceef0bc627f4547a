"""Nine scenes from the life of a churn model. Each sets the stage, runs a DAG, and tells what was recorded."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from mlgate.demo import candidates, customers, neighbours
from mlgate.demo.customers import dated, last_quarter, make_customers
from mlgate.demo.mailbox import Mailbox
from mlgate.demo.sandbox import DAGS
from mlgate.errors import MlgateError
from mlgate.policy import load_policy
from mlgate.registry.connection import Registry
from mlgate.registry.runs import find_reports, load_report
from mlgate.report import Report
from mlgate.report.text import STYLES
from mlgate.workflows.windows import name_window


class Story:
    def __init__(self, data: Path, mailbox: Mailbox, console: Console) -> None:
        self.data = data
        self.mailbox = mailbox
        self.console = console
        self.registry = Registry.from_environment()
        self.served: list[pd.DataFrame] = []
        self.policy = load_policy(DAGS / "policies" / "churn.yaml")

    def tell(self) -> None:
        batch, history = last_quarter(make_customers(12_000, seed=1)), make_customers(30_000, seed=2)
        last_quarter(make_customers(8_000, seed=3)).to_csv(self.data / "test.csv", index=False)

        self.train("A batch arrives with some prices in cents", customers.break_export(batch))
        self.train("The batch is fixed, and a first model is trained", batch)

        self.gate("The same recipe is trained on other rows", candidates.linear(history[:8_000]))
        biased, kept = customers.bias_against_women(history), customers.retention_offer(history)
        self.gate("A stronger model learns from biased records", candidates.boosted(biased, also=("gender",)))
        self.gate("Another learns that more support calls mean less risk", candidates.boosted(kept, monotonic=False))
        self.gate("A stronger model is trained with care", candidates.boosted(history))

        self.monitor("Two ordinary days in production, with labels that come a day late", days_ago=6)
        self.monitor("A campaign brings in newer customers", days_ago=4, newcomers=True)
        self.monitor("A rival buys out two-year contracts", days_ago=2, newcomers=True, price_war=True)

        with self._scene("Meanwhile, the company's other models have had half a year"):
            told = [neighbours.late_payment(self.registry, self.data), neighbours.data_use(self.registry, self.data)]
        self.console.print(Padding("\n".join(told), (0, 0, 0, 2), expand=False))

    def train(self, title: str, rows: pd.DataFrame) -> None:
        with self._scene(title):
            rows.to_csv(self.data / "customers.csv", index=False)
            report = self._run("train_and_promote")
        self._show(report, self._fate(report) if report.candidate else "Stopped before training.")

    def gate(self, title: str, model: Any) -> None:
        with self._scene(title):
            report = self._run("gate_new_versions", version=candidates.register(model))
        self._show(report, self._fate(report))

    def monitor(self, title: str, *, days_ago: int, **changes: bool) -> None:
        """Two daily runs. The second finds the first day's labels, and judges that day again."""
        first = customers.today() - timedelta(days=days_ago)
        with self._scene(title):
            for day in (first, first + timedelta(days=1)):
                self._serve(dated(make_customers(3_000, seed=4 + len(self.served), **changes), day.date()))
                import_module("monitor_production").dag.test(logical_date=day + timedelta(days=1))
            report = self._latest(stage="monitor", window=name_window((first, first + timedelta(days=1))).key)
        mail = [str(message["subject"]) for message in self.mailbox.take()]
        self._show(report, f"Mail: {'; '.join(mail)}." if mail else "Nobody is disturbed.", explain=not mail)

    @contextmanager
    def _scene(self, title: str) -> Iterator[None]:
        self.console.print(title, style="bold")
        with self.console.status("Running the DAG"):
            yield

    def _serve(self, rows: pd.DataFrame) -> None:
        """Log a day's predictions, and the labels of the days before it."""
        assert isinstance(self.policy.threshold, float)
        self.served.append(candidates.serve(rows, self.policy.threshold))
        log = pd.concat(self.served)
        log.drop(columns="churned").to_csv(self.data / "predictions.csv", index=False)
        log[["customer_id", "churned"]][: -len(rows)].to_csv(self.data / "labels.csv", index=False)

    def _run(self, dag_id: str, **params: Any) -> Report:
        return self._latest(run_id=import_module(dag_id).dag.test(logical_date=None, run_conf=params).run_id)

    def _latest(self, **tags: str) -> Report:
        if not (stored := find_reports(self.registry, limit=1, **tags)):
            raise MlgateError("A DAG left no report; the log says why.")
        return load_report(self.registry, stored[0].run_id)

    def _fate(self, report: Report) -> str:
        assert report.candidate
        version, champion = report.candidate.version, self.registry.model("churn").aliases.get(self.policy.alias)
        return f"Version {version} is {'promoted' if version == champion else f'refused; version {champion} stays'}."

    def _show(self, report: Report, outcome: str, *, explain: bool = True) -> None:
        first = report.findings_by_urgency()[0]
        claims = [finding for finding in report.findings if finding.kind == "claim"]
        if first.status not in ("pass", "skipped"):
            evidence = ". ".join(first.message.split(". ")[:2]).rstrip(".") + "."
        else:
            evidence = claims[-1].message if claims else report.reason
        warns = report.verdict == "pass" and first.is_problem
        label, style = ("warn", STYLES["hold"]) if warns else (report.verdict, STYLES[report.verdict])
        self.console.print(
            Padding(
                Text.assemble((label.upper(), style), f" {outcome} ", (evidence * explain, "dim")),
                (0, 0, 0, 2),
                expand=False,
            )
        )
