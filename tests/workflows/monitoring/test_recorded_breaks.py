from mlgate.demo.customers import make_customers
from mlgate.workflows.monitoring import history


def test_a_break_under_drift_is_told_and_held_from_the_last_recorded_window_alone(production, monkeypatch):
    monkeypatch.setattr(history, "HISTORY", 1)

    def run(number, *, broken):
        rows = make_customers(1200, seed=10 + number, newcomers=True)
        production.run(number, rows.assign(monthly_charges=rows["monthly_charges"] * (100 if broken else 1)))
        return len(production.last.report.to_json())

    sizes = [run(number, broken=number in (2, 3, 4)) for number in range(1, 6)]

    assert [alert.title for alert in production.heard[1:]] == [
        "churn v1: monthly_charges is about 100 times larger than before, as if it were in another unit",
        "churn v1: monthly_charges is no longer broken",
    ]
    assert [(alert.window[8:10], alert.subjects) for alert in production.heard[1:]] == [
        ("02", ("monthly_charges",)),
        ("05", ("monthly_charges",)),
    ]
    assert max(sizes) < 1.2 * sizes[0]
