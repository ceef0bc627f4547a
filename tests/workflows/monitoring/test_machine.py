from collections import Counter

from tests.workflows.monitoring.machine import Machine


def test_every_problem_is_told_once_to_each_notifier_in_any_history(registry, tmp_path, monkeypatch):
    monkeypatch.setattr("mlgate.registry.journal.PAGE_SIZE", 8)

    seen = sum((Machine(registry, tmp_path, seed).run(30) for seed in range(3)), Counter())

    assert {"kill", "overlap", "by_hand", "promote", "notifier_flips", "alerts"} <= seen.keys()
