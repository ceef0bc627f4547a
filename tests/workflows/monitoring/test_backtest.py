import polars as pl

import mlgate
from mlgate.demo.customers import make_customers
from mlgate.workflows.promotion.champions import champion


def test_a_backtest_hears_what_the_pager_heard(production):
    days = [make_customers(1200, seed=10 + day, newcomers=day in (2, 3)) for day in range(1, 6)]
    for number, rows in enumerate(days, 1):
        production.run(number, rows)
    reference = champion(production.registry, production.policy).load_profile(production.registry)

    result = mlgate.backtest(pl.concat(pl.DataFrame(rows) for rows in days), production.policy, reference, every=1200)

    def told(alerts):
        return [(alert.action, alert.check, alert.key, alert.subjects) for alert in alerts]

    assert told(result.alerts) == told(production.heard)
    assert [(alert.action, alert.window) for alert in result.alerts] == [("trigger", "1"), ("resolve", "3")]
    assert len(result.reports) == 5
