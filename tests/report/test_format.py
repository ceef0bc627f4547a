import json
from pathlib import Path

import pytest

from mlgate import MlgateError, Report, assert_passes

STORED = (Path(__file__).parent / "format_1.json").read_text()


def test_a_report_of_format_1_opens_whole():
    report = Report.from_json(STORED)

    assert json.loads(report.to_json()) == json.loads(STORED)
    assert "0.842" in report.to_html()


def test_a_newer_format_is_refused():
    with pytest.raises(MlgateError, match="format 2, which needs a newer mlgate"):
        Report.from_json(json.dumps(json.loads(STORED) | {"format": 2}))


def test_the_text_puts_what_stands_in_the_way_first_and_obeys_no_markup():
    lines = Report.from_json(STORED).to_text().splitlines()

    assert lines[0] == "HOLD  Gate of [bold]churn version 3 against [bold]churn version 2, on 1,409 rows"
    assert [line.split()[0] for line in lines if line.startswith(("inconclusive", "pass"))] == ["inconclusive", "pass"]


def test_assert_passes_says_what_did_not():
    with pytest.raises(AssertionError, match="inconclusive: beats_champion: ROC AUC is"):
        assert_passes(Report.from_json(STORED))


@pytest.mark.parametrize("text", [STORED[:200], "[]", '{"model": "churn"}', '{"format": 1}'])
def test_what_is_not_a_whole_report_is_refused(text):
    with pytest.raises(MlgateError, match="not an mlgate report, or it is damaged"):
        Report.from_json(text)
