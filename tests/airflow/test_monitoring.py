import json
import sqlite3
import threading
import unicodedata
from contextlib import closing
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pendulum
import pytest
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG

from mlgate.airflow.intervals import window_of_run
from mlgate.airflow.notifying import channels, inert
from mlgate.demo.customers import make_customers
from mlgate.registry.runs import find_reports
from mlgate.workflows.promotion.champions import adopt
from mlgate.workflows.status import statuses
from tests import churn
from tests.airflow.test_releasing import install
from tests.registry_fixtures import add_version
from tests.workflows.monitoring.test_late_labels import PERFORMANCE, labels_of, unlabelled, unrelated_labels

HOSTILE = "<script>{{ 7*7 }}<!channel>"


@pytest.fixture
def webhook(monkeypatch):
    """A Slack-style webhook that refuses as many requests as `outages` says."""
    hook = SimpleNamespace(texts=[], outages=0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
            down, hook.outages = hook.outages > 0, hook.outages - 1
            hook.texts += [] if down else [text]
            self.send_response(500 if down else 200)
            self.end_headers()
            self.wfile.write(b"ok")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        connection = {"conn_type": "slackwebhook", "password": f"http://127.0.0.1:{server.server_port}/hook"}
        monkeypatch.setenv("AIRFLOW_CONN_SLACK_DEFAULT", json.dumps(connection))
        yield hook
        server.shutdown()


def run_window(run_dag, dag, folder, day, *, drifted, **columns):
    rows = make_customers(1500, seed=10 + day).assign(**columns)
    if drifted:
        rows["contract"] = rows["contract"].replace("monthly", HOSTILE)
    data = churn.write_rows(folder / f"day{day}.csv", rows)
    return run_dag(f"trials.{dag}", datetime(2026, 3, day, tzinfo=UTC), policy=folder / "policy.yaml", data=data)


def test_a_task_that_fails_before_it_has_a_report_shows_in_the_list_of_models(run_dag, registry, tmp_path):
    install(registry, tmp_path, churn.fair_model())

    run_dag("watching.from_paths", datetime(2026, 3, 1, tzinfo=UTC), folder=tmp_path)

    [status] = statuses(registry)
    assert status.state == "failing"
    assert status.concerns[0].text.startswith("The monitoring task failed in from_paths just now.")
    assert "2026-03-01.csv" in status.concerns[0].text


def test_an_alert_opens_and_resolves_once_on_each_channel_across_retries(run_dag, registry, mailbox, webhook, tmp_path):
    install(registry, tmp_path, churn.fair_model())

    webhook.outages = 1
    opened = run_window(run_dag, "alerting", tmp_path, 1, drifted=True)
    still_open = run_window(run_dag, "alerting", tmp_path, 2, drifted=True)
    webhook.outages = 1
    resolved = run_window(run_dag, "alerting", tmp_path, 3, drifted=False)

    runs = (opened, still_open, resolved)
    assert [(run.states["monitor"], run.tries["monitor"]) for run in runs] == [
        ("success", 2),
        ("success", 1),
        ("success", 2),
    ]
    actions, keys = zip(*(message["subject"].split() for message in mailbox.messages), strict=True)
    assert (actions, len(set(keys))) == (("trigger", "resolve"), 1)
    assert [text.split(":")[0] for text in webhook.texts] == ["trigger", "resolve"]
    assert "contract" in webhook.texts[0]
    assert not set(webhook.texts[0]) & set("<>{}")
    # A respelt level is the pipeline's fault, which retraining would only learn.
    assert [run.events for run in runs] == [[], [], []]
    assert len(find_reports(registry, stage="monitor")) == 3


def test_with_no_notifier_a_blocking_problem_fails_the_task(run_dag, registry, tmp_path):
    install(registry, tmp_path, churn.fair_model())

    run = run_window(run_dag, "unattended", tmp_path, 1, drifted=True)

    assert (run.states["monitor"], run.tries["monitor"]) == ("failed", 1)
    assert run.returned("monitor")["failed"] == ["feature_drift"]
    assert run_window(run_dag, "unattended", tmp_path, 2, drifted=True).states["monitor"] == "success"
    spread = run_window(run_dag, "unattended", tmp_path, 3, drifted=True, tenure=None)
    assert spread.states["monitor"] == "failed"


def test_with_no_notifier_a_run_that_fails_for_an_alert_leaves_its_drift_event_to_the_next(run_dag, registry, tmp_path):
    install(registry, tmp_path, churn.fair_model())

    def run(day):
        data = churn.write_rows(tmp_path / f"{day}.csv", make_customers(1500, seed=7 + day, newcomers=True))
        ran = run_dag("trials.unattended", utc(day, 0), policy=tmp_path / "policy.yaml", data=data)
        return ran.states["monitor"], len(ran.events)

    assert [run(1), run(2)] == [("failed", 0), ("success", 1)]


@pytest.mark.parametrize("dag", ["from_paths", "from_queries"])
def test_on_a_schedule_with_times_an_earlier_window_gets_its_late_labels(
    run_dag, registry, mailbox, tmp_path, dag, monkeypatch
):
    policy = {"time": "as_of", "labels": {"mature_after": "1d"}, "monitor": [*PERFORMANCE, {"check": "feature_drift"}]}
    install(registry, tmp_path, churn.fair_model())
    churn.write_policy(tmp_path, **policy)
    monkeypatch.setenv("AIRFLOW_CONN_LOG", json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "log.db")}))

    # Paris moved its clocks forward on 29 March 2026.
    for number, labels in ((28, labels_of(28)[:0]), (29, unrelated_labels(28))):
        start = pendulum.datetime(2026, 3, number, tz="Europe/Paris")
        date = start.add(days=1).in_tz("UTC")
        rows = unlabelled(number).assign(as_of=start.add(hours=12).in_tz("UTC").isoformat(), run=date.to_date_string())
        churn.write_rows(tmp_path / f"{date.to_date_string()}.csv", rows)
        with closing(sqlite3.connect(tmp_path / "log.db")) as database:
            rows.to_sql("log", database, if_exists="append", index=False)
        churn.write_rows(tmp_path / "labels.csv", labels)
        run = run_dag(f"watching.{dag}", date, folder=tmp_path)
        assert (run.states["monitor"], run.returned("monitor")["rows"]) == ("success", 1500)

    assert [message["subject"][:28] for message in mailbox.messages] == ["churn v1: ROC AUC has fallen"]
    [(_, event)] = run.events
    assert (event["version"], event["checks"], event["window"][:13]) == (1, ["performance"], "2026-03-27T23")
    assert "s3cr3t" not in str(find_reports(registry))


def test_a_broken_notifier_and_an_unwritable_page_hold_up_nothing_else(run_dag, registry, mailbox, tmp_path):
    install(registry, tmp_path, churn.fair_model())
    churn.write_rows(tmp_path / "reference.csv", make_customers(2000, seed=7))
    churn.write_rows(tmp_path / "2026-03-01.csv", make_customers(1500, seed=8, newcomers=True))
    churn.write_rows(tmp_path / "2026-03-02.csv", make_customers(1500, seed=9))

    first, second = (run_dag("watching.half_broken", utc(number, 0), folder=tmp_path) for number in (1, 2))

    assert (first.states["monitor"], first.tries["monitor"], len(first.events)) == ("success", 2, 1)
    assert (second.states["monitor"], second.events, len(mailbox.messages)) == ("failed", [], 2)


def test_a_mapped_task_monitors_against_a_pinned_reference_and_drills_down(run_dag, registry, mailbox, tmp_path):
    install(registry, tmp_path, churn.fair_model())
    churn.write_rows(tmp_path / "day1.csv.before.csv", make_customers(2000, seed=7, newcomers=True))

    run = run_window(run_dag, "pinned", tmp_path, 1, drifted=False)

    assert [name for name, _ in run.events] == ["mlgate/churn/drift"]
    assert "tenure" in (tmp_path / "day1.csv.html").read_text()


def test_markup_in_an_alert_reads_the_same_and_does_nothing():
    text = '<b>{{ x }}</b> [a](http://b) `c` *d* @here "e"'

    assert unicodedata.normalize("NFKC", inert(text)) == text
    assert not set(inert(text + "\r\nBcc: x")) & set('<>{}[]`*@"\r\n')


def context(schedule, moment, *, interval=None, run_type="scheduled"):
    dag = DAG("d", schedule=schedule, start_date=pendulum.datetime(2026, 1, 1, tz="Europe/Paris"))
    bounds = dict(zip(("data_interval_start", "data_interval_end"), interval or (), strict=False))
    run = SimpleNamespace(run_after=moment, run_type=run_type)
    return {"dag": dag, "dag_run": run, **bounds}


def utc(day, hour):
    return pendulum.datetime(2026, 3, day, hour)


def test_a_cron_run_watches_the_local_day_before_it_even_when_the_clocks_change():
    # Paris moved its clocks forward on 29 March 2026, so that day had 23 hours.
    midnight = utc(29, 22)

    for run in (context("@daily", midnight, interval=(midnight, midnight)), context("@daily", utc(30, 9))):
        assert tuple(window_of_run(run, has_time_column=True, span=None)) == (utc(28, 23), midnight)


def test_a_run_with_no_schedule_is_named_by_its_date_or_given_a_span_and_by_hand_may_have_no_name():
    by_hand, by_asset = (context(None, utc(5, 9), run_type=kind) for kind in ("manual", "asset_triggered"))

    def window(run, span=None):
        return window_of_run(run, has_time_column=True, span=span)

    assert window(by_hand) is None
    assert (window(by_hand | {"logical_date": utc(4, 0)}), window(by_asset)) == (utc(4, 0), utc(5, 9))
    assert window(by_hand, pendulum.duration(hours=6)) == (utc(5, 3), utc(5, 9))


def test_a_notifier_keeps_its_record_when_the_list_is_reordered_or_its_wording_edited():
    def names(*notifiers):
        return {channel.notifier.to: channel.name for channel in channels(notifiers, "block")}

    before = names(SmtpNotifier(to="a@example.com", subject="{{ mlgate.title }}"), SmtpNotifier(to="b@example.com"))
    after = names(SmtpNotifier(to="b@example.com"), SmtpNotifier(to="a@example.com", subject="! {{ mlgate.title }}"))

    assert before == after
    assert len(set(before.values())) == 2


@pytest.mark.parametrize("sender", ["rollback", "monitor"])
def test_a_rollback_that_mail_was_down_for_is_told_once_by_the_next_task(
    run_dag, registry, mailbox, tmp_path, monkeypatch, sender
):
    policy = install(registry, tmp_path, churn.fair_model())
    for _ in range(3):
        add_version(registry, "churn", churn.fair_model(), alias="champion")
        adopt(registry, policy, reference=tmp_path / "test.csv")
    with monkeypatch.context() as outage:
        outage.setattr(SmtpNotifier, "notify", lambda *_: 1 / 0)
        run_dag("trials.announcing", policy=tmp_path / "policy.yaml")
    assert "not reached a notifier" in " ".join(each.text for each in statuses(registry)[0].concerns)

    for day in (1, 2):
        if sender == "monitor":
            assert run_window(run_dag, "telling", tmp_path, day, drifted=False).states == {"monitor": "success"}
        else:
            assert run_dag("trials.announcing", policy=tmp_path / "policy.yaml").states == {"rollback": "success"}

    texts = [message.get_body().get_content() for message in mailbox.messages]
    assert [text for text in texts if "could not be sent at the time" in text] == texts[:1] != []
    assert "Version 3 is now the champion" in texts[0]
