"""What the pager hears after a person has answered an alert."""

import json
from datetime import timedelta

import pytest

from mlgate.demo.customers import make_customers
from mlgate.errors import UsageError
from mlgate.registry.actor import Actor
from mlgate.workflows.monitoring.acknowledging import acknowledge
from tests import churn, test_cli
from tests.workflows.monitoring.production import Production, day

command = test_cli.mlgate
OPENS, ENDS = [("trigger", "feature_drift")], [("resolve", "feature_drift")]
DAILY = {"remind_after": timedelta.min}
"""Messages are stamped by the clock, and these windows are judged on days in the past."""


@pytest.fixture
def production(registry, tmp_path):
    return Production(registry, tmp_path, monitor=[{"check": "feature_drift"}])


def run(production, number, *missing, every=10, scale=1, **options):
    rows = make_customers(1200, seed=10 + number)
    rows = rows.assign(monthly_charges=rows["monthly_charges"] * scale)
    gaps = {name: rows[name].mask(rows.index % every == 0) for name in missing}
    return production.run(number, rows.assign(**gaps), **options)


def ack(production, today, check="feature_drift", **options):
    options = {"reason": "Known.", "actor": Actor(user="ana"), "now": day(today)} | options
    return acknowledge(production.registry, "churn", check, **options)


def test_reminders_stop_for_that_long_and_the_resolution_is_still_told(production):
    run(production, 1, "tenure")
    ack(production, 2, lasting=timedelta(days=2))

    assert [run(production, number, "tenure", **DAILY) for number in (2, 3)] == [[], OPENS]
    ack(production, 4)
    assert run(production, 4, **DAILY) == ENDS
    notes = production.monitoring.store.read().notes.values()
    assert [(each.actor.user, each.reason, each.until) for each in notes] == [
        ("ana", "Known.", day(n)) for n in (4, 11)
    ]


def test_a_problem_that_spreads_or_is_of_a_new_kind_is_still_told(production):
    run(production, 1, "monthly_charges")
    ack(production, 2)

    assert run(production, 2, "monthly_charges", "tenure", **DAILY) == OPENS
    assert run(production, 3, "tenure", scale=100, **DAILY) == OPENS
    assert [alert.subjects for alert in production.heard[1:]] == [("tenure",), ("monthly_charges",)]


def test_a_repeat_is_told_only_if_it_outlasts_the_acknowledgement(production):
    run(production, 1, "tenure")
    ack(production, 2, lasting=timedelta(days=5))

    heard = [run(production, number, *["tenure"] * (number in (3, 5, 6))) for number in range(2, 8)]

    assert heard == [ENDS, [], [], [], OPENS, ENDS]


def test_an_accepted_break_ends_and_may_recur_but_not_grow_or_change(production):
    run(production, 1, "monthly_charges")
    ack(production, 2, accept=True)

    assert run(production, 2, "monthly_charges", **DAILY) == ENDS
    assert "accepted as normal, by ana. Known." in production.heard[-1].summary
    assert production.last.report.verdict == "pass"
    assert [run(production, 3), run(production, 4, "monthly_charges")] == [[], []]
    assert [run(production, 5, "monthly_charges", every=2), run(production, 6, "monthly_charges")] == [OPENS, ENDS]
    assert run(production, 7, "monthly_charges", scale=100) == OPENS
    assert "another unit" in production.heard[-1].title


def test_under_accepted_gaps_drift_is_still_seen(production):
    run(production, 1, "monthly_charges", every=3)
    ack(production, 2, accept=True)

    assert [run(production, number, "monthly_charges", every=3) for number in (2, 3)] == [ENDS, []]
    assert run(production, 4, "monthly_charges", every=3, scale=1.5) == OPENS
    assert "monthly_charges has moved up" in production.heard[-1].title


def test_an_accepted_unit_is_no_drift_and_no_pass_either(production):
    run(production, 1, scale=100)
    ack(production, 2, accept=True)

    assert [run(production, number, scale=100) for number in (2, 3)] == [ENDS, []]
    assert [each.subject for each in production.last.report.findings if each.status != "pass"] == ["monthly_charges"]
    assert run(production, 4) == []


def test_an_accepted_volume_is_the_new_normal(registry, tmp_path):
    production = Production(registry, tmp_path, monitor=[{"check": "volume"}])

    def run(week, rows):
        return [action for action, _ in production.run(week, make_customers(rows, seed=week), window=str(week))]

    assert [run(week, 400 if week < 5 else 200) for week in range(1, 6)][-1] == ["trigger"]
    ack(production, 6, "volume", accept=True)
    assert [run(week, 200) for week in range(6, 10)] + [run(10, 90)] == [["resolve"], [], [], [], ["trigger"]]


def test_what_cannot_be_acknowledged_is_refused_with_the_reason(production):
    production.run(1, drifted=True)

    for options, why in [
        ({"check": "feature_dirft"}, "no open alert of 'feature_dirft'. It has feature_drift"),
        ({"reason": " "}, "give a reason"),
        ({"accept": True}, "Only a broken column"),
        ({"accept": True, "lasting": timedelta(1)}, "not both"),
        ({"lasting": timedelta(0)}, "more than no time"),
        ({"shown": "before it spread"}, "has changed since"),
    ]:
        with pytest.raises(UsageError, match=why):
            ack(production, 2, **options)
    assert not production.monitoring.store.read().notes


def test_the_commands_acknowledge_and_show_it(command, production, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", production.registry.address)
    run(production, 1, "tenure")
    words = ["ack", "feature_drift", "--policy", churn.write_policy(tmp_path), "--reason", "A fix is on its way."]
    before = command("status")[1]

    assert command(*words, "--for", "soon")[0] == 2
    code, text, _ = command(*words, "--for", "2d")
    [after] = json.loads(command("status", "--json")[1])

    assert before.startswith("failing      churn: champion v1")
    assert "tenure is missing in 10% of rows" in before
    assert (code, "silenced until" in text) == (0, True)
    assert [(each["state"], each["acknowledged"]["reason"]) for each in after["alerts"]] == [
        ("acknowledged", "A fix is on its way.")
    ]
