from datetime import UTC, datetime

import pytest

from mlgate.report.drawing import Axis, Band, Box, Boxes, Dots, Event, Lane, Level, Line, Mark, Plot, Row, Rows
from mlgate.report.html import templates
from tests.report.samples import MARKUP, Page


def drawn(chart):
    return Page(str(templates().get_template("charts.html").module.draw(chart)))


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def labels(kind, *ends):
    return " | ".join(tick.label for tick in Axis("", kind).fit(ends, margin=0).ticks)


@pytest.mark.parametrize(
    ("kind", "low", "high", "expected"),
    [
        ("number", 0.61, 0.79, "0.65 | 0.70 | 0.75"),
        ("number", 0.99991, 0.99999, "0.99992 | 0.99994 | 0.99996 | 0.99998"),
        ("number", -1_200_000, 3_000_000, "-1M | 0 | 1M | 2M | 3M"),
        ("count", 1, 3, "1 | 2 | 3"),
        ("percent", 0, 0.012, "0 | 0.5% | 1.0%"),
    ],
)
def test_ticks_are_round_and_distinct(kind, low, high, expected):
    assert labels(kind, low, high) == expected


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("2026-03-01T17:00", "2026-03-02T04:00", "18:00 | 21:00 | 2 Mar | 03:00"),
        ("2026-03-01", "2026-03-28", "2 Mar | 9 Mar | 16 Mar | 23 Mar"),
        ("2025-10-15", "2026-03-10", "Nov | Dec | 2026 | Feb | Mar"),
        ("2021-06-01", "2026-03-10", "2022 | 2023 | 2024 | 2025 | 2026"),
    ],
)
def test_times_are_ticked_on_the_calendar(start, end, expected):
    assert labels("time", at(start), at(end)) == expected


def test_a_gap_in_time_takes_its_room_and_a_missing_value_breaks_the_line():
    days = [(at("2026-01-01") + 86_400 * day, value) for day, value in [(0, 0), (1, 5), (2, None), (10, 10)]]
    plot = Plot("Rows", Axis("Window", "time", (days[0][0], days[-1][0])), Axis("n", covers=(0, 10)), [Line("", days)])

    page = drawn(plot)

    assert [path["d"] for path in page.all("path", "line main")] == ["M0,100 10,50"]
    assert [path["d"] for path in page.all("path", "dots main")] == ["M100,0h.001"]
    assert "Window, 2026 (UTC)" in page.text


def test_all_words_on_a_chart_stay_text():
    text, lane = f'">{MARKUP}', [Boxes(MARKUP, [Box(0, 1, tip=MARKUP)])]
    layers = [Line(text, [(0, 1)]), Band(text, [(0, 1, 2)]), Dots(text, [(0, 1, text, text)])]
    marks = [Level(text, 1)], [Event(0, text, text)], [Lane(text, lane, text)]
    plot = Plot(text, Axis(text, names=[text]), Axis(text), layers, *marks, note=text)
    rows = Rows(text, Axis(text), [Row(text, [Mark(1)], aside=text)], [Level(text, 0)], [("main", text)])

    for page in map(drawn, (plot, rows)):
        assert not page.all("script")
        assert text in page.text
