from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from mlgate.errors import DataError, PolicyError, UsageError
from mlgate.report import Report
from mlgate.workflows.monitoring.monitor import monitor, replay
from mlgate.workflows.profile import profile
from mlgate.workflows.windows import HISTORY, earlier_reports, name_window
from tests.checks.monitoring.traffic import about, policy, problems, traffic

POLICY = policy({"check": "feature_drift", "severity": "warn"})
PARIS = ZoneInfo("Europe/Paris")
HOURS = pl.datetime_range(datetime(2026, 3, 27), datetime(2026, 3, 31, 23), "1h", eager=True)


@pytest.fixture(scope="module")
def reference():
    return profile(traffic(5000, seed=1), POLICY)


def at(times):
    return traffic(len(times), seed=2).with_columns(at=times)


def figures(report):
    return [(finding.subject, finding.status, finding.value, finding.n) for finding in report.findings]


def test_an_empty_window_blocks_though_every_check_only_warns_and_resolves_when_rows_return(reference):
    empty = monitor(traffic(0, seed=2), POLICY, reference)
    after = monitor(traffic(100, seed=2), POLICY, reference, history=[empty])

    assert empty.verdict == "fail"
    assert [(each.check, each.status) for each in empty.findings] == [("feature_drift", "skipped"), ("window", "fail")]
    assert "stopped arriving" in empty.reason
    assert (after.findings[-1].check, after.findings[-1].status) == ("window", "pass")


@pytest.mark.parametrize(
    "times",
    [
        HOURS,
        HOURS.cast(pl.Datetime("ns")),
        HOURS.dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        HOURS.dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
        HOURS.dt.to_string("%Y-%m-%d %H:%M:%S"),
        HOURS.dt.epoch("s"),
        HOURS.dt.epoch("ms"),
    ],
)
def test_the_day_the_clocks_go_forward_has_23_hours_however_time_is_stored(reference, times):
    day = datetime(2026, 3, 29, tzinfo=PARIS), datetime(2026, 3, 30, tzinfo=PARIS)

    report = monitor(at(times), POLICY, reference, window=day)

    assert report.data.rows == 23
    assert report.window.key == "2026-03-28T23:00:00Z/2026-03-29T22:00:00Z"
    assert monitor(at(times), POLICY, reference, window="2026-03-29T00:00+01:00/2026-03-29T22:00Z").data.rows == 23
    assert monitor(at(times), POLICY, reference, window=Report.from_json(report.to_json()).window).data.rows == 23


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_a_column_of_dates_gets_the_local_day(reference, zone):
    start = datetime(2026, 3, 28, tzinfo=ZoneInfo(zone))
    rows = at(pl.Series([date(2026, 3, 27)] * 1 + [date(2026, 3, 28)] * 2 + [date(2026, 3, 29)] * 4))

    assert monitor(rows, POLICY, reference, window=(start, start + timedelta(days=1))).data.rows == 2


def test_a_replay_follows_the_zones_clocks_and_reports_the_day_with_no_rows(reference):
    times = HOURS.filter(~HOURS.is_between(datetime(2026, 3, 27, 23), datetime(2026, 3, 28, 22)))

    reports = list(replay(at(times).reverse(), POLICY, reference, every="1d", timezone="Europe/Paris"))

    assert [report.data.rows for report in reports] == [23, 0, 23, 24, 24, 2]
    assert reports[1].verdict == "fail"


def test_a_replay_gives_what_running_each_window_would(reference):
    rows, history = traffic(900, seed=2, shift=0.3, days=3), []
    for day in (5, 6, 7):
        history.append(
            monitor(rows, POLICY, reference, history=history, window=(date(2026, 1, day), date(2026, 1, day + 1)))
        )

    assert list(map(figures, replay(rows, POLICY, reference))) == list(map(figures, history))


def test_a_window_run_twice_or_out_of_order_counts_once(reference):
    def run(number, history):
        return monitor(traffic(200, seed=number + 2, shift=0.2), POLICY, reference, history=history, window=number)

    history = []
    for number in range(7):
        history.append(run(number, history))

    again = run(5, [*reversed(history), history[4], history[4]])
    assert about(again, "usage").details["windows"] > 1
    assert figures(again) == figures(history[5])


def test_windows_that_overlap_are_not_pooled(reference):
    rows = traffic(60, seed=2, days=6)
    history = [
        monitor(rows, POLICY, reference, window=(date(2026, 1, day), date(2026, 1, day + 2))) for day in (5, 6, 7, 8)
    ]

    earlier = earlier_reports(name_window((date(2026, 1, 9), date(2026, 1, 11))), history)

    assert [report.window.start.day for report in earlier] == [7, 5]


def test_only_the_last_reports_are_read(reference):
    first = monitor(traffic(50, seed=2), POLICY, reference)
    history = [first.model_copy(update={"window": name_window(number)}) for number in range(1000)]

    assert [each.window.position for each in earlier_reports(name_window(1000), history)] == list(
        range(999, 999 - HISTORY, -1)
    )


def test_a_file_keeps_its_place_in_line_when_it_is_run_again(reference):
    history = []
    for name in ("b.csv", "a.csv", "b.csv"):
        history.append(monitor(traffic(50, seed=2), POLICY, reference, history=history, window=name))

    assert [report.window.position for report in history] == [0, 1, 0]
    assert name_window("2026-01-05").position == datetime(2026, 1, 5, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("rows", "window", "error", "cause"),
    [
        (at(HOURS), ("2026-03-28", "2026-03-28"), UsageError, "has no length"),
        (at(HOURS), ("yesterday", "today"), UsageError, "is not a date or time"),
        (at(HOURS).drop("at"), ("2026-03-28", "2026-03-29"), DataError, "There is no column 'at'"),
        (at(pl.Series(["soon"])), ("2026-03-28", "2026-03-29"), DataError, "not dates or times"),
    ],
)
def test_a_window_that_cannot_be_cut_is_refused(reference, rows, window, error, cause):
    with pytest.raises(error, match=cause):
        monitor(rows, POLICY, reference, window=window)


@pytest.mark.parametrize("options", [{"every": 0}, {"every": "0d"}, {"every": "daily"}, {"timezone": "Mars/Olympus"}])
def test_a_replay_with_impossible_windows_is_refused(reference, options):
    with pytest.raises(UsageError):
        replay(at(HOURS), POLICY, reference, **options)


def test_no_reference_is_a_usage_error():
    with pytest.raises(UsageError, match="no reference"):
        monitor(traffic(50, seed=2), POLICY)


def test_the_champions_age_needs_no_reference_and_no_rows():
    def age(days):
        now = datetime(2026, 6, 1, tzinfo=UTC)
        rules = policy({"check": "champion_age", "max": "30d"})
        return monitor(traffic(0, seed=2), rules, champion_since=days and now - timedelta(days), now=now).findings[0]

    assert (age(30).status, age(31).status, age(31).value, age(None).status) == ("pass", "fail", 31, "error")


class TestVersions:
    POLICY = policy("feature_drift", "prediction_drift", scored_by="version")

    @staticmethod
    def scored(rows, version):
        """Version 2 gives much lower scores than version 1."""
        return rows.with_columns(score=pl.col("score") / version**2, version=version)

    @pytest.fixture(scope="class")
    @classmethod
    def versions(cls):
        return {version: profile(cls.scored(traffic(3000, seed=1), version), cls.POLICY) for version in (1, 2)}

    def test_rows_are_judged_against_the_version_that_scored_them(self, versions):
        window = pl.concat([self.scored(traffic(500, seed=2), 1), self.scored(traffic(500, seed=3), 2)])

        report = monitor(window, self.POLICY, versions=versions)

        assert report.verdict == "pass"
        assert sorted(each.subject for each in report.findings) == [
            "age",
            "noise",
            "plan",
            "prediction",
            "score",
            "usage",
        ]
        assert "score" in problems(monitor(window, self.POLICY, versions[1]))

    def test_drift_under_one_version_is_not_hidden_by_another(self, versions):
        window = pl.concat([self.scored(traffic(2000, seed=2), 1), self.scored(traffic(200, seed=3, shift=1), 2)])

        finding = about(monitor(window, self.POLICY, versions=lambda name: versions[int(name)]), "usage")

        assert (finding.status, finding.details["version"]) == ("fail", "2")

    @pytest.mark.parametrize(("strangers", "status"), [(100, "pass"), (900, "inconclusive")])
    def test_between_a_pass_and_a_doubt_the_version_with_more_rows_decides(self, versions, strangers, status):
        usual, outside = traffic(500, seed=2), traffic(strangers, seed=3).with_columns(pl.col("noise") + 9)
        rules = policy({"check": "estimated_performance", "metric": "roc_auc"}, scored_by="version")

        report = monitor(pl.concat([self.scored(usual, 1), self.scored(outside, 2)]), rules, versions=versions)

        assert [each.status for each in report.findings] == [status]

    @pytest.mark.parametrize(("version", "cause"), [(3, "no profile of version 3"), (None, "no version for 100 rows")])
    def test_rows_of_an_unknown_version_never_pass(self, versions, version, cause):
        report = monitor(
            traffic(100, seed=2).with_columns(version=pl.lit(version, pl.Int64)), self.POLICY, versions=versions
        )

        assert report.verdict == "fail"
        assert cause in report.reason

    def test_a_pinned_reference_shows_slow_drift_that_nightly_champions_absorb(self):
        def night(number, rows, seed):
            return traffic(rows, seed, shift=0.05 * number).with_columns(version=number)

        versions = {number: profile(night(number, 2000, seed=number), self.POLICY) for number in range(8)}
        rows = pl.concat(night(number, 500, seed=20 + number) for number in range(8))

        assert not any(map(problems, replay(rows, self.POLICY, versions=versions, every=500)))
        *_, last = replay(rows, self.POLICY, versions[0], versions=versions, every=500)
        assert problems(last) == ["usage"]

    def test_versions_need_the_column_that_names_them(self, versions):
        with pytest.raises(PolicyError, match="scored_by"):
            monitor(traffic(50, seed=2), POLICY, versions=versions)


def test_a_history_of_anything_but_monitor_reports_is_refused(reference):
    rows = traffic(100, seed=2)
    report = monitor(rows, POLICY, reference)

    for history in (report, [report.to_json()], [report.model_copy(update={"stage": "gate", "window": None})]):
        with pytest.raises(UsageError, match="list of earlier monitor Reports"):
            monitor(rows, POLICY, reference, history=history)


def test_a_check_that_could_not_judge_keeps_its_subject():
    rules = policy("prediction_drift", {"check": "performance", "metric": "roc_auc"}, "concept_drift", "label_drift")

    drift, *waiting = monitor(traffic(100, seed=2).drop("churn", "score"), rules, traffic(300, seed=1)).findings

    assert drift.message.startswith("The window has no column prediction or score.")
    assert [(each.status, each.subject) for each in waiting] == [("skipped", "roc_auc"), *[("skipped", "churn")] * 2]
