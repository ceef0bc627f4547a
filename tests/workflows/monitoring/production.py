"""A registered model whose windows are judged as the operator judges them, with a pager that keeps what it hears."""

from datetime import UTC, datetime
from itertools import count

import mlgate
from mlgate.demo.customers import make_customers
from mlgate.registry.runs import find_reports
from mlgate.workflows.monitoring.delivery import next_message
from mlgate.workflows.monitoring.recorded import Monitoring
from mlgate.workflows.promotion.champions import adopt
from tests import churn
from tests.registry_fixtures import add_version

PAGER = {"block/pager": "block/pager"}
_runs = count()


def day(number):
    return datetime(2026, 3, number, tzinfo=UTC)


def deliver(store, channels, send):
    """`send` says whether the message arrived."""
    working, sender, delivered = set(channels), f"run-{next(_runs)}", None
    while taken := next_message(store, sender, working, delivered=delivered):
        delivered, message = taken
        if not send(message):
            working, delivered = working - {message.channel}, None


class Production:
    def __init__(self, registry, folder, **changes):
        self.registry, self.folder = registry, folder
        self.policy = mlgate.load_policy(churn.POLICY | changes)
        self.heard = []
        self.install(churn.fair_model())

    def install(self, model):
        add_version(self.registry, self.policy.model, model, alias="champion")
        adopt(self.registry, self.policy, reference=make_customers(4000, seed=3))

    def run(self, number, rows=None, *, drifted=False, window=None, today=None, **options):
        rows = make_customers(1200, seed=10 + number, newcomers=drifted) if rows is None else rows
        path = churn.write_rows(self.folder / f"{number}.csv", rows)
        return self.watch(path, window or (day(number), day(number + 1)), now=day(today or number + 1), **options)

    def watch(self, data, window, *, backfill=False, scheduled=False, earlier_data={}, pager_down=False, **options):  # noqa: B006
        """What the pager hears, as (action, check)."""
        self.monitoring = Monitoring(self.registry, self.policy, channels=PAGER, **options)
        self.last = self.monitoring.run(data, window, backfill=backfill, scheduled=scheduled, earlier_data=earlier_data)
        earlier = len(self.heard)
        if self.last.alerts and not pager_down:
            deliver(self.monitoring.store, PAGER, lambda message: self.heard.append(message.alert) or True)
        return [(alert.action, alert.check) for alert in self.heard[earlier:]]

    def windows(self, **tags):
        return find_reports(self.registry, stage="monitor", **tags)
