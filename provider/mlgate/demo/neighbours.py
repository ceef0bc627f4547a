"""Half a year of the company's other models, so that the pages have something to show."""

from __future__ import annotations

from pathlib import Path

from mlgate.demo.customers import make_bills
from mlgate.demo.past import Past
from mlgate.registry.connection import Registry


def late_payment(registry: Registry, data: Path) -> str:
    """It decays as a new way to pay spreads, and its successor wins a rollout. The next is on hold."""
    past = Past(registry, "late-payment", make_bills())
    past.submit(past.train(-230, -210), -210, -182)
    past.monitor(-182, -76)
    past.submit(past.train(-100, -92), -92, -88)
    past.roll_out(-88, -76)
    past.monitor(-76, -1)
    past.submit(past.train(-40, -20), -12, -5)
    yesterday = past.served(-1, 0)
    yesterday[["customer_id", "paid_late"]].to_parquet(labels := data / "payments.parquet", index=False)
    past.run("monitor_production", yesterday.drop(columns="paid_late"), data / "bills.parquet", labels=str(labels))
    return f"late-payment decayed until version {past.champion} won a rollout. Now one of its inputs is broken."


def data_use(registry: Registry, data: Path) -> str:
    """It is monitored weekly. One version is on trial, and the next waits for its turn."""
    past = Past(registry, "data-use", make_bills().dropna())
    past.submit(past.train(-230, -210), -210, -182)
    past.monitor(-182, 0, every="7d")
    past.submit(on_trial := past.train(-40, -20), -20, -10)
    past.run("gate_new_versions", past.served(-10, 0), data / "use.parquet", version=(waiting := past.train(-30, -10)))
    return f"data-use has version {on_trial} on trial, and version {waiting} waits for its turn."
