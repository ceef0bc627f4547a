import itertools
import socket
import time
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate.checks.serving import served
from mlgate.checks.serving.latency import response_times
from tests.digits import NEEDS_EXTRAS

ROWS = pl.DataFrame({"x": np.linspace(0, 1, 50)})


def findings(model, champion=None, **options):
    return mlgate.gate(model, {"gate": [{"check": "latency"} | options]}, ROWS, champion).findings


@pytest.fixture
def taking(monkeypatch):
    """Models that take a known time a row, on a clock that only they move."""
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(served, "time", clock)

    def model_taking(seconds):
        def model(rows):
            clock.now += seconds * len(rows)
            return rows.x

        return model

    return model_taking


@pytest.mark.parametrize(
    ("options", "value", "status"),
    [
        ({"max": 20}, 10, "pass"),
        ({"of": "batch", "batch_size": 30, "max": 20}, 300, "fail"),
        ({"of": "throughput", "min": 200}, 100, "fail"),
        ({"of": "steady", "rate": 5, "percentile": 50, "max": 20}, 10, "pass"),
        # 1,000 requests come in 5 seconds and take 10 to answer, so the middle one waits for 2.5.
        ({"of": "spike", "rate": 20, "percentile": 50, "max": 20}, 2500, "fail"),
    ],
)
def test_each_figure_follows_from_the_time_that_a_row_takes(options, value, status, taking):
    (finding,) = findings(taking(0.01), **options)

    assert finding.value == pytest.approx(value, rel=0.1)
    assert finding.status == status


@pytest.mark.parametrize("of", ["steady", "spike"])
def test_a_figure_under_load_says_that_it_is_simulated(of, taking):
    (finding,) = findings(taking(0.25), of=of, rate=1, max=1e6, seconds=10)

    assert finding.message.startswith("In a queue simulated from 40 timed calls, one worker gets")
    assert finding.details["is_simulated"]


def test_a_high_percentile_is_not_taken_from_a_few_calls(taking):
    quick, slow, calls = taking(0.2), taking(5), itertools.count()

    (finding,) = findings(lambda rows: (slow if next(calls) % 40 == 39 else quick)(rows), percentile=99, max=1000)
    (refused,) = findings(taking(1), percentile=99.9, max=5000)

    assert (finding.status, finding.n) == ("fail", 100)
    assert (refused.status, "takes 1,000 calls" in refused.message) == ("error", True)


@pytest.mark.parametrize("of", ["row", "throughput"])
def test_a_ratio_is_of_costs_so_that_a_slower_model_has_a_higher_one(of, taking):
    (finding,) = findings(taking(0.03), taking(0.01), of=of, max_ratio=2)

    assert (finding.value, finding.status) == (pytest.approx(3), "fail")


def test_a_limit_is_judged_whatever_becomes_of_the_ratio(taking):
    for champion, status in ((None, "skipped"), (lambda rows: rows.none, "inconclusive")):
        assert [each.status for each in findings(taking(0.1), champion, max=1, max_ratio=2)] == ["fail", status]


def test_the_queue_agrees_with_the_theory_of_one_with_random_arrivals_and_work():
    rng = np.random.default_rng(0)

    responses = response_times(rng.exponential(1 / 5, 200_000).cumsum(), rng.exponential(1 / 10, 200_000))

    assert responses.mean() == pytest.approx(1 / (10 - 5), rel=0.03)


def heavy(megabytes, scratch=0):
    class Heavy:
        def __init__(self):
            self.weights = np.ones(megabytes * 1_000_000, np.uint8)

        def predict(self, rows):
            return rows.x * np.ones(scratch * 1_000_000 + 1, np.uint8).max()

    return Heavy()


def test_size_and_peak_memory_show_what_a_model_holds_and_what_it_works_in():
    (size,) = findings(heavy(3), of="size", max=2)
    (small,), (large,) = (findings(heavy(0, scratch), of="memory", max=10_000) for scratch in (0, 200))

    assert (size.value, size.status) == (pytest.approx(3, abs=0.01), "fail")
    assert large.value - small.value == pytest.approx(200, abs=15)
    assert findings(lambda rows: rows.x, of="size", max=2)[0].status == "error"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min": 5},
        {"of": "throughput", "max": 5},
        {"of": "spike", "max": 5},
        {"rate": 5, "max": 5},
        {"batch_size": 100, "max": 5},
        {"of": "size", "percentile": 99, "max": 5},
    ],
)
def test_options_that_would_check_nothing_are_refused(options):
    with pytest.raises(mlgate.MlgateError, match=r"limit|takes"):
        mlgate.load_policy({"gate": [{"check": "latency"} | options]})


class TestEnergy:
    pytestmark = NEEDS_EXTRAS

    def test_more_work_takes_more_and_nothing_is_written_or_sent_whatever_codecarbon_is_set_to(
        self, tmp_path, monkeypatch
    ):
        def working(seconds):
            def model(rows):
                end = time.process_time() + seconds
                while time.process_time() < end:
                    pass
                return rows.x

            return model

        calls = []

        def refuse(*given):
            calls.append(given)
            raise OSError

        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(socket, "getaddrinfo", refuse)
        monkeypatch.setattr(socket.socket, "connect", refuse)
        monkeypatch.setenv("CODECARBON_SAVE_TO_FILE", "true")
        monkeypatch.setenv("CODECARBON_EMISSIONS_ENDPOINT", "http://127.0.0.1:9")
        check = {"check": "energy", "max_ratio": 2, "grid": 400, "seconds": 0.5}

        (finding,) = mlgate.gate(working(0.05), {"gate": [check]}, ROWS, champion=working(0.002)).findings

        assert finding.status == "fail"
        assert "estimated" in finding.message
        assert finding.details["grams_co2e"] == pytest.approx(finding.details["watt_hours"] * 0.4)
        assert (calls, list(tmp_path.iterdir())) == ([], [])
