import logging

from mlgate import progress


def test_quick_work_is_silent(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_REPORTS", 1e9)

    assert list(progress.tracked("ab", "Spelling")) == ["a", "b"]
    assert capsys.readouterr() == ("", "")


def test_long_work_reports_on_standard_error_or_in_a_log_that_is_read(capsys, caplog, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_REPORTS", 0)

    with caplog.at_level(logging.WARNING, "mlgate"):
        list(progress.tracked("ab", "Spelling"))
    with caplog.at_level(logging.INFO, "mlgate"):
        list(progress.tracked("a", "Logging"))

    assert capsys.readouterr() == ("", "Spelling: 1 of 2\nSpelling: 2 of 2\n")
    assert caplog.messages == ["Logging: 1 of 1"]
